//! What the real APIs require of a request for structured output.

use axum::http::request::Parts;
use serde_json::{Value, json};

use super::{Api, Call, KEY};

/// The keywords that both APIs take in a strict schema.
const KEYWORDS: [&str; 9] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "const",
    "anyOf",
    "description",
];

pub(super) fn read(api: Api, parts: &Parts, body: &[u8]) -> Result<Call, (u16, String)> {
    let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let (path, key) = match api {
        Api::OpenAi => {
            ("/v1/chat/completions", header("authorization").and_then(|value| value.strip_prefix("Bearer ")))
        }
        Api::Anthropic => ("/v1/messages", header("x-api-key")),
    };
    let refusals = [
        (parts.method != "POST" || parts.uri.path() != path, 404, "no such route"),
        (key != Some(KEY), 401, "invalid API key"),
        (header("content-type") != Some("application/json"), 400, "the body must be application/json"),
        (
            api == Api::Anthropic && header("anthropic-version") != Some("2023-06-01"),
            400,
            "anthropic-version is required",
        ),
    ];
    if let Some((_, status, why)) = refusals.into_iter().find(|(applies, ..)| *applies) {
        return Err((status, why.to_owned()));
    }
    let body: Value = serde_json::from_slice(body).map_err(|error| (400, error.to_string()))?;
    jsonschema::validate(&shape(api), &body)
        .map_err(|error| (400, format!("{}: {error}", error.instance_path())))?;
    check_strict(schema_of(api, &body)).map_err(|why| (400, format!("invalid schema: {why}")))?;

    let messages = body["messages"].as_array().into_iter().flatten();
    let said_by = |role: &str| {
        let own = messages.clone().filter(|message| message["role"] == role);
        own.filter_map(|message| message["content"].as_str()).collect::<String>()
    };
    let system = body["system"].as_str().map_or_else(|| said_by("system"), str::to_owned);
    let model = body["model"].as_str().unwrap_or_default().to_owned();
    Ok(Call { api, model, system, user: said_by("user"), body: body.clone() })
}

pub(super) fn schema_of(api: Api, body: &Value) -> &Value {
    match api {
        Api::OpenAi => &body["response_format"]["json_schema"]["schema"],
        Api::Anthropic => &body["output_config"]["format"]["schema"],
    }
}

/// As the newest models have it: they refuse `temperature`, and OpenAI's refuse `max_tokens`.
fn shape(api: Api) -> Value {
    let object = |properties: Value, required: &[&str]| json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    let (text, tokens) =
        (json!({ "type": "string", "minLength": 1 }), json!({ "type": "integer", "minimum": 1 }));
    let messages = |roles: &[&str]| {
        let message = object(json!({ "role": { "enum": roles }, "content": text }), &["role", "content"]);
        json!({ "type": "array", "minItems": 1, "items": message })
    };
    let (kind, schema) = (
        json!({ "const": "json_schema" }),
        json!({ "required": ["type"], "properties": { "type": { "const": "object" } } }),
    );
    match api {
        Api::OpenAi => {
            let name = json!({ "type": "string", "pattern": "^[A-Za-z0-9_-]{1,64}$" });
            let named = object(
                json!({ "name": name, "strict": { "const": true }, "schema": schema }),
                &["name", "strict", "schema"],
            );
            let properties = json!({
                "model": text,
                "messages": messages(&["system", "developer", "user", "assistant"]),
                "max_completion_tokens": tokens,
                "response_format": object(json!({ "type": kind, "json_schema": named }), &["type", "json_schema"]),
            });
            object(properties, &["model", "messages", "response_format"])
        }
        Api::Anthropic => {
            let format = object(json!({ "type": kind, "schema": schema }), &["type", "schema"]);
            let properties = json!({
                "model": text,
                "system": text,
                "messages": messages(&["user", "assistant"]),
                "max_tokens": tokens,
                "output_config": object(json!({ "format": format }), &["format"]),
            });
            object(properties, &["model", "messages", "max_tokens", "output_config"])
        }
    }
}

fn check_strict(schema: &Value) -> Result<(), String> {
    let keywords = schema.as_object().ok_or("a schema must be an object")?;
    if let Some(keyword) = keywords.keys().find(|keyword| !KEYWORDS.contains(&keyword.as_str())) {
        return Err(format!("`{keyword}` is not supported"));
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    if schema["type"] == "object" && schema["additionalProperties"] != false {
        return Err("`additionalProperties` must be false".into());
    } else if let Some((name, _)) = properties.clone().find(|(name, _)| !is_required(name)) {
        return Err(format!("`required` must include `{name}`"));
    }
    let others = schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items"));
    properties.map(|(_, inner)| inner).chain(others).try_for_each(check_strict)
}
