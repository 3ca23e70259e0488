use mergegate_tests::harness::{Project, assert_lacks};

use super::{POLICY_FILE, repository};

const PACKAGE: (&str, &str) = ("package.json", r#"{ "scripts": { "test": "node --test" } }"#);
const PASSING: (&str, &str) = ("a.test.js", "require('node:test')('adds', () => {});\n");

#[test]
fn a_policy_that_passes_is_to_be_committed() {
    let project = repository(&[PACKAGE, PASSING]);
    project.git(&["checkout", "--detach"]);
    project.git(&["branch", "--delete", "main"]);
    project
        .run(&["init"])
        .exits(0)
        .says("1 test passed")
        .says("Next: it passes. Commit .mergegate/policy.toml");
    assert_eq!(project.git(&["status", "--short", "--untracked-files=all"]), format!("?? {POLICY_FILE}"));
}

#[test]
fn a_failing_test_is_named_and_is_no_failure_of_init() {
    let project = repository(&[PACKAGE, ("a.test.js", "require('node:test')('adds', () => { throw 1 });\n")]);
    project
        .run(&["init"])
        .exits(0)
        .says("1 test failed, as on the base: `adds`")
        .says("mergegate shell unit");
}

#[test]
fn a_failing_install_is_told_from_a_failing_test() {
    let project = repository(&[PACKAGE, PASSING, ("package-lock.json", "not a lock")]);
    project.run(&["init"]).exits(0).says("npm error").says("the tests did not get to run");
}

#[test]
fn nothing_runs_with_no_check_or_before_the_first_commit() {
    let skipped =
        repository(&[PACKAGE, PASSING]).run(&["init", "--no-check"]).exits(0).says("check --as-approved");
    assert_lacks(&skipped.stdout, "test passed");
    let project = Project::empty();
    project.write(&[PACKAGE, PASSING]);
    project.run(&["init"]).exits(0).says("make a first commit");
}
