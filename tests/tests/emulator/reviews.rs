use mergegate_tests::emulator::{APP_LOGIN, NewPull, Rules};
use serde_json::{Value, json};

use crate::emulator::support::{Answer, Fixture, REPO, each, git_stdout};

/// A pull request that renames a file of 40 lines and changes lines 10 and 30, while its base moves on.
fn with_two_hunks() -> Fixture {
    let mut fixture = Fixture::new();
    let text: String = (1..=40).map(|line| format!("line {line}\n")).collect();
    fixture.commit("old.txt", &text);
    fixture.root = fixture.repo.push(fixture.local.path(), "HEAD", "main");
    fixture.commit("old.txt", &text.replace("line 10\n", "ten\n").replace("line 30\n", "thirty\nand more\n"));
    git_stdout(fixture.local.path(), &["mv", "old.txt", "né w.txt"]);
    git_stdout(fixture.local.path(), &["commit", "-m", "Rename"]);
    fixture.repo.push(fixture.local.path(), "HEAD", "feature");
    fixture.repo.open_pull(NewPull::new("feature"));
    fixture.push("main", "later.txt");
    fixture
}

/// A review with one good comment, and one with these fields.
fn review_at(fixture: &Fixture, place: &Value) -> Answer {
    let good = json!({ "path": "né w.txt", "body": "Look here", "line": 10 });
    let mut other = good.clone();
    other.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
    let review = json!({ "event": "COMMENT", "body": "Advice", "comments": [good, other] });
    fixture.call("POST", "/pulls/1/reviews", review)
}

#[test]
fn one_comment_outside_the_diff_fails_the_whole_review() {
    let fixture = with_two_hunks();
    for place in [
        json!({ "line": 6 }),
        json!({ "line": 14 }),
        json!({ "line": 34, "side": "LEFT" }),
        json!({ "start_line": 13, "line": 27 }),
        json!({ "start_line": 10, "line": 10 }),
        json!({ "path": "old.txt" }),
        json!({ "path": "later.txt", "line": 1, "side": "LEFT" }),
        json!({ "body": " " }),
    ] {
        let answer = review_at(&fixture, &place);
        assert!(answer.status == 422 && answer.body["errors"][0].is_string(), "{place}");
    }
    assert!(fixture.repo.reviews(1).is_empty());

    for place in
        [json!({ "start_line": 7, "line": 13 }), json!({ "line": 34 }), json!({ "line": 33, "side": "LEFT" })]
    {
        assert_eq!(review_at(&fixture, &place).status, 200, "{place}");
    }
    let range = &fixture.repo.reviews(1)[0].comments[1];
    assert_eq!((range.start_line, range.line, range.side.as_str()), (Some(7), 13, "RIGHT"));
    assert_eq!(each(&fixture.get("/pulls/1/comments").body, "/line"), [10, 13, 10, 34, 10, 33]);
    fixture.assert_conforms();
}

#[test]
fn a_review_needs_a_body_within_the_limit_and_the_permission() {
    let fixture = Fixture::new();
    let (number, head) = fixture.open_pull("feature");
    fixture.github.hold_webhooks();
    let review = |length| json!({ "event": "COMMENT", "body": "é".repeat(length) });
    let status = |length| fixture.call("POST", "/pulls/1/reviews", review(length)).status;
    assert_eq!([0, 65_537, 65_536].map(status), [422, 422, 200]);
    let reader = fixture.token_for(json!({ "permissions": { "pull_requests": "read" } }));
    assert_eq!(fixture.send(&reader, "POST", &format!("{REPO}/pulls/1/reviews"), review(1)).status, 403);
    let payload = fixture.take_webhooks(&["pull_request_review.submitted"]);
    assert_eq!(payload["sender"]["login"], APP_LOGIN);
    assert_eq!(payload["review"]["commit_id"], head);

    fixture.repo.review_with_body(number, "critic[bot]", "commented", &head, "Score: 4/5");
    assert_eq!(fixture.get("/pulls/1/reviews").body[1]["body"], "Score: 4/5");
    fixture.assert_conforms();
}

#[test]
fn an_open_thread_blocks_the_merge_where_conversations_must_be_resolved() {
    let fixture = with_two_hunks();
    let (repo, rules) = (&fixture.repo, Rules::default().resolved_conversations());
    review_at(&fixture, &json!({}));
    let ruleset = repo.add_ruleset("main", rules.clone());
    assert!(repo.merge(1).unwrap_err().contains("must be resolved"));
    repo.delete_ruleset(ruleset);
    repo.set_protection("main", rules);
    assert!(repo.merge(1).unwrap_err().starts_with("A conversation must be resolved"));
    repo.resolve_threads(1);
    repo.merge(1).unwrap();
}
