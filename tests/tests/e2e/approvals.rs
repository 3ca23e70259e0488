//! Who can approve, and what an approval is bound to.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{ADMIN_TOKEN, Project, Scene, UNIT_FAILS, assert_has, wait_for};
use reqwest::Method;
use serde_json::Value;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK, oracle};

const POLICY_FILE: &str = ".mergegate/policy.toml";
const SCRIPT: (&str, &str) = ("ci/script", "one");

fn held(keys: &str) -> (Scene, u64, String) {
    let scene = Scene::new(&format!("protected = ['ci/']\n{keys}\n{POLICY}"), &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[SCRIPT]);
    scene.concludes(&head, 1, "action_required");
    (scene, number, head)
}

fn answers(scene: &Scene, number: u64) -> Vec<String> {
    scene
        .repo
        .comments(number)
        .into_iter()
        .filter(|comment| comment.author == "mergegate[bot]")
        .map(|comment| comment.body)
        .collect()
}

#[test]
fn the_command_on_the_check_approves_and_is_recorded() {
    let (scene, number, head) = held("");
    let summary = scene.checks(&head).remove(0).summary;
    assert_has(&summary, "- It adds `ci/script`.");
    let command = summary.lines().find(|line| line.starts_with("/mergegate approve")).unwrap();
    scene.repo.comment(number, "maintainer", &format!("I wrote that script.\n{command}"));
    assert_has(&scene.concludes(&head, 2, "success").summary, "approved by maintainer");
    scene.repo.merge(number).unwrap();

    let reply = scene
        .gate
        .request(Method::GET, "/api/decisions?repository=acme/widget")
        .bearer_auth(ADMIN_TOKEN)
        .send();
    let decision = reply.unwrap().json::<Value>().unwrap()["decisions"][0].take();
    for (key, value) in [
        ("kind", "approval"),
        ("who", "maintainer"),
        ("why", "I wrote that script."),
        ("via", "comment"),
        ("head", &head),
    ] {
        assert_eq!(decision[key], value);
    }
    let run = wait_for("the second record", || Some(scene.gate.runs(&head)).filter(|runs| runs.len() == 2))
        .remove(0);
    assert_eq!(run["results"][0]["reused"], true, "an approval runs nothing again");
}

#[test]
fn a_refused_command_is_answered_once_with_the_reason() {
    let (mut scene, number, head) = held("approvers = ['lead']");
    for (index, (who, command, reason)) in [
        ("maintainer", format!("approve {head}"), "`maintainer` is not an approver"),
        ("lead", format!("approve {}", &head[..10]), "full id"),
        ("lead", format!("approve {}", "0".repeat(40)), "not the head"),
        ("lead", "merge @everyone".to_owned(), "the commands are"),
        ("lead", format!("waive unit {head} because"), "not in the policy's `waivers`"),
    ]
    .into_iter()
    .enumerate()
    {
        scene.repo.comment(number, who, &format!("/mergegate {command}"));
        assert_has(&wait_for("an answer", || answers(&scene, number).into_iter().nth(index)), reason);
    }
    scene.gate.restart(&scene.github);
    scene.settle();
    assert_eq!((answers(&scene, number).len(), scene.checks(&head).len()), (5, 1));
    scene.repo.review(number, "LEAD", "approved", &head);
    scene.concludes(&head, 2, "success");
}

#[test]
fn a_writers_review_approves_nothing() {
    let (scene, number, head) = held("");
    scene.repo.set_role("writer", "write");
    scene.repo.review(number, "writer", "approved", &head);
    scene.repo.review(number, "maintainer", "commented", &head);
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 1);
}

#[test]
fn an_approval_can_be_taken_back() {
    let (scene, number, head) = held("");
    let ways: [&dyn Fn(u64); 2] = [&|review| scene.repo.dismiss_review(number, review), &|_| {
        scene.repo.review(number, "maintainer", "changes_requested", &head);
    }];
    for (index, take_back) in ways.iter().enumerate() {
        let review = scene.repo.review(number, "maintainer", "approved", &head);
        scene.concludes(&head, 2 * index + 2, "success");
        take_back(review);
        scene.concludes(&head, 2 * index + 3, "action_required");
    }
    let comment = scene.repo.comment(number, "maintainer", &format!("/mergegate approve {head}"));
    scene.concludes(&head, 6, "success");
    scene.repo.edit_comment(comment, &format!("/mergegate approve {head} (edited)"));
    scene.concludes(&head, 7, "action_required");
}

#[test]
fn an_approval_follows_identical_items_on_its_own_pull_request() {
    let (scene, number, head) = held("");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    scene.land(&[("other", "")]);
    scene.concludes(&scene.push("change", &[SCRIPT, BETTER]), 1, "success");
    scene.concludes(&scene.push("change", &[SCRIPT, BROKEN]), 1, UNIT_FAILS);
    scene.concludes(&scene.push("change", &[("ci/script", "two")]), 1, "action_required");
    scene.concludes(&scene.push("change", &[SCRIPT, ("ci/more", "")]), 1, "action_required");
    scene.concludes(&scene.open(NewPull::new("copy"), &[SCRIPT]).1, 1, "action_required");
}

#[test]
fn an_approval_accepts_nothing_that_a_later_policy_holds() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[SCRIPT]);
    scene.concludes(&head, 1, "success");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.settle();
    scene.land(&[(POLICY_FILE, &format!("version = 1\nprotected = ['ci/']\n{POLICY}"))]);
    scene.concludes(&head, 2, "action_required");
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 2);
}

#[test]
fn an_approval_before_the_verdict_counts() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    scene.github.hold_webhooks();
    let (number, head) = scene.open(NewPull::new("change"), &[SCRIPT]);
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.github.release_webhooks();
    scene.concludes(&head, 2, "success");
}

#[test]
fn an_approved_policy_judges_its_change_but_cannot_name_its_own_approvers() {
    let scene = Scene::new(&oracle("false", ""), &[FINE]);
    let policy = format!("version = 1\napprovers = ['friend']\n{POLICY}");
    let (number, head) = scene.open(NewPull::new("change"), &[(POLICY_FILE, &policy)]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.repo.review(number, "friend", "approved", &head);
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 1);
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    scene.concludes(&scene.push("change", &[(POLICY_FILE, &policy), BROKEN]), 1, UNIT_FAILS);
}

#[test]
fn no_approval_lets_a_broken_policy_in() {
    let scene = Scene::new(POLICY, &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[(POLICY_FILE, "version = 1")]);
    scene.concludes(&head, 1, "fail: policy: this change would leave the repository");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.settle();
    assert_eq!(scene.checks(&head).pop().unwrap().conclusion.unwrap(), "failure");
}

#[test]
fn an_admin_approves_the_first_policy() {
    let project = Project::empty();
    project.commit("Start", &[FINE]);
    let scene = Scene::of(project, &[]);
    scene.repo.set_role("owner", "admin");
    let (_, other) = scene.open(NewPull::new("other"), &[BETTER]);
    assert_has(&scene.concludes(&other, 1, "action_required").summary, "mergegate init");
    let (number, head) = scene.open(NewPull::new("gate"), &[(POLICY_FILE, &format!("version = 1{POLICY}"))]);
    scene.concludes(&head, 1, "action_required");
    scene.repo.comment(number, "maintainer", &format!("/mergegate approve {head}"));
    wait_for("a refusal", || answers(&scene, number).pop());
    scene.repo.review(number, "owner", "approved", &head);
    scene.concludes(&head, 2, "success");
    scene.repo.merge(number).unwrap();
    scene.concludes(&other, 2, "success");
}

#[test]
fn a_lone_maintainer_approves_with_the_admin_token() {
    let (mut scene, _, head) = held("");
    scene.admin(&["approve", &head[..10], "--why", "Mine"]).exits(2).says("full commit id");
    scene.admin(&["approve", &"0".repeat(40), "--why", "Mine"]).exits(2).says("no verdict");
    scene.admin(&["approve", &head, "--why", "Mine", "--admin-token", "wrong"]).exits(2).says("admin token");
    scene.admin(&["approve", &head, "--why", "Mine"]).exits(0).says("adds `ci/script`");
    scene.concludes(&head, 2, "success");
    scene.gate.restart(&scene.github);
    scene.concludes(&scene.push("change", &[SCRIPT, BETTER]), 1, "success");
}

#[test]
fn an_approved_fork_gets_its_own_setup_for_that_change_alone() {
    let scene = Scene::new(
        &oracle("grep new installed", "[setup]\nrun = 'cp lock installed'\ninputs = ['lock']"),
        &[("lock", "old")],
    );
    let (number, head) = scene.open(NewPull::new("change").fork(), &[("lock", "new")]);
    scene.concludes(&head, 1, "action_required");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    scene.concludes(&scene.push("change", &[("lock", "new"), BETTER]), 1, "action_required");
}

#[test]
fn an_approvers_new_tasks_need_nobody() {
    let scene = Scene::new(POLICY, &[FINE, (".mergegate/tasks/old.toml", "title = 'Old'")]);
    for (index, (author, files, conclusion)) in [
        ("maintainer", &[TASK, (".mergegate/tasks/check.sh", "")][..], "success"),
        ("contributor", &[TASK], "action_required"),
        ("maintainer", &[TASK, BETTER], "action_required"),
        ("maintainer", &[(".mergegate/tasks/old.toml", "title = 'Easier'")], "action_required"),
    ]
    .into_iter()
    .enumerate()
    {
        let (_, head) = scene.open(NewPull::new(&format!("change-{index}")).author(author), files);
        scene.concludes(&head, 1, conclusion);
    }
}

#[test]
fn dismissing_a_request_for_changes_revives_no_approval() {
    let (scene, number, head) = held("");
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.concludes(&head, 2, "success");
    let objection = scene.repo.review(number, "maintainer", "changes_requested", &head);
    scene.concludes(&head, 3, "action_required");
    scene.repo.dismiss_review(number, objection);
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 3);
}

#[test]
fn an_early_approval_does_not_follow_a_retarget() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    scene.admin(&["stop", "--why", "So that no verdict comes yet"]).exits(0);
    scene.push("side", &[SCRIPT]);
    let head = scene.project.commit("Harmless", &[BETTER]);
    scene.repo.push(&scene.project.root(), &head, "change");
    let number = scene.repo.open_pull(NewPull::new("change").base("side"));
    scene.repo.review(number, "maintainer", "approved", &head);
    scene.settle();
    scene.repo.retarget_pull(number, "main");
    scene.concludes(&head, 1, "action_required");
    scene.admin(&["resume", "--why", "Go on"]).exits(0);
    scene.concludes(&head, 2, "action_required");
    scene.settle();
    assert_eq!(scene.checks(&head).len(), 2);
}
