use serde_json::json;

use crate::support::{Fixture, git_stdout};

#[test]
fn a_merge_is_refused_until_the_newest_run_of_the_app_passes() {
    let fixture = Fixture::new();
    let repo = &fixture.repo;
    repo.protect("main", "gate");
    let (number, head) = fixture.open_pull("feature");
    fixture.push("main", "later.txt");
    let assert_refused =
        |reason| assert_eq!(repo.merge(number), Err(format!("Required status check \"gate\" {reason}.")));
    assert_refused("is expected");
    repo.add_foreign_check(&head, "gate", "success");
    repo.add_commit_status(&head, "gate", "success");
    assert_refused("was not set by the expected GitHub app");
    fixture.create_check(&head, json!({ "conclusion": "success" }));
    fixture.create_check(&head, json!({}));
    assert_refused("is queued");
    fixture.create_check(&head, json!({ "conclusion": "failure" }));
    assert_refused("is failing");
    fixture.create_check(&head, json!({ "conclusion": "neutral" }));
    assert_eq!(fixture.call("PUT", "/pulls/1/merge", json!({})).status, 403);

    let merged = repo.merge(number).unwrap();
    assert_eq!(repo.branch_tip("main"), merged);
    assert_eq!(git_stdout(&repo.git_dir(), &["ls-tree", "--name-only", "main"]), "feature.txt\nlater.txt");
    let pull = fixture.get("/pulls/1").body;
    assert_eq!((&pull["state"], &pull["merged"]), (&json!("closed"), &json!(true)));
    assert_eq!(pull["base"]["sha"], fixture.root);
    fixture.assert_conforms();
}

#[test]
fn anyone_can_satisfy_an_unpinned_check_but_a_failing_status_blocks() {
    let fixture = Fixture::new();
    fixture.repo.protect_unpinned("main", "gate");
    let (number, head) = fixture.open_pull("feature");
    fixture.repo.add_foreign_check(&head, "gate", "skipped");
    fixture.repo.add_commit_status(&head, "gate", "failure");
    assert!(fixture.repo.merge(number).unwrap_err().contains("is failing"));
    fixture.repo.add_commit_status(&head, "gate", "success");
    assert!(fixture.repo.merge(number).is_ok());
}

#[test]
fn a_conflict_is_not_mergeable() {
    let fixture = Fixture::new();
    let (number, _) = fixture.open_pull("feature");
    fixture.push("main", "feature.txt");
    assert_eq!(fixture.repo.merge(number), Err("Pull Request is not mergeable".to_owned()));
}

#[test]
fn a_merge_group_builds_on_the_entry_ahead() {
    let fixture = Fixture::new();
    let [first, second] = ["first", "second"].map(|branch| fixture.repo.enqueue(fixture.open_pull(branch).0));
    assert_eq!((&first.base_sha, &second.base_sha), (&fixture.root, &first.head_sha));
    assert_eq!(fixture.fetch(&second.head_ref).as_ref(), Some(&second.head_sha));
    fixture.repo.dequeue(second.pull_number);
    assert_eq!(fixture.fetch(&second.head_sha), None);
    fixture.assert_conforms();
}
