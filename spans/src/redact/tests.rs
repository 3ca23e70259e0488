use serde_json::json;

use super::*;
use crate::samples::{batch, gate, pairs, reported, request, sent};

const SECRET: &str = "please rotate the launch codes before anyone notices them";

fn stored(content: Content) -> String {
    let mut span = sent(SECRET, json!({ "gen_ai.input.messages": SECRET, "new.key": SECRET, SECRET: 1 }));
    let hidden = pairs(json!({ "exception.message": SECRET, "service.name": SECRET }));
    span["traceState"] = SECRET.into();
    span["status"] = json!({ "code": 2, "message": SECRET });
    span["events"] = json!([{ "name": SECRET, "attributes": hidden }]);
    span["links"] = json!([{ "traceId": span["traceId"], "spanId": span["spanId"], "attributes": hidden }]);
    let scope = json!({ "name": SECRET, "version": SECRET, "attributes": hidden });
    let request = json!({ "resourceSpans": [{
        "resource": { "attributes": hidden },
        "scopeSpans": [{ "scope": scope, "spans": [span] }],
    }]});
    serde_json::to_string(&batch(&request, Origin::Reported, content).spans).unwrap()
}

#[test]
fn text_is_withheld_wherever_it_sits() {
    let withheld = stored(Content::Withhold);
    assert!(!withheld.contains("launch"), "{withheld}");
    assert!(withheld.contains(r#""error":true"#) && withheld.contains(r#""withheld":10"#), "{withheld}");
    assert_eq!(stored(Content::Keep).matches(SECRET).count(), 10);
}

#[test]
fn an_event_keeps_only_a_known_name() {
    let mut span = sent("x", json!({}));
    span["events"] = json!([{ "name": "exception" }, { "name": "hunter2" }]);
    let events = batch(&request(&[span]), Origin::Reported, Content::Withhold).spans.remove(0).events;
    assert_eq!([&events[0].name, &events[1].name], ["exception", "event"]);
}

#[test]
fn an_allowed_key_keeps_only_values_of_its_shape() {
    for (key, fits, does_not) in [
        ("gen_ai.usage.input_tokens", json!("12"), json!("twelve")),
        ("gen_ai.request.model", json!("org/model-1:8b"), json!("two words")),
        ("gen_ai.response.id", json!("id"), json!("x".repeat(101))),
        ("gen_ai.response.finish_reasons", json!(["stop"]), json!([SECRET])),
        ("error.type", json!("Timeout"), json!({ "text": "a" })),
        ("gen_ai.agent.name", json!("Code Reviewer"), json!(SECRET)),
        ("tool.name", json!("read"), json!("read\nfile")),
        ("vcs.repository.url.full", json!("https://example.com/a"), json!("https://me:pass@example.com/a")),
    ] {
        assert_eq!(reported("x", json!({ key: fits })).attributes[key], fits);
        assert_eq!(reported("x", json!({ key: does_not })).attributes, Attributes::new());
    }
}

#[test]
fn a_name_loses_what_looks_like_content() {
    let tool = json!({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash" });
    for (name, attributes, kept) in [
        ("GET /users/{id}", json!({}), "GET /users/{id}"),
        ("execute_tool bash", tool.clone(), "execute_tool bash"),
        ("execute_tool bash cat .env", tool, "execute_tool bash"),
        ("Bash cat .env.local", json!({ "full_command": "cat .env.local" }), "Bash …"),
        ("Fix the parser", json!({ "input.value": "Fix the parser, quietly" }), "Fix …"),
        ("hunter2hunter2", json!({ "user_prompt": "hunter2hunter2" }), "…"),
        ("task\nsecond line", json!({}), "task …"),
        (SECRET, json!({}), "please …"),
    ] {
        assert_eq!(reported(name, attributes).name, kept);
    }
}

#[test]
fn the_gates_keys_are_the_gates_alone() {
    let words = json!({ "gate_eligible": true, "mergegate.verdict": "pass", " MergeGate.other": 1 });
    let request = request(&[sent("verify", words)]);
    for (content, count) in [(Content::Withhold, 2), (Content::Keep, 3)] {
        let span = batch(&request, Origin::Reported, content).spans.remove(0);
        assert_eq!(span.attributes.keys().filter(|key| key.starts_with("reported.")).count(), count);
        assert_eq!((span.attributes.len(), span.verdict()), (count, None));
    }
    let own =
        gate("verify", json!({ "mergegate.other": "any text", "gen_ai.evaluation.explanation": SECRET }));
    assert_eq!(own.attributes.keys().collect::<Vec<_>>(), ["mergegate.other"]);
}

#[test]
fn kept_content_has_a_limit() {
    let long = "é".repeat(LONGEST_CONTENT);
    let request = request(&[sent("x", json!({ "text": long, "list": [long] }))]);
    let span = batch(&request, Origin::Reported, Content::Keep).spans.remove(0);
    for key in ["text", "list"] {
        assert_eq!(span.text(key).unwrap().strip_suffix('…').unwrap().len(), LONGEST_CONTENT);
    }
}
