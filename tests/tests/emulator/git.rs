use mergegate_tests::emulator::NewPull;
use serde_json::json;

use crate::emulator::support::{Fixture, git};

#[test]
fn git_takes_a_token_for_the_contents_and_only_fetches() {
    let fixture = Fixture::new();
    fixture.github.create_repo("owner/other");
    let last_status = |token: &str, command: &str| {
        git(fixture.local.path(), &[command, &fixture.url_with(token), "HEAD:refs/heads/copy"]);
        fixture.github.requests().pop().unwrap().status
    };
    assert_eq!(last_status(&fixture.token, "fetch"), 200);
    assert_eq!(last_status(&fixture.token, "push"), 403);
    assert_eq!(last_status("unknown", "fetch"), 401);
    for scope in [json!({ "permissions": { "checks": "write" } }), json!({ "repositories": ["other"] })] {
        assert_eq!(last_status(&fixture.token_for(scope), "fetch"), 401);
    }
    fixture.repo.set_git_available(false);
    assert_eq!(last_status(&fixture.token, "fetch"), 503);
    fixture.assert_conforms();
}

#[test]
fn a_commit_can_be_fetched_only_while_a_ref_reaches_it() {
    let fixture = Fixture::new();
    let (_, first) = fixture.open_pull("feature");
    fixture.push("main", "later.txt");
    assert_eq!(fixture.fetch(&fixture.root).as_ref(), Some(&fixture.root));
    assert_eq!(fixture.fetch(&first).as_ref(), Some(&first));
    fixture.push("feature", "second.txt");
    assert_eq!(fixture.fetch(&first), None);
    assert_eq!(fixture.create_check(&first, json!({ "conclusion": "cancelled" })).status, 201);
}

#[test]
fn a_frozen_pull_ref_serves_the_old_commit() {
    let fixture = Fixture::new();
    let (number, first) = fixture.open_pull("feature");
    fixture.repo.freeze_pull_ref(number);
    let second = fixture.push("feature", "second.txt");
    assert_eq!(fixture.get("/pulls/1").body["head"]["sha"], second);
    assert_eq!(fixture.fetch("refs/pull/1/head"), Some(first));
    fixture.repo.thaw_pull_ref(number);
    assert_eq!(fixture.fetch("refs/pull/1/head"), Some(second));
}

#[test]
fn while_lagging_only_the_webhook_knows_the_new_head() {
    let fixture = Fixture::new();
    let (_, first) = fixture.open_pull("feature");
    fixture.github.hold_webhooks();
    fixture.repo.lag();
    let second = fixture.push("feature", "second.txt");
    assert_eq!(fixture.github.take_held_webhooks()[1].payload["pull_request"]["head"]["sha"], second);
    assert_eq!(fixture.get("/pulls/1").body["head"]["sha"], first);
    assert_eq!(fixture.fetch(&second), None);
    fixture.repo.catch_up();
    assert_eq!(fixture.get("/pulls/1").body["head"]["sha"], second);
    assert_eq!(fixture.fetch("refs/pull/1/head"), Some(second));
    assert!(fixture.github.take_held_webhooks().is_empty());
}

#[test]
fn a_fork_is_reached_only_through_the_pull_ref() {
    let fixture = Fixture::new();
    fixture.push("feature", "first.txt");
    fixture.repo.open_pull(NewPull::new("feature").fork().author("agent[bot]"));
    let head = fixture.push("feature", "second.txt");
    let pull = fixture.get("/pulls/1").body;
    assert_ne!(pull["head"]["repo"]["id"], fixture.repo.id());
    assert_eq!(pull["user"]["type"], "Bot");
    assert_eq!(fixture.fetch("refs/heads/feature"), None);
    assert_eq!(fixture.fetch("refs/pull/1/head").as_ref(), Some(&head));
    assert_eq!(fixture.create_check(&head, json!({})).body["pull_requests"], json!([]));

    fixture.repo.push_to_fork(fixture.local.path(), "HEAD", "main");
    fixture.repo.open_pull(NewPull::new("main").fork());
    assert_eq!(fixture.get("/pulls/2").body["head"]["sha"], head);
    assert_eq!(fixture.repo.branch_tip("main"), fixture.root);
    fixture.assert_conforms();
}
