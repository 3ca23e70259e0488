//! The two APIs' own forms of a request and a reply.

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::reply::Answer;
use crate::failure::Failure;
use crate::prompt::Prompt;
use crate::settings::{Api, Endpoint};

pub(super) struct Usage {
    /// Includes `cached`.
    pub(super) input: u64,
    pub(super) output: u64,
    pub(super) cached: u64,
}

pub(super) fn post(http: &Client, endpoint: &Endpoint) -> RequestBuilder {
    let path = match (endpoint.api, endpoint.url.path().trim_end_matches('/')) {
        (Api::OpenAi, base) => format!("{base}/chat/completions"),
        // Anthropic's own clients take the base without its version.
        (Api::Anthropic, "") => "/v1/messages".to_owned(),
        (Api::Anthropic, base) => format!("{base}/messages"),
    };
    let mut url = endpoint.url.clone();
    url.set_path(&path);
    let key = endpoint.key.as_deref();
    match (endpoint.api, http.post(url).header(CONTENT_TYPE, "application/json")) {
        (Api::OpenAi, request) => key.into_iter().fold(request, RequestBuilder::bearer_auth),
        (Api::Anthropic, request) => {
            let request = request.header("anthropic-version", "2023-06-01");
            let Some(mut key) = key.and_then(|key| HeaderValue::from_str(key).ok()) else { return request };
            key.set_sensitive(true);
            request.header("x-api-key", key)
        }
    }
}

/// It sets no temperature, which newer models refuse. `limit` is the name that OpenAI's API gets it by.
pub(super) fn request<T: Answer>(
    api: Api,
    model: &str,
    prompt: &Prompt,
    (limit, reply_tokens): (&str, u64),
) -> String {
    let question = json!({ "role": "user", "content": prompt.user });
    let request = match api {
        Api::OpenAi => json!({
            "model": model,
            limit: reply_tokens,
            "messages": [{ "role": "system", "content": prompt.system }, question],
            "response_format": {
                "type": "json_schema",
                "json_schema": { "name": T::NAME, "strict": true, "schema": null },
            },
        }),
        Api::Anthropic => json!({
            "model": model,
            "max_tokens": reply_tokens,
            "system": prompt.system,
            "messages": [question],
            "output_config": { "format": { "type": "json_schema", "schema": null } },
        }),
    };
    // A model writes properties in the schema's order, which `Value` would sort: its reasons must come
    // before its ratings. No string can hold the placeholder, as its quotes would be escaped.
    let schema: String = T::SCHEMA.split_whitespace().collect();
    request.to_string().replacen(r#""schema":null"#, &format!(r#""schema":{schema}"#), 1)
}

/// `None` where the server does not count.
pub(super) fn usage(api: Api, reply: &Value) -> Option<Usage> {
    let count =
        |pointer: &str| reply["usage"].pointer(pointer)?.as_u64().map(|count| count.min(u32::MAX.into()));
    let usage = match api {
        Api::OpenAi => Usage {
            input: count("/prompt_tokens")?,
            output: count("/completion_tokens")?,
            cached: count("/prompt_tokens_details/cached_tokens").unwrap_or(0),
        },
        Api::Anthropic => {
            let cached = count("/cache_read_input_tokens").unwrap_or(0);
            let input = count("/input_tokens")? + cached + count("/cache_creation_input_tokens").unwrap_or(0);
            Usage { input, output: count("/output_tokens")?, cached }
        }
    };
    (usage.input > 0).then_some(usage)
}

/// What the model said, if it finished saying it.
pub(super) fn text(api: Api, reply: &Value) -> Result<String, Failure> {
    let (ending, content) = match api {
        Api::OpenAi => {
            let choice = &reply["choices"][0];
            let refused = choice["message"]["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty());
            (
                if refused { Some("refusal") } else { choice["finish_reason"].as_str() },
                &choice["message"]["content"],
            )
        }
        Api::Anthropic => (reply["stop_reason"].as_str(), &reply["content"]),
    };
    // Mistral's reasoning models answer in blocks too.
    let texts = |blocks: &Vec<Value>| blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    let text = content.as_str().map(str::to_owned).or_else(|| content.as_array().map(texts));
    match ending {
        Some("length" | "max_tokens" | "model_context_window_exceeded") => {
            Err(Failure::new("cut_off", "its reply was cut off at the token limit"))
        }
        Some("refusal" | "content_filter") => Err(Failure::new("refusal", "its model refused to answer")),
        _ => text.ok_or_else(|| Failure::malformed("it holds no message")),
    }
}
