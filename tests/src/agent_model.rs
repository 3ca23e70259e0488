//! A scripted model for real coding agents, in the streaming forms of Anthropic, OpenAI and Google.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// What each reply reports. The input includes the cached tokens.
pub const INPUT_TOKENS: usize = 100;
pub const OUTPUT_TOKENS: usize = 7;
const CACHED_TOKENS: usize = 30;

pub enum Step {
    Shell(&'static str),
    /// Calls the MCP tool.
    Verify,
    Finish,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    requests: Vec<String>,
}

/// It refuses all else, so it also serves as a proxy that lets nothing out. It stops when dropped.
pub struct AgentModel {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _runtime: Runtime,
}

impl AgentModel {
    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script =
            Arc::new(Mutex::new(Script { steps: steps.into_iter().collect(), requests: Vec::new() }));
        let router = Router::new()
            .fallback(receive)
            .layer(DefaultBodyLimit::disable())
            .with_state(Arc::clone(&script));
        runtime
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await });
        Self { url, script, _runtime: runtime }
    }

    /// The body of each call, oldest first.
    pub fn requests(&self) -> Vec<String> {
        self.script.lock().unwrap().requests.clone()
    }
}

async fn receive(State(script): State<Arc<Mutex<Script>>>, uri: Uri, body: Bytes) -> Response {
    let events: fn(&Step, &str) -> Vec<Value> = match uri.path() {
        "/v1/messages" => anthropic,
        "/v1/responses" => openai,
        path if path.ends_with(":streamGenerateContent") => google,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let (mut script, request) = (script.lock().unwrap(), serde_json::from_slice::<Value>(&body).unwrap());
    script.requests.push(request.to_string());
    // A call without tools is the agent's own, such as for a title.
    let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let step = script.steps.pop_front_if(|_| has_tools).unwrap_or(Step::Finish);
    let frame = |event: &Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        format!("{name}data: {event}\n\n")
    };
    let stream: String = events(&step, &script.requests.len().to_string()).iter().map(frame).collect();
    ([("content-type", "text/event-stream")], stream).into_response()
}

fn anthropic(step: &Step, id: &str) -> Vec<Value> {
    let call = |name: &str, input: Value| {
        let block = json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }), "tool_use")
    };
    let (block, delta, ending) = match step {
        Step::Shell(command) => call("Bash", json!({ "command": command })),
        Step::Verify => call("mcp__mergegate__verify", json!({})),
        Step::Finish => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "Done." }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1 });
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": ending }, "usage": { "output_tokens": OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ]
}

fn openai(step: &Step, id: &str) -> Vec<Value> {
    let call = |namespace: Option<&str>, name: &str, arguments: Value| {
        json!({
            "type": "function_call", "call_id": format!("call_{id}"),
            "namespace": namespace, "name": name, "arguments": arguments.to_string(),
        })
    };
    let item = match step {
        Step::Shell(command) => call(None, "exec_command", json!({ "cmd": command })),
        Step::Verify => call(Some("mcp__mergegate"), "verify", json!({})),
        Step::Finish => {
            json!({ "type": "message", "role": "assistant", "id": id, "content": [{ "type": "output_text", "text": "Done." }] })
        }
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "input_tokens_details": { "cached_tokens": CACHED_TOKENS },
        "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}

fn google(step: &Step, _id: &str) -> Vec<Value> {
    let part = match step {
        Step::Shell(command) => {
            json!({ "functionCall": { "name": "run_shell_command", "args": { "command": command } } })
        }
        Step::Verify => json!({ "functionCall": { "name": "mcp_mergegate_verify", "args": {} } }),
        Step::Finish => json!({ "text": "Done." }),
    };
    let usage = json!({
        "promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    vec![
        json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }], "usageMetadata": usage }),
    ]
}
