//! The answer that a model is asked for. Some servers ignore the schema, so every reply is validated.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use crate::failure::Failure;
use crate::finding::Severity;

pub(crate) const CATEGORIES: [&str; 5] =
    ["correctness", "security", "performance", "tests", "maintainability"];

#[derive(Debug, Deserialize)]
pub(crate) struct Reply {
    pub(crate) findings: Vec<RawFinding>,
    pub(crate) confidence: Option<f64>,
}

/// A finding as a model gives it, not yet checked against the code.
#[derive(Debug, Deserialize)]
pub(crate) struct RawFinding {
    pub(crate) path: String,
    pub(crate) line: i64,
    pub(crate) quote: String,
    pub(crate) body: String,
    pub(crate) title: String,
    pub(crate) category: String,
    pub(crate) severity: Severity,
    pub(crate) suggestion: Option<String>,
}

/// What a model can be asked for.
pub(crate) trait Answer: Sized {
    const NAME: &str;
    /// Within what both APIs accept: every property required, no others, and no bounds. It loses its spaces.
    const SCHEMA: &str;

    fn parse(text: &str) -> Result<Self, Failure>;
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    // A server that ignores the schema passes on the model's reasoning and its Markdown fence.
    let text = text.trim();
    let thought = text.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = thought.map_or(text, |(_, answer)| answer.trim());
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(text, |inner| inner.trim_start_matches("json"));
    // The parser's own message may quote the reply.
    serde_json::from_str(text).map_err(|error| match error.classify() {
        Category::Data => Failure::malformed("it does not fit the schema"),
        _ => Failure::malformed("not JSON"),
    })
}

impl Answer for Reply {
    const NAME: &str = "review";
    const SCHEMA: &str = include_str!("schema.json");

    fn parse(text: &str) -> Result<Self, Failure> {
        let mut reply: Self = from_json(text)?;
        if reply.findings.iter().any(|raw| !CATEGORIES.contains(&raw.category.as_str())) {
            return Err(Failure::malformed("it does not fit the schema"));
        }
        reply.confidence = reply.confidence.filter(|confidence| (0.0..=1.0).contains(confidence));
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_offers_the_words_that_are_read() {
        let schema: serde_json::Value = serde_json::from_str(Reply::SCHEMA).unwrap();
        let finding = &schema["properties"]["findings"]["items"]["properties"];
        assert_eq!(finding["category"]["enum"], serde_json::json!(CATEGORIES));
        assert_eq!(finding["severity"]["enum"], serde_json::json!(Severity::NAMED.map(|(name, _)| name)));
    }

    #[test]
    fn reasoning_and_a_fence_are_unwrapped() {
        let reply =
            Reply::parse("<think>{hm}</think>\n```json\n{\"findings\": [], \"confidence\": 0.5}\n```\n");
        assert_eq!(reply.unwrap().confidence, Some(0.5));
    }

    #[test]
    fn a_confidence_out_of_range_is_no_confidence() {
        assert_eq!(Reply::parse(r#"{"findings": [], "confidence": 95}"#).unwrap().confidence, None);
    }

    #[test]
    fn anything_else_is_malformed() {
        let deep = "[".repeat(10_000);
        for text in
            ["", "LGTM", "{}", r#"{"findings": [{"path": "a"}]}"#, r#"{"findings": []} approve"#, &deep]
        {
            assert_eq!(Reply::parse(text).unwrap_err().kind, "malformed", "{text}");
        }
    }
}
