//! A task's life, and the `task` commands.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{FALSE_CLAIM, Project, Scene, assert_has, wait_for};
use serde_json::Value;

use crate::e2e::{BETTER, FINE, POLICY, TASK};

const DONE: (&str, &str) = ("feature", "");

fn with_task(keys: &str) -> Project {
    Project::new(POLICY, &[FINE, (TASK.0, &format!("{}{keys}\n", TASK.1))])
}

fn on_the_gate(scene: &Scene) -> Value {
    scene.admin(&["task", "show", "feature", "--gate", "--json"]).exits(0).json()
}

#[test]
fn a_task_goes_from_requested_to_verified_on_one_commit() {
    let scene = Scene::of(with_task(""), &[]);
    assert_eq!(on_the_gate(&scene)["state"], "requested");
    let (number, head) = scene.open(NewPull::new("change").body("Task: feature").draft(), &[BETTER]);
    scene.concludes(&head, 1, FALSE_CLAIM);
    assert_eq!(on_the_gate(&scene)["state"], "accepted");
    scene.repo.mark_ready(number);
    scene.concludes(&head, 2, FALSE_CLAIM);
    assert_eq!(
        (&on_the_gate(&scene)["state"], &on_the_gate(&scene)["verified_at"]),
        (&"claimed".into(), &Value::Null)
    );

    let done = scene.push("change", &[DONE]);
    scene.concludes(&done, 1, "success");
    assert_eq!(on_the_gate(&scene)["verified_commit"], done);
    scene.concludes(&scene.push("change", &[("undone", "")]), 1, FALSE_CLAIM);
    assert_eq!(on_the_gate(&scene)["state"], "claimed");
    scene.repo.close_pull(number);
    wait_for("the claim to end", || (on_the_gate(&scene)["state"] == "requested").then_some(()));

    let (number, done) = scene.open(NewPull::new("again").body("Closes #12"), &[DONE]);
    scene.concludes(&done, 1, "success");
    scene.repo.merge(number).unwrap();
    scene.project.git(&["fetch", "--update-head-ok", scene.repo.git_dir().to_str().unwrap(), "main:main"]);
    scene.settle();
    assert!(on_the_gate(&scene)["verified_at"].is_string());
    scene.admin(&["task", "list", "--gate"]).exits(0).says("feature  verified  Add the feature");
}

#[test]
fn withdrawing_a_failed_claim_is_held_but_a_draft_or_a_typo_is_not() {
    let scene = Scene::of(with_task(""), &[]);
    for (pull, before, after) in [
        (NewPull::new("ready").body("Task: feature"), FALSE_CLAIM, "action_required"),
        (NewPull::new("draft").body("Task: feature").draft(), FALSE_CLAIM, "success"),
        (NewPull::new("typo").body("Task: faeture"), "fail: faeture: unverified", "success"),
    ] {
        let (number, head) = scene.open(pull, &[BETTER]);
        scene.concludes(&head, 1, before);
        scene.repo.edit_pull_body(number, "Just a tidy-up.");
        scene.concludes(&head, 2, after);
    }
}

#[test]
fn another_bots_edit_claims_and_withdraws_nothing() {
    let scene = Scene::of(with_task(""), &[]);
    let (plain, passing) = scene.open(NewPull::new("plain").author("agent[bot]"), &[BETTER]);
    let (claiming, failing) = scene.open(NewPull::new("claiming").body("Task: feature"), &[BETTER]);
    scene.concludes(&passing, 1, "success");
    scene.concludes(&failing, 1, FALSE_CLAIM);
    scene.settle();
    for body in ["Summary. Fixes #12", "Summary again.\nTask: feature", "", "Task: feature"] {
        scene.repo.edit_pull_body_as(plain, "summarizer[bot]", body);
        scene.settle();
    }
    // This time the gate reads the new body before the webhook that explains it.
    let reads = || scene.github.requests().iter().filter(|request| request.path.ends_with("/pulls")).count();
    // Before the edit: a pass that is under way may see it, and then reads no more until the webhook comes.
    let before = reads();
    scene.github.hold_webhooks();
    scene.repo.edit_pull_body_as(claiming, "summarizer[bot]", "Summary.");
    let late = scene.github.take_held_webhooks();
    scene.github.release_webhooks();
    scene.repo.edit_pull_title(plain, "Wakes the gate");
    wait_for("the gate to read", || (reads() > before).then_some(()));
    for delivery in &late {
        scene.github.deliver(delivery);
    }
    scene.settle();
    assert_eq!((scene.checks(&passing).len(), scene.checks(&failing).len()), (1, 1));
    scene.repo.edit_pull_body(plain, "Mine now.\nTask: feature");
    scene.concludes(&passing, 2, FALSE_CLAIM);
}

#[test]
fn used_up_attempts_hold_the_task_for_a_person() {
    let scene = Scene::of(with_task("attempts = 2"), &[]);
    let (_, first) = scene.open(NewPull::new("change").body("Task: feature"), &[("try", "1")]);
    scene.concludes(&first, 1, FALSE_CLAIM);
    scene.repo.rerequest_check_suite(&first);
    scene.concludes(&first, 2, FALSE_CLAIM);
    let second = scene.push("change", &[("try", "2")]);
    scene.concludes(&second, 1, FALSE_CLAIM);

    let (number, third) = scene.open(NewPull::new("fresh-start").body("Task: feature"), &[DONE]);
    assert_has(&scene.concludes(&third, 1, "action_required").summary, "after 2 failed attempts");
    scene.admin(&["task", "list", "--gate"]).says("claimed, held");
    scene.repo.review(number, "maintainer", "approved", &third);
    assert_has(&scene.concludes(&third, 2, "success").summary, "verified_outcome");
    assert_eq!(scene.checks(&second).len(), 1);
}

#[test]
fn a_missed_due_date_is_chased_once() {
    let mut scene = Scene::of(Project::new(POLICY, &[FINE]), &[("MERGEGATE_SWEEP_INTERVAL", "200ms")]);
    let (late, early) = (scene.repo.open_issue("Late"), scene.repo.open_issue("Early"));
    let task = |issue, due| format!("title = 't'\nverification_cmd = 'false'\nissue = {issue}\ndue = {due}");
    scene.github.inject(mergegate_tests::emulator::Fault::act_then_fail("POST", "/comments", 502));
    scene.land(&[
        (".mergegate/tasks/late.toml", &task(late, "2020-01-01")),
        (".mergegate/tasks/early.toml", &task(early, "2999-01-01")),
    ]);
    assert_has(
        &wait_for("the chase", || scene.repo.comments(late).pop()).body,
        "`late` was due on 2020-01-01",
    );
    scene.gate.restart(&scene.github);
    let sweeps =
        || scene.github.requests().iter().filter(|request| request.path == "/app/installations").count();
    let before = sweeps();
    wait_for("more sweeps", || (sweeps() > before + 5).then_some(()));
    assert_eq!((scene.repo.comments(late).len(), scene.repo.comments(early).len()), (1, 0));
}

#[test]
fn a_task_is_written_proven_listed_and_verified_locally() {
    let project = Project::new(POLICY, &[FINE]);
    let solution = project.commit("The work\n\nTask: feature", &[DONE]);
    project.git(&["checkout", "main"]);
    let new = |id: &str, command: &str| {
        project.run(&["task", "new", id, "--title", "Add \"it\"", "--cmd", command, "--due", "2999-01-01"])
    };
    new("feature", "cat feature").exits(0);
    new("feature", "true").exits(2).says("exists");
    new("../../escape", "true").exits(2).says("expected an id");
    new("vacuous", "true").exits(0);
    new("impossible", "false").exits(0);

    let prove = |id: &str| project.run(&["task", "prove", id, "--solution", &solution, "-k", "2"]);
    prove("feature").exits(0).says("2 times out of 2");
    prove("vacuous").exits(1).says("passes on the base too");
    prove("impossible").exits(1).says("its command fails");
    prove("unknown").exits(2);

    project.run(&["task", "list"]).exits(0).says("No task has landed");
    project.commit("Add tasks", &[]);
    let state = || project.run(&["task", "show", "feature", "--json"]).exits(0).json()["state"].take();
    assert_eq!(state(), "requested");
    project.git(&["checkout", "change"]);
    assert_eq!(state(), "claimed");
    project.check(&[]).is("pass");
    project.run(&["task", "list"]).says("feature     verified   Add \"it\"");
    project.commit("More", &[BETTER]);
    assert_eq!(state(), "claimed");
    project.run(&["task", "show", "featrue"]).exits(2).says("did you mean `feature`?");
}

#[test]
fn a_command_that_finds_no_test_on_the_base_proves_nothing() {
    let task = "title = 't'\nverification_cmd = 'cp xml report.xml'\nreport = 'report.xml'";
    let project = Project::new(POLICY, &[FINE, (".mergegate/tasks/t.toml", task), ("xml", "<testsuite/>")]);
    project.commit("Task: t", &[("xml", "<testsuite><testcase name='a'/></testsuite>")]);
    project.check(&[]).is("fail").says("finds no test");
}

#[test]
fn a_task_with_no_command_neither_widens_nor_sets_a_scope() {
    let project = with_task("scope = ['feature']");
    project.land(&[
        (".mergegate/tasks/any.toml", "title = 't'\nscope = ['*']"),
        (".mergegate/tasks/few.toml", "title = 't'\nscope = ['a']"),
    ]);
    project.commit("Work", &[DONE, BETTER]);
    project.check(&["--task", "feature", "--task", "any"]).is("hold").says("policy_breach");
    project.check(&["--task", "few"]).is("pass");
}

#[test]
fn a_task_that_mends_setup_goes_to_a_person() {
    let project =
        Project::new(&format!("{POLICY}[setup]\nrun = 'cat feature'\ninputs = ['feature']"), &[FINE, TASK]);
    project.commit("Task: feature", &[DONE]);
    project.check(&[]).is("hold").says("`setup` fails on the base");
    assert_eq!(project.check(&["--as-approved"]).is("pass").task_outcome(), "unverified");
}
