use serde_json::{Value, json};

use crate::emulator::support::{Fixture, each};

fn annotation() -> Value {
    json!({ "path": "a.rs", "start_line": 1, "end_line": 2, "annotation_level": "failure", "message": "Wrong" })
}

fn annotated(annotations: Vec<Value>) -> Value {
    json!({ "output": { "title": "Title", "summary": "Summary", "annotations": annotations } })
}

#[test]
fn output_is_limited_in_bytes() {
    let fixture = Fixture::new();
    for field in ["summary", "text"] {
        let status = |text: String| {
            let mut fields = annotated(Vec::new());
            fields["output"][field] = json!(text);
            fixture.create_check(&fixture.root, fields).status
        };
        assert_eq!(status("a".repeat(65_535)), 201);
        assert_eq!(status("é".repeat(32_768)), 422);
    }
    assert_eq!(fixture.repo.check_runs(&fixture.root).len(), 2);
    fixture.assert_conforms();
}

#[test]
fn annotations_come_fifty_a_request_and_add_up() {
    let fixture = Fixture::new();
    let created = fixture.create_check(&fixture.root, annotated(vec![annotation(); 50]));
    let update = |annotations| {
        fixture.call("PATCH", &format!("/check-runs/{}", created.body["id"]), annotated(annotations)).status
    };
    assert_eq!(update(vec![annotation(); 51]), 422);
    assert_eq!(update(vec![annotation(); 20]), 200);
    for (field, value) in [
        ("start_column", json!(1)),
        ("title", json!("a".repeat(256))),
        ("message", json!("a".repeat(65_537))),
    ] {
        let mut flawed = annotation();
        flawed[field] = value;
        assert_eq!(update(vec![flawed]), 422, "{field}");
    }
    assert_eq!(fixture.repo.latest_check(&fixture.root, "gate").unwrap().annotations.len(), 70);
}

#[test]
fn a_completed_run_cannot_be_reopened() {
    let fixture = Fixture::new();
    let path = format!("/check-runs/{}", fixture.create_check(&fixture.root, json!({})).body["id"]);
    assert_eq!(fixture.call("PATCH", &path, json!({ "status": "in_progress" })).status, 200);
    assert_eq!(fixture.call("PATCH", &path, json!({ "conclusion": "success" })).status, 200);
    assert_eq!(fixture.call("PATCH", &path, json!({ "status": "queued" })).status, 422);
    assert_eq!(fixture.get(&path).body["status"], "completed");
    assert_eq!(fixture.repo.check_runs(&fixture.root)[0].history, ["queued", "in_progress", "success"]);
    fixture.assert_conforms();
}

#[test]
fn a_run_needs_a_known_commit_and_belongs_to_its_app() {
    let fixture = Fixture::new();
    assert_eq!(fixture.create_check(&"1".repeat(40), json!({})).status, 422);
    let foreign = fixture.repo.add_foreign_check(&fixture.root, "gate", "failure");
    let update = fixture.call("PATCH", &format!("/check-runs/{foreign}"), json!({ "conclusion": "success" }));
    assert_eq!(update.status, 403);
    assert!(fixture.repo.latest_check(&fixture.root, "gate").is_none());
    fixture.assert_conforms();
}

#[test]
fn runs_are_listed_newest_first_and_filtered() {
    let fixture = Fixture::new();
    let [old, new] =
        [(); 2].map(|()| fixture.create_check(&fixture.root, json!({})).body["id"].as_u64().unwrap());
    let foreign = fixture.repo.add_foreign_check(&fixture.root, "gate", "success");
    let ids = |query: &str| {
        each(&fixture.get(&format!("/commits/main/check-runs?{query}")).body["check_runs"], "/id")
    };
    assert_eq!(ids("check_name=gate"), [foreign, new]);
    assert_eq!(ids(&format!("filter=all&app_id={}", fixture.github.app_id())), [new, old]);
    assert!(ids("check_name=other").is_empty());
    fixture.assert_conforms();
}
