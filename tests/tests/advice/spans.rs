//! What advice leaves in the span store.

use mergegate_tests::harness::{ADMIN_TOKEN, assert_lacks};
use reqwest::Method;
use serde_json::json;

use crate::advice::*;

/// Waits for `count` traces whose root has `name`, and gives the spans of each. None is eligible to gate.
fn traces(stage: &Stage, name: &str, count: usize) -> Vec<Vec<Value>> {
    let gate = &stage.scene.gate;
    let ids = wait_for("the traces", || {
        let file = gate.data_dir().join("spans.sqlite");
        let db =
            rusqlite::Connection::open_with_flags(file, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
        let mut find = db.prepare("SELECT trace_id FROM traces WHERE name = ?1 ORDER BY start_ns").ok()?;
        let ids: Vec<String> = find.query_map([name], |row| row.get(0)).ok()?.flatten().collect();
        (ids.len() >= count).then_some(ids)
    });
    let spans_of = |id: &String| {
        let reply = gate.request(Method::GET, &format!("/api/traces/{id}")).bearer_auth(ADMIN_TOKEN).send();
        let trace: Value = reply.unwrap().json().unwrap();
        let spans = trace["rows"].as_array().unwrap().iter().cloned();
        let spans: Vec<Value> = spans.filter(|span| span["trace_id"] == *id).collect();
        spans.iter().for_each(|span| assert_eq!(span["attributes"]["gate_eligible"], false, "{span}"));
        spans
    };
    ids.iter().map(spans_of).collect()
}

fn named<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    spans.iter().find(|span| span["name"] == name).unwrap_or_else(|| panic!("no {name} in {spans:#?}"))
}

#[test]
fn a_round_is_a_trace_of_names_and_numbers() {
    let judges = format!("{REVIEWER}[[judge]]\nid = 'rambler'\nmodel = 'other-model'\n");
    // Even a store that keeps content is given none.
    let stage = Stage::new(&judges, &[], &[("MERGEGATE_SPAN_CONTENT", "keep")]);
    stage.models.script("other-model", Behaviour::Says("The last page is fine".into()));
    let (number, check) = stage.advised("change", &[PAGES]);
    let spans = traces(&stage, "advice", 1).remove(0);

    let root = &named(&spans, "advice")["attributes"];
    assert_eq!(
        json!([
            root["mergegate.repository"],
            root["mergegate.repository.id"],
            root["vcs.ref.head.revision"],
            root["vcs.change.id"]
        ]),
        json!(["acme/widget", stage.scene.repo.id(), check.head_sha, number.to_string()])
    );
    let chat = &named(&spans, "chat some-model")["attributes"];
    let call = &stage.models.calls()[0];
    assert_eq!(
        json!([
            chat["gen_ai.operation.name"],
            chat["gen_ai.provider.name"],
            chat["gen_ai.request.model"],
            chat["gen_ai.usage.input_tokens"]
        ]),
        json!(["chat", "openai", MODEL, (call.system.len() + call.user.len()) / 4])
    );
    let event = &named(&spans, "advice from reviewer")["events"][0];
    assert_eq!(event["name"], "gen_ai.evaluation.result");
    assert_eq!(
        json!([
            event["attributes"]["gen_ai.evaluation.name"],
            event["attributes"]["gen_ai.evaluation.score.label"]
        ]),
        json!(["reviewer", "major"])
    );
    for name in ["chat other-model", "advice failure"] {
        let span = named(&spans, name);
        assert_eq!(json!([span["error"], span["attributes"]["error.type"]]), json!([true, "malformed"]));
    }
    ["last page", "total", "You review"]
        .iter()
        .for_each(|content| assert_lacks(&json!(spans).to_string(), content));

    stage.scene.land(&[(CONFIG, "version = 2")]);
    stage.scene.repo.comment(number, "maintainer", "/mergegate review");
    assert_eq!(
        named(&traces(&stage, "advice", 2)[1], "advice failure")["attributes"]["error.type"],
        "invalid_config"
    );
}

#[test]
fn other_bots_reviews_and_scores_become_spans_and_nothing_more() {
    let stage = Stage::new(REVIEWER, &[], &[]);
    let repo = &stage.scene.repo;
    let (number, CheckRun { head_sha: head, .. }) = stage.advised("change", &[PAGES]);
    repo.review_with_body(
        number,
        "critic[bot]",
        "CHANGES_REQUESTED",
        &head,
        "Dreadful. Confidence score: 1/5",
    );
    repo.add_foreign_check_with_output(&head, "quality", "failure", "Score: 35%", "Dreadful");

    for (name, label, score) in
        [("advice from critic[bot]", "changes_requested", 0.2), ("advice from other-app", "failure", 0.35)]
    {
        let span = traces(&stage, name, 1).remove(0).remove(0);
        let event = &span["events"][0]["attributes"];
        assert_eq!(
            json!([
                span["attributes"]["vcs.ref.head.revision"],
                event["gen_ai.evaluation.score.label"],
                event["gen_ai.evaluation.score.value"]
            ]),
            json!([head, label, score])
        );
        assert_lacks(&span.to_string(), "Dreadful");
    }
    assert_eq!(traces(&stage, &format!("advice from {APP_LOGIN}"), 0).len(), 0);
    assert_eq!((stage.scene.checks(&head).len(), advisory_runs(repo, &head).len()), (1, 1));
    stage.only_review(number);
}
