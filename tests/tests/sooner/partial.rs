use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_has, assert_lacks, wait_for};
use serde_json::{Value, json};

use super::{jobs, judge};
use crate::agents::mcp::talk;
use crate::causes::runners::{JUNIT, PYTEST, project};

const POLICY: &str = "[[oracle]]
id = 'build'
run = '! grep broken state'
[[oracle]]
id = 'unit'
run = 'true'
needs = ['build']
[[oracle]]
id = 'slow'
run = 'sleep $(cat wait)'";
const FILES: [(&str, &str); 3] = [
    ("state", ""),
    ("wait", "0"),
    (".mergegate/tasks/feature.toml", "title = 'Add'\nverification_cmd = 'cat feature'"),
];
const BROKEN: (&str, &str) = ("state", "broken");
const ENDLESS: (&str, &str) = ("wait", "500");

#[test]
fn only_runs_what_is_named_and_what_that_needs() {
    let project = Project::new(POLICY, &FILES);
    let outcome = judge(&project, &[ENDLESS], &["--only", "unit"]).is("pass");
    assert_eq!(outcome.json()["partial"], true);
    assert_eq!(jobs(&project), ["oracle-build", "oracle-unit"]);
    project.run(&["check", "--only", "unit"]).exits(0).says("This run is partial");
    project.check(&["--only", "uint"]).exits(2).says("the ids are: build, feature, slow, unit");
}

#[test]
fn a_partial_run_verifies_no_task_and_stands_for_no_whole_one() {
    let project = Project::new(POLICY, &FILES);
    project.commit("Task: feature", &[("feature", ""), BROKEN]);
    assert_eq!(project.check(&["--only", "feature"]).is("pass").task_outcome(), "unverified");
    assert_lacks(&project.run(&["task", "list"]).exits(0).stdout, "verified");
    let whole = project.check(&[]).is("fail");
    assert_eq!((&whole.json()["partial"], whole.task_outcome()), (&Value::Null, json!("verified_outcome")));
}

#[test]
fn fail_fast_stops_at_the_first_failure_and_is_whole_without_one() {
    let project = Project::new(POLICY, &FILES);
    let outcome = judge(&project, &[BROKEN, ENDLESS], &["--fail-fast"]).is("fail");
    assert_eq!(
        (&outcome.json()["partial"], &outcome.result("oracle.build")["cause"]),
        (&json!(true), &json!("exit_code"))
    );
    assert_eq!(outcome.json()["results"].as_array().unwrap().len(), 1);
    assert_eq!(
        judge(&project, &[("state", "fine")], &["--fail-fast"]).is("pass").json()["partial"],
        Value::Null
    );
}

#[test]
fn fail_fast_runs_the_touched_test_files_first() {
    let endless = "import time\ndef test_a(): time.sleep(500)\n";
    let project = project("", PYTEST, JUNIT, &[("test_a.py", endless)]);
    let outcome =
        judge(&project, &[("test_b.py", "def test_it(): assert 1 == 2\n")], &["--fail-fast"]).is("fail");
    assert_eq!(outcome.result("oracle.unit")["failures"][0]["id"], "test_b::test_it");
}

#[test]
fn the_first_failure_is_told_while_the_rest_still_runs() {
    let scene = Scene::new(POLICY, &FILES);
    let (_, head) = scene.open(NewPull::new("change"), &[BROKEN, ENDLESS]);
    let check =
        wait_for("the failure", || scene.checks(&head).pop().filter(|it| it.title.contains("has failed")));
    assert_eq!(check.status, "in_progress");
    assert_has(&check.summary, "`oracle.build`: exit code 1");

    let project = Project::new(POLICY, &FILES);
    let told = "oracle.build: exit code 1. The rest still runs.";
    assert_has(&judge(&project, &[BROKEN, ("wait", "3")], &[]).is("fail").stderr, told);
    let (_, replies) =
        talk(&project, &[json!(["write", { "wait": "3.1" }]), json!(["verify", {}, "progress"])]);
    assert_eq!(replies[0].0, format!("progress: {told}"));
}

#[test]
fn a_run_that_is_meant_to_fail_is_no_first_failure() {
    let project = project("", PYTEST, JUNIT, &[("lib.py", "N = 1\n"), ("test_a.py", "def test_a(): pass\n")]);
    let change = [("lib.py", "N = 2\n"), ("test_b.py", "import lib\ndef test_it(): assert lib.N == 2\n")];
    assert_lacks(&judge(&project, &change, &[]).is("pass").stderr, "The rest still runs");
    assert_eq!(project.check(&["--fail-fast", "--proof"]).is("pass").json()["partial"], Value::Null);
}
