//! Some libraries name a span after its prompt or its command.

use std::collections::HashSet;

use opentelemetry_proto::tonic::common::v1::AnyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1 as otlp;

use super::allowlist::{is_label, is_word, shape_of};
use crate::dialects;
use crate::span::Span;

/// A key with one of these holds text that a span's name might quote.
const QUOTED_KEYS: &[&str] = &["prompt", "input", "command", "cmd", "arg", "param", "query", "file_path"];
/// In bytes. Less counts only where it is all that follows the name's first word.
const SHORTEST_QUOTE: usize = 8;
const SHORTEST_REST: usize = 4;

pub(super) fn bare_name(span: &Span, sent: &otlp::Span) -> String {
    let first_word = sent.name.split_whitespace().next().unwrap_or_default();
    let subject = dialects::subject(span);
    if let Some(subject) = subject.filter(|_| span.text(dialects::OPERATION) == Some(first_word)) {
        let conventional = format!("{first_word} {subject}");
        if sent.name.starts_with(&conventional) {
            return conventional;
        }
    }
    let mut texts = Vec::new();
    for pair in sent.attributes.iter().chain(sent.events.iter().flat_map(|event| &event.attributes)) {
        if shape_of(&pair.key).is_none() && QUOTED_KEYS.iter().any(|part| pair.key.contains(part)) {
            add_texts(pair.value.as_ref(), &mut texts);
        }
    }
    let is_quote = |name: &str| {
        let quotes = |text: &&str| name.contains(text) || text.starts_with(name);
        texts.iter().filter(|text| text.len().min(name.len()) >= SHORTEST_QUOTE).any(quotes)
    };
    // An identifier at the start is what libraries call their steps, and a prompt may well mention it.
    let is_identifier = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    let rest = sent.name.trim_start_matches(is_identifier).trim_matches([' ', ':', '.', '…']);
    let rest = subject.and_then(|subject| rest.strip_suffix(subject)).unwrap_or(rest);
    if is_label(&sent.name) && !is_quote(&sent.name) && !shares_a_piece(rest, &texts) {
        sent.name.clone()
    } else if is_word(first_word)
        && !is_quote(first_word)
        && !shares_a_piece(first_word.trim_start_matches(is_identifier), &texts)
    {
        format!("{first_word} …")
    } else {
        "…".into()
    }
}

fn add_texts<'a>(value: Option<&'a AnyValue>, texts: &mut Vec<&'a str>) {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Any::StringValue(text)) => texts.push(text),
        Some(Any::ArrayValue(list)) => list.values.iter().for_each(|item| add_texts(Some(item), texts)),
        Some(Any::KvlistValue(map)) => {
            map.values.iter().for_each(|pair| add_texts(pair.value.as_ref(), texts))
        }
        _ => {}
    }
}

/// Either side may be cut short, and a text may be JSON, in which the piece is escaped.
fn shares_a_piece(part: &str, texts: &[&str]) -> bool {
    if part.len() < SHORTEST_REST {
        return false;
    }
    let in_json = serde_json::Value::from(part).to_string();
    let in_json = &in_json[1..in_json.len() - 1];
    let escape =
        |unit: u16| if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    let in_ascii: String = in_json.encode_utf16().map(escape).collect();
    let size = part.len().min(SHORTEST_QUOTE);
    let pieces: HashSet<&[u8]> =
        [part, in_json, &in_ascii].iter().flat_map(|form| form.as_bytes().windows(size)).collect();
    texts.iter().any(|text| text.as_bytes().windows(size).any(|piece| pieces.contains(piece)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::samples::reported;

    #[test]
    fn e8_a_name_keeps_no_command_or_prompt_in_any_form() {
        for (name, attributes, kept) in [
            ("Bash: rm -rf vault", json!({ "tool_input": r#"{"command":"rm -rf vault"}"# }), "Bash: …"),
            ("run ls -la", json!({ "tool.parameters": { "argv": ["ls -la"] } }), "run …"),
            ("say \"a\" \"b\" \"c\"", json!({ "input.value": r#"{"text":"\"a\" \"b\" \"c\""}"# }), "say …"),
            (
                "agent deploy the secret sta...",
                json!({ "prompt": "Please deploy the secret stack" }),
                "agent …",
            ),
            ("agent please rotate keys now", json!({ "prompt": "please rotate k…" }), "agent …"),
            ("修改密码", json!({ "input.value": r#"{"q":"\u4fee\u6539\u5bc6\u7801"}"# }), "…"),
            ("chat 请把生产数据库的密码改成新的", json!({}), "chat …"),
            (
                "running tool: read_file",
                json!({ "openinference.span.kind": "TOOL", "tool.name": "read_file", "input.value": "read_file(a)" }),
                "running tool: read_file",
            ),
            ("ChatOpenAI", json!({ "input.value": r#"{"class":"ChatOpenAI"}"# }), "ChatOpenAI"),
            ("查询订单", json!({}), "查询订单"),
        ] {
            assert_eq!(reported(name, attributes).name, kept);
        }
    }
}
