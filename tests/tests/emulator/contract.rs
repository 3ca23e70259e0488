use serde_json::json;

use crate::emulator::support::Fixture;

#[track_caller]
fn assert_newest_violation(fixture: &Fixture, expected: &str) {
    let violations = fixture.github.violations();
    assert!(violations.last().is_some_and(|newest| newest.contains(expected)), "{violations:#?}");
}

#[test]
fn an_invalid_request_is_a_violation() {
    let fixture = Fixture::new();
    assert_eq!(fixture.get("/nonsense").status, 404);
    assert_newest_violation(&fixture, "no such operation");
    fixture.get("/pulls?colour=red");
    assert_newest_violation(&fixture, "colour is not declared");
    fixture.get("/pulls?state=merged");
    assert_newest_violation(&fixture, "state=merged");
    fixture.get("/pulls?per_page=many");
    assert_newest_violation(&fixture, "per_page=many");
    assert_eq!(fixture.create_check(&fixture.root, json!({ "conclusion": "fine" })).status, 422);
    assert_newest_violation(&fixture, "/conclusion");
    assert_eq!(fixture.create_check(&fixture.root, json!({ "external_id": null })).status, 422);
    assert_newest_violation(&fixture, "/external_id");
}

#[test]
fn an_undeclared_key_is_a_violation_that_github_would_overlook() {
    let fixture = Fixture::new();
    let output = json!({ "output": { "title": "Title", "summary": "Summary", "sumary": "Typo" } });
    assert_eq!(fixture.create_check(&fixture.root, output).status, 201);
    assert_newest_violation(&fixture, "sumary");
}

#[test]
fn an_invalid_webhook_and_an_invalid_reply_are_violations() {
    let fixture = Fixture::new();
    let id = fixture.repo.add_foreign_check(&fixture.root, "other", "splendid");
    assert_newest_violation(&fixture, "webhook check_run-completed at \"/check_run/conclusion\"");
    fixture.get(&format!("/check-runs/{id}"));
    assert_newest_violation(&fixture, "reply 200 at \"/conclusion\"");
}
