use mergegate_tests::emulator::{MergeMethod, Rules};
use serde_json::json;

use crate::emulator::support::{Fixture, each, git_stdout};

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

#[test]
fn each_method_writes_its_own_history() {
    for (method, history) in [
        (MergeMethod::Merge, "GitHub: Merge pull request #1 from feature\ncontributor: Change"),
        (MergeMethod::Squash, "GitHub: Merge feature (#1)\ncontributor: Change"),
        (MergeMethod::Rebase, "contributor: Second\ncontributor: Change\ncontributor: Change"),
    ] {
        let fixture = Fixture::new();
        let (number, _) = fixture.open_pull("feature");
        git_stdout(fixture.local.path(), &["mv", "feature.txt", "moved.txt"]);
        git_stdout(fixture.local.path(), &["commit", "-m", "Second"]);
        let head = fixture.repo.push(fixture.local.path(), "HEAD", "feature");
        fixture.push("main", "later.txt");
        let merged = fixture.repo.merge_by(number, method).unwrap();
        let read = |arguments: &[&str]| git_stdout(&fixture.repo.git_dir(), arguments);
        assert_eq!(
            read(&["log", "--first-parent", "--format=%an: %s", &format!("{}..main", fixture.root)]),
            history
        );
        assert_eq!(read(&["ls-tree", "--name-only", &merged]), "later.txt\nmoved.txt");
        assert_eq!(read(&["rev-list", "main"]).contains(&head), method == MergeMethod::Merge);
    }
}

#[test]
fn a_queue_drops_a_failing_group_rebuilds_the_rest_and_lands_them_in_order() {
    let fixture = Fixture::new();
    let repo = &fixture.repo;
    repo.add_ruleset("main", Rules::default().check("gate").merge_queue(MergeMethod::Merge));
    let queued = ["bad", "good", "better", "moved"].map(|branch| repo.enqueue(fixture.open_pull(branch).0));
    assert!(repo.merge(2).unwrap_err().contains("through the merge queue"));
    fixture.push("moved", "again.txt");
    let listed = fixture.get("/git/matching-refs/heads/gh-readonly-queue/").body;
    assert_eq!(each(&listed, "/object/sha"), [0, 1, 2].map(|at| queued[at].head_sha.as_str()));

    fixture.create_check(&queued[0].head_sha, json!({ "conclusion": "failure" }));
    let [good, better] = repo.merge_groups().try_into().unwrap();
    assert_eq!((&good.base_sha, &better.base_sha), (&fixture.root, &good.head_sha));
    fixture.create_check(&better.head_sha, json!({ "conclusion": "success" }));
    assert_eq!(repo.branch_tip("main"), fixture.root);
    fixture.create_check(&good.head_sha, json!({ "conclusion": "success" }));
    assert_eq!(repo.branch_tip("main"), better.head_sha);
    let landed = [1, 2, 3, 4].map(|number| repo.merge_commit(number));
    assert_eq!(landed, [None, Some(good.head_sha), Some(better.head_sha), None]);
    assert_eq!(fixture.get("/git/matching-refs/heads/gh-readonly-queue/").body, json!([]));
    fixture.assert_conforms();
}
