//! What a span means, in the GenAI conventions, in OpenInference, and in the names of Claude Code, Codex,
//! Gemini CLI and Vercel.

use serde::Deserialize;
use serde_json::Value;

use crate::span::{Kind, Origin, RUN_ID, Span, Usage};

pub(crate) const OPERATION: &str = "gen_ai.operation.name";
pub(crate) const MODEL: &[&str] = &[
    "gen_ai.request.model",
    "gen_ai.response.model",
    "llm.model_name",
    "ai.model.id",
    "model",
    "model_name",
];
pub(crate) const TOOL: &[&str] = &["gen_ai.tool.name", "tool.name", "tool_name", "ai.toolCall.name"];
pub(crate) const AGENT: &[&str] = &["gen_ai.agent.name", "agent.name", "agent_name"];
pub(crate) const CALL_ID: &[&str] = &[
    "gen_ai.tool.call.id",
    "tool_call.id",
    "tool.id",
    "tool_use_id",
    "ai.toolCall.id",
    "gen_ai.tool.call_id",
    "call_id",
];
pub(crate) const INPUT_TOKENS: &[&str] = &[
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
];
/// Claude Code counts these three apart.
pub(crate) const INPUT_PARTS: &[&str] = &["input_tokens", "cache_read_tokens", "cache_creation_tokens"];
pub(crate) const OUTPUT_TOKENS: &[&str] = &[
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "output_tokens",
];
pub(crate) const CACHED_TOKENS: &[&str] = &[
    "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
    "cache_read_tokens",
];
pub(crate) const COST: &[&str] = &["gen_ai.usage.cost", "operation.cost", "llm.cost.total", "cost_usd"];

pub(crate) const CODEX_TOOL: &str = "tool_source";
pub(crate) const PROCESS: &str = "process.pid";
/// What an agent tells its hooks.
pub(crate) const SESSION: &[&str] = &["session.id", "turn.id"];

/// Keeps every total far from overflow.
const LARGEST_AMOUNT: f64 = 1e10;
/// Parsed, a reply can take many times its size.
const LONGEST_REPLY: usize = 2 << 20;

pub(crate) fn kind(span: &Span) -> Kind {
    let by_operation = || match span.text(OPERATION)? {
        "chat" | "text_completion" | "generate_content" | "llm_call" => Some(Kind::Chat),
        "invoke_agent" | "create_agent" | "invoke_workflow" | "agent_call" => Some(Kind::Agent),
        "execute_tool" | "tool_call" => Some(Kind::Tool),
        "retrieval" | "embeddings" => Some(Kind::Retrieval),
        _ => None,
    };
    let by_openinference = || match span.text("openinference.span.kind")?.to_ascii_uppercase().as_str() {
        "LLM" => Some(Kind::Chat),
        "AGENT" => Some(Kind::Agent),
        "TOOL" => Some(Kind::Tool),
        "RETRIEVER" | "RERANKER" | "EMBEDDING" => Some(Kind::Retrieval),
        _ => None,
    };
    let first_word = span.name.split(' ').next().unwrap_or_default();
    let by_name = || match first_word {
        "chat" | "claude_code.llm_request" => Some(Kind::Chat),
        "ai.generateText.doGenerate" | "ai.streamText.doStream" => Some(Kind::Chat),
        "ai.generateObject.doGenerate" | "ai.streamObject.doStream" => Some(Kind::Chat),
        // Codex has one for each event of a reply, and the last has the tokens.
        "handle_responses" if span.attributes.contains_key(INPUT_TOKENS[0]) => Some(Kind::Chat),
        "invoke_agent" | "claude_code.interaction" | "session_task.turn" => Some(Kind::Agent),
        "ai.generateText" | "ai.streamText" | "ai.generateObject" | "ai.streamObject" => Some(Kind::Agent),
        _ if span.attributes.contains_key(CODEX_TOOL) => Some(Kind::Tool),
        "execute_tool" | "claude_code.tool" | "ai.toolCall" => Some(Kind::Tool),
        _ => None,
    };
    by_operation().or_else(by_openinference).or_else(by_name).unwrap_or_else(|| match span.origin {
        Origin::Reported if span.attributes.keys().any(|key| key.starts_with("reported.")) => Kind::Claim,
        Origin::Reported => Kind::Other,
        Origin::Gate => match first_word {
            "delivery" => Kind::Delivery,
            "fetch" => Kind::Fetch,
            "plan" => Kind::Plan,
            "verify" => Kind::Verify,
            "publish" => Kind::Publish,
            "advice" => Kind::Advice,
            _ if span.attributes.contains_key(RUN_ID) => Kind::Run,
            _ => Kind::Other,
        },
    })
}

pub(crate) fn subject(span: &Span) -> Option<&str> {
    let keys = match span.kind {
        Kind::Chat => MODEL,
        Kind::Tool => TOOL,
        Kind::Agent => AGENT,
        _ => return None,
    };
    keys.iter().find_map(|key| span.text(key))
}

pub(crate) fn usage(span: &Span) -> Option<Usage> {
    let amount = |key: &&str| {
        let value = span.attributes.get(*key)?;
        let amount = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        amount.filter(|amount| (0.0..LARGEST_AMOUNT).contains(amount))
    };
    let first = |keys: &[&str]| keys.iter().find_map(amount);
    (span.kind == Kind::Chat).then(|| Usage {
        input_tokens: first(INPUT_TOKENS).unwrap_or_else(|| INPUT_PARTS.iter().filter_map(amount).sum())
            as u64,
        output_tokens: first(OUTPUT_TOKENS).unwrap_or_default() as u64,
        cached_tokens: first(CACHED_TOKENS).unwrap_or_default() as u64,
        cost_usd: first(COST),
    })
}

/// Gemini CLI starts a trace for each call. Its session's id, a UUID, makes them one.
pub(crate) fn trace_of_session(span: &Span) -> Option<String> {
    let session = span.text("gen_ai.conversation.id").filter(|_| span.service() == Some("gemini-cli"))?;
    let id = session.replace('-', "").to_ascii_lowercase();
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

/// Codex sends hundreds of spans about its own functions in each turn.
pub(crate) fn is_internal(span: &Span) -> bool {
    span.kind == Kind::Other && !span.error && span.service().is_some_and(|name| name.starts_with("codex"))
}

/// The ids by which a local run can name the agent that has asked for it.
pub(crate) fn agent_ids(span: &Span) -> Vec<String> {
    let sessions =
        SESSION.iter().filter_map(|key| span.text(key).or_else(|| span.resource.get(*key)?.as_str()));
    let calls = span.tool_call_ids.iter().filter(|_| span.kind == Kind::Tool).cloned();
    let process = span.resource.get(PROCESS).map(|pid| format!("pid:{pid}"));
    sessions.map(str::to_owned).chain(calls).chain(process).collect()
}

/// Claude Code marks a failure with an attribute alone.
pub(crate) fn failed(span: &Span) -> bool {
    let unsuccessful =
        span.attributes.get("success").is_some_and(|value| *value == false || value == "false");
    span.attributes.contains_key("error.type") || (unsuccessful && span.name.starts_with("claude_code."))
}

/// The ids of tool calls in one attribute. A chat has them only inside its reply, which is not stored.
pub(crate) fn call_ids(key: &str, value: impl FnOnce() -> Value) -> Vec<String> {
    #[derive(Deserialize)]
    struct Message {
        #[serde(default)]
        parts: Vec<Part>,
    }
    #[derive(Deserialize)]
    struct Part {
        r#type: Option<String>,
        #[serde(alias = "toolCallId")]
        id: Option<String>,
    }
    fn list<T: serde::de::DeserializeOwned>(value: Value) -> Vec<T> {
        match value {
            Value::String(json) if json.len() > LONGEST_REPLY => Vec::new(),
            Value::String(json) => serde_json::from_str(&json).unwrap_or_default(),
            structured => serde_json::from_value(structured).unwrap_or_default(),
        }
    }

    if key == "gen_ai.output.messages" {
        let parts = list::<Message>(value()).into_iter().flat_map(|message| message.parts);
        parts.filter(|part| part.r#type.as_deref() == Some("tool_call")).filter_map(|part| part.id).collect()
    } else if key == "ai.response.toolCalls" {
        list::<Part>(value()).into_iter().filter_map(|part| part.id).collect()
    } else if CALL_ID.contains(&key)
        || (key.starts_with("llm.output_messages.") && key.ends_with(".tool_call.id"))
    {
        value().as_str().map(str::to_owned).into_iter().collect()
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::samples::{gate, reported};

    #[test]
    fn each_dialect_gives_the_same_kinds() {
        for (name, attributes, kind) in [
            ("x", json!({ OPERATION: "invoke_agent" }), Kind::Agent),
            ("x", json!({ OPERATION: "generate_content" }), Kind::Chat),
            ("x", json!({ OPERATION: "execute_tool" }), Kind::Tool),
            ("x", json!({ "openinference.span.kind": "AGENT" }), Kind::Agent),
            ("x", json!({ "openinference.span.kind": "LLM" }), Kind::Chat),
            ("x", json!({ "openinference.span.kind": "TOOL" }), Kind::Tool),
            ("x", json!({ "openinference.span.kind": "RETRIEVER" }), Kind::Retrieval),
            ("claude_code.interaction", json!({}), Kind::Agent),
            ("claude_code.llm_request", json!({}), Kind::Chat),
            ("claude_code.tool", json!({}), Kind::Tool),
            ("claude_code.tool.execution", json!({}), Kind::Other),
            ("ai.toolCall", json!({}), Kind::Tool),
            ("ai.generateObject", json!({}), Kind::Agent),
            ("ai.generateObject.doGenerate", json!({}), Kind::Chat),
            ("ai.streamObject.doStream", json!({}), Kind::Chat),
            ("agent_call", json!({ OPERATION: "agent_call" }), Kind::Agent),
            ("handle_responses", json!({ "tool_name": "shell" }), Kind::Other),
        ] {
            assert_eq!(reported(name, attributes.clone()).kind, kind, "{name} {attributes}");
        }
    }

    #[test]
    fn only_the_gate_verifies() {
        assert_eq!(gate("verify unit", json!({})).kind, Kind::Verify);
        assert_eq!(gate("check", json!({ RUN_ID: "7" })).kind, Kind::Run);
        assert_eq!(reported("verify unit", json!({})).kind, Kind::Other);
        assert_eq!(reported("verify unit", json!({ "gate_eligible": true })).kind, Kind::Claim);
        assert_eq!(reported("check", json!({ RUN_ID: "7" })).run_id(), None);
    }

    #[test]
    fn each_dialect_gives_the_same_usage() {
        let usage = Usage { input_tokens: 100, output_tokens: 7, cached_tokens: 60, cost_usd: Some(0.5) };
        for attributes in [
            json!({ "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": "7",
                "gen_ai.usage.cache_read.input_tokens": 60, "operation.cost": 0.5 }),
            json!({ "llm.token_count.prompt": 100, "llm.token_count.completion": 7,
                "llm.token_count.prompt_details.cache_read": 60, "llm.cost.total": 0.5 }),
            json!({ "input_tokens": 10, "cache_read_tokens": 60, "cache_creation_tokens": 30,
                "output_tokens": 7, "cost_usd": 0.5 }),
        ] {
            assert_eq!(reported("chat", attributes.clone()).usage, Some(usage));
            assert_eq!(reported("invoke_agent", attributes).usage, None);
        }
        let absurd = json!({ "input_tokens": i64::MAX, "output_tokens": -1, "cost_usd": "NaN" });
        assert_eq!(reported("chat", absurd).usage, Some(Usage::default()));
    }

    #[test]
    fn call_ids_outlive_the_reply_that_held_them() {
        let reply =
            json!([{ "parts": [{ "type": "text", "id": "no" }, { "type": "tool_call", "id": "c1" }] }]);
        for attributes in [
            json!({ "gen_ai.output.messages": reply.to_string() }),
            json!({ "gen_ai.output.messages": reply }),
            json!({ "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1" }),
            json!({ "ai.response.toolCalls": r#"[{"toolCallId": "c1"}]"# }),
        ] {
            let chat = reported("chat", attributes);
            assert_eq!((chat.tool_call_ids, chat.attributes.len()), (vec!["c1".to_owned()], 0));
        }
    }

    #[test]
    fn claude_codes_tools_have_a_name_and_can_fail() {
        let tool = reported("claude_code.tool", json!({ "tool_name": "Bash", "success": false }));
        assert_eq!((tool.subject.as_deref(), tool.error), (Some("Bash"), true));
    }
}
