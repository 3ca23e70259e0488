//! Replies, in each API's own form.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use futures::{StreamExt, stream};
use serde_json::json;

use super::request::schema_of;
use super::{Api, Behaviour, Call, KEY};

const BYTES_A_TOKEN: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Done,
    CutOff,
    Refusal,
}

/// The error is a mistake in the script: a real model keeps to the schema.
pub(super) async fn act(call: &Call, behaviour: Behaviour) -> Result<Response, String> {
    let endless = |chunk: Bytes, pause: u64| {
        let chunks = stream::repeat(chunk).then(move |chunk| async move {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            io::Result::Ok(chunk)
        });
        Body::from_stream(chunks).into_response()
    };
    Ok(match behaviour {
        Behaviour::Finds(findings) => {
            let answer = json!({ "findings": findings, "confidence": 0.9 });
            jsonschema::validate(schema_of(call.api, &call.body), &answer)
                .map_err(|error| error.to_string())?;
            message(call, &answer.to_string(), Ending::Done)
        }
        Behaviour::Says(text) => message(call, &text, Ending::Done),
        Behaviour::CutOff => message(call, r#"{"findings": [{"path": "#, Ending::CutOff),
        Behaviour::Refuses => message(call, "I cannot help with that.", Ending::Refusal),
        Behaviour::Fails(status) => {
            error(call.api, status, &format!("Something is wrong with the key {KEY}"))
        }
        Behaviour::RateLimited { seconds } => {
            ([("retry-after", seconds.to_string())], error(call.api, 429, "Rate limit reached"))
                .into_response()
        }
        Behaviour::RedirectsTo(url) => Redirect::temporary(&url).into_response(),
        Behaviour::Hangs => std::future::pending().await,
        Behaviour::Crashes => {
            Body::from_stream(stream::iter([Ok(r#"{"id": "#), Err(io::Error::other("crashed"))]))
                .into_response()
        }
        Behaviour::Endless => endless(vec![b' '; 256 << 10].into(), 0),
        Behaviour::Drips => endless(" ".into(), 50),
        Behaviour::Decides(_) => return Err("the behaviour was not decided".into()),
    })
}

fn message(call: &Call, text: &str, ending: Ending) -> Response {
    let (input, output) = ((call.system.len() + call.user.len()) / BYTES_A_TOKEN, text.len() / BYTES_A_TOKEN);
    let refused = ending == Ending::Refusal;
    let reply = match call.api {
        Api::OpenAi => json!({
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": jiff::Timestamp::now().as_second(),
            "model": call.model,
            "choices": [{
                "index": 0,
                "message": { "role": "assistant", "content": (!refused).then_some(text), "refusal": refused.then_some(text) },
                "finish_reason": if ending == Ending::CutOff { "length" } else { "stop" },
            }],
            "usage": {
                "prompt_tokens": input,
                "completion_tokens": output,
                "total_tokens": input + output,
                "prompt_tokens_details": { "cached_tokens": input / 2 },
            },
        }),
        Api::Anthropic => json!({
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": call.model,
            "content": [{ "type": "thinking", "thinking": "Let me look.", "signature": "" }, { "type": "text", "text": text }],
            "stop_reason": match ending {
                Ending::Done => "end_turn",
                Ending::CutOff => "max_tokens",
                Ending::Refusal => "refusal",
            },
            "usage": {
                "input_tokens": input - input / 2,
                "cache_read_input_tokens": input / 2,
                "cache_creation_input_tokens": 0,
                "output_tokens": output,
            },
        }),
    };
    Json(reply).into_response()
}

/// In Mistral's form.
pub(super) fn extra_field(name: &str) -> Response {
    let detail = json!([{ "type": "extra_forbidden", "loc": ["body", name], "msg": "Extra inputs are not permitted" }]);
    let body = json!({ "object": "error", "message": { "detail": detail }, "type": "invalid_request_error" });
    (StatusCode::UNPROCESSABLE_ENTITY, Json(body)).into_response()
}

pub(super) fn error(api: Api, status: u16, message: &str) -> Response {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    let body = match api {
        Api::OpenAi => json!({ "error": { "type": kind, "message": message, "param": null, "code": null } }),
        Api::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
    };
    (StatusCode::from_u16(status).expect("a status code"), Json(body)).into_response()
}
