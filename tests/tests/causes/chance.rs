//! Flaky tests. Only without the sandbox can a test's luck be scripted from outside.

use mergegate_tests::harness::{Outcome, Project, assert_has};
use serde_json::json;

use super::runners::{JUNIT, PYTEST, project};

/// Takes the next letter of the file that is named for the tree, and fails on `F`. Past its end it passes.
const COIN: &str = "import fcntl, os
def toss():
    name = open('side').read() + ('+new' if os.path.exists('test_new.py') else '')
    with open(os.path.join(os.environ['LUCK'], name), 'a+') as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        luck = file.read()
        file.truncate(0)
        file.write(luck[1:])
    return not luck.startswith('F')
";
const OLD: &str = "import coin\ndef test_coin():\n    assert coin.toss()\n";
const NEW: (&str, &str) = ("test_new.py", "def test_new():\n    pass\n");
const HEAD: (&str, &str) = ("side", "head");

fn lucky(keys: &str) -> Project {
    // A run with a planted fault would toss the coin too.
    let project = project(
        "weakened_tests = 'off'",
        PYTEST,
        &format!("{JUNIT}\n{keys}"),
        &[("coin.py", COIN), ("side", "base"), ("test_old.py", OLD)],
    );
    let policy = project.read(".mergegate/policy.toml") + &format!("env.LUCK = {:?}\n", project.beside(""));
    project.land(&[(".mergegate/policy.toml", &policy)]);
    project.reset();
    project
}

/// The base's own run takes the first letter, and each run of its file the next.
fn check(project: &Project, luck: &[(&str, &str)]) -> Outcome {
    luck.iter().for_each(|(tree, letters)| project.write(&[(&format!("../{tree}"), letters)]));
    project.check(&["--no-sandbox"])
}

#[test]
fn a_test_that_is_flaky_on_the_base_is_tried_again_and_remembered_by_name() {
    let project = lucky("");
    project.commit("Work", &[HEAD]);
    let result = check(&project, &[("head", "FFP"), ("base", "PPFPP")]).is("pass").result("oracle.unit");
    assert_eq!((&result["flaky"], &result["flaky_tests"]), (&json!(true), &json!(["test_old::test_coin"])));

    // The base passes every time now, on another commit.
    project.land(&[("notes", "")]);
    project.reset();
    project.commit("More work", &[HEAD]);
    check(&project, &[("head", "FP")]).is("pass").says("known to be flaky");
    check(&project, &[("head", "FFF")]).is("fail").says("1 test failed");
    let brief = project.run(&["brief", "--json"]).exits(0).json();
    assert_has(&brief["lines"].to_string(), "`test_old::test_coin` both passed and failed");
}

#[test]
fn the_tip_learns_of_a_test_that_flips() {
    let project = lucky("");
    let result = check(&project, &[("base", "FPFPPP")]).is("pass").result("oracle.unit");
    assert_eq!(result["flaky_tests"], json!(["test_old::test_coin"]));
}

#[test]
fn a_change_cannot_make_a_test_known_to_be_flaky() {
    let project = lucky("");
    project.commit("Race", &[HEAD]);
    for (luck, verdict) in [("F", "fail"), ("P", "pass"), ("F", "fail")] {
        assert!(
            check(&project, &[("head", luck)]).is(verdict).result("oracle.unit")["flaky_tests"].is_null()
        );
    }
}

#[test]
fn an_edited_test_gets_no_retry_and_none_does_where_the_policy_says_so() {
    let project = lucky("");
    check(&project, &[("base", "FPFPPP")]).is("pass");
    project.commit("Edit", &[HEAD, ("test_old.py", &format!("{OLD}    assert True\n"))]);
    check(&project, &[("head", "FP")]).is("fail");

    let project = lucky("flaky_retries = 0");
    project.commit("Work", &[HEAD]);
    check(&project, &[("head", "FP"), ("base", "PPFPP")]).is("fail");
}

#[test]
fn one_unlucky_run_with_the_bases_tests_is_no_cause() {
    let project = lucky("");
    project.commit("Add a file", &[HEAD, NEW]);
    check(&project, &[("head", "FPP")]).is("pass").says("`test_old::test_coin` failed by chance");
    check(&project, &[("head", "FFF"), ("base", "PPFPP")]).is("pass").says("failed by chance");
    // Being flaky, it still has to pass once.
    check(&project, &[("head", "FFFFF")]).is("hold");
}

#[test]
fn a_test_that_the_change_makes_flaky_is_held() {
    let project = lucky("");
    project.commit("Race", &[HEAD, NEW]);
    let result = check(&project, &[("head", "FPF")]).is("hold").result("oracle.unit.base_tests");
    assert_eq!(result["cause"], "made_flaky");
    let result = check(&project, &[("head", "FFF")]).is("hold").result("oracle.unit.base_tests");
    assert_eq!(result["cause"], "expectation_changed");
}

#[test]
fn a_new_test_runs_three_times() {
    let project = lucky("");
    project.git(&["mv", "test_old.py", "test_new.py"]);
    project.commit("Add", &[HEAD]);
    check(&project, &[("head+new", "PPPF")]).is("pass");
    assert_eq!(project.read("../head+new"), "F");
    let result = check(&project, &[("head+new", "PPF")]).is("fail").result("oracle.unit");
    assert_eq!(result["reason"], "1 new test passed, and failed when run again: `test_new::test_coin`");
}

#[test]
fn a_new_test_that_only_needs_another_file_is_not_flaky() {
    let files = [
        ("state.py", "seen = []\n"),
        ("test_a.py", "import state\ndef test_a():\n    state.seen.append(1)\n"),
    ];
    let project = project("", PYTEST, JUNIT, &files);
    project.commit("Add", &[("test_b.py", "import state\ndef test_b():\n    assert state.seen\n")]);
    project.check(&[]).is("pass");
    assert_has(&project.log("run-3-oracle-unit.log"), "2 passed");
}
