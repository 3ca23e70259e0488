//! The attributes that are metadata. A key is named in full, and its value must have the key's shape.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::dialects::{
    AGENT, CACHED_TOKENS, CALL_ID, CODEX_TOOL, COST, INPUT_PARTS, INPUT_TOKENS, MODEL, OPERATION,
    OUTPUT_TOKENS, PROCESS, SESSION, TOOL,
};
use crate::span::{REVISION, RUN_ID};

const MOST_CHARACTERS: usize = 100;
const MOST_WORDS: usize = 6;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// Or a boolean.
    Number,
    /// An id or a code, or a short list of them.
    Word,
    /// A few words.
    Label,
    Url,
}

const NUMBERS: &[&str] = &[
    PROCESS,
    "gen_ai.usage.total_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.aggregated_usage.input_tokens",
    "gen_ai.aggregated_usage.output_tokens",
    "gen_ai.request.max_tokens",
    "gen_ai.request.temperature",
    "gen_ai.request.top_p",
    "gen_ai.request.top_k",
    "gen_ai.request.seed",
    "gen_ai.request.stream",
    "gen_ai.response.time_to_first_chunk",
    "gen_ai.evaluation.score.value",
    "llm.token_count.total",
    "llm.token_count.prompt_details.cache_write",
    "llm.token_count.completion_details.reasoning",
    "llm.cost.prompt",
    "llm.cost.completion",
    "http.response.status_code",
    "process.exit.code",
    "server.port",
    "attempt",
    "duration_ms",
    "status_code",
    "success",
    "ttft_ms",
    "user_prompt_length",
    "gate_eligible",
    "mergegate.reused",
    "mergegate.flaky",
];

const WORDS: &[&str] = &[
    OPERATION,
    REVISION,
    RUN_ID,
    CODEX_TOOL,
    "gen_ai.provider.name",
    "gen_ai.system",
    "gen_ai.agent.id",
    "gen_ai.agent.version",
    "gen_ai.conversation.id",
    "gen_ai.output.type",
    "gen_ai.response.id",
    "gen_ai.response.finish_reasons",
    "gen_ai.tool.type",
    "gen_ai.evaluation.score.label",
    "openinference.span.kind",
    "llm.provider",
    "llm.system",
    "ai.model.provider",
    "ai.response.finishReason",
    "mcp.method.name",
    "stop_reason",
    "decision",
    "error.type",
    "exception.type",
    "http.request.method",
    "server.address",
    "service.version",
    "service.namespace",
    "deployment.environment.name",
    "telemetry.sdk.name",
    "telemetry.sdk.language",
    "telemetry.sdk.version",
    "vcs.change.id",
    "vcs.ref.head.name",
    "vcs.ref.base.name",
    "vcs.ref.base.revision",
    "cicd.pipeline.result",
    "cicd.pipeline.task.run.result",
    "mergegate.verdict",
    "mergegate.status",
    "mergegate.rule",
    "mergegate.task.outcome",
    "mergegate.policy.version",
    "mergegate.repository",
];

const LABELS: &[&str] =
    &["service.name", "gen_ai.evaluation.name", "cicd.pipeline.name", "cicd.pipeline.task.name"];

/// Logging bridges make a log line the name of its event.
pub(super) const EVENT_NAMES: &[&str] = &[
    "exception",
    "gen_ai.evaluation.result",
    "gen_ai.client.inference.operation.details",
    "gen_ai.choice",
    "gen_ai.system.message",
    "gen_ai.user.message",
    "gen_ai.assistant.message",
    "gen_ai.tool.message",
    "tool.output",
];

static SHAPES: LazyLock<HashMap<&str, Shape>> = LazyLock::new(|| {
    let lists = [
        ([NUMBERS, INPUT_TOKENS, INPUT_PARTS, OUTPUT_TOKENS, CACHED_TOKENS, COST].concat(), Shape::Number),
        ([WORDS, MODEL, CALL_ID, SESSION].concat(), Shape::Word),
        ([LABELS, TOOL, AGENT].concat(), Shape::Label),
        (vec!["vcs.repository.url.full"], Shape::Url),
    ];
    lists.into_iter().flat_map(|(keys, shape)| keys.into_iter().map(move |key| (key, shape))).collect()
});

pub(super) fn shape_of(key: &str) -> Option<Shape> {
    SHAPES.get(key).copied()
}

impl Shape {
    pub(super) fn fits(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Number(_) | Value::Bool(_)) => true,
            (Self::Number, Value::String(text)) => {
                text.len() <= 32 && (text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok())
            }
            (Self::Word, Value::String(text)) => is_word(text),
            (Self::Word, Value::Array(list)) => {
                list.len() <= MOST_WORDS && list.iter().all(|item| item.as_str().is_some_and(is_word))
            }
            (Self::Label, Value::String(text)) => is_label(text),
            // With neither credentials nor a query.
            (Self::Url, Value::String(text)) => is_word(text) && !text.contains('@'),
            _ => false,
        }
    }
}

pub(super) fn is_word(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:/@+[]|".contains(&byte);
    (1..=MOST_CHARACTERS).contains(&text.len()) && text.bytes().all(allowed)
}

pub(super) fn is_label(text: &str) -> bool {
    text.chars().nth(MOST_CHARACTERS).is_none()
        && text.split_whitespace().count() + text.chars().filter(is_of_a_script_with_no_spaces).count() / 2
            <= MOST_WORDS
        && !text.contains(char::is_control)
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese. A word there has about two characters.
fn is_of_a_script_with_no_spaces(c: &char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3000}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}
