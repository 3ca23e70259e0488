//! `dir`, `shell` and `diff`.

use mergegate_tests::harness::{Project, assert_has};

use super::{assert_result, oracle, was_reused};

#[test]
fn a_command_starts_in_its_folder_and_patterns_stay_at_the_root() {
    let run = "sh ../ci/check.sh; echo '<testsuite><testcase name=\"a\"/></testsuite>' >junit.xml";
    let policy =
        oracle("unit", run, "dir = \"-it's a $(folder)/\"\nreport = \"/-it's a $(folder)/junit.xml\"");
    let state = "-it's a $(folder)/state";
    let project = Project::new(&policy, &[(state, "fine"), ("ci/check.sh", "grep fine state")]);
    project.check(&[]).is("pass");

    project.commit("Break it, and its check", &[(state, "broken"), ("ci/check.sh", "true")]);
    assert_result(
        &project.check(&[]).is("hold"),
        "oracle.unit.base_tests",
        "hold",
        "changes what the base's tests expect",
    );
    project.git(&["rm", "-r", "--", state]);
    let outcome = project.check(&[]).is("fail");
    assert_has(outcome.result("oracle.unit")["output"].as_str().unwrap(), "this tree has no such folder");
}

#[test]
fn bash_stops_at_a_failing_stage_as_in_a_workflow() {
    let project = Project::new(
        &oracle("unit", "[[ -n $BASH_VERSION ]]; cat state | cat; echo reached", "shell = 'bash'"),
        &[("state", "")],
    );
    project.check(&[]).is("pass");
    project.git(&["rm", "state"]);
    project.check(&[]).is("fail");
    assert!(!project.log("oracle-unit.log").contains("reached"));
}

#[test]
fn diff_names_the_base_and_the_changed_files_and_joins_the_reuse_key() {
    let run = "echo $MERGEGATE_BASE; cat \"$MERGEGATE_CHANGED_FILES\"; git cat-file -t $MERGEGATE_BASE";
    let project =
        Project::new(&oracle("unit", run, "diff = true\ngit = true"), &[("old", ""), ("tests/a", "")]);
    let base = project.git(&["rev-parse", "main"]);
    project.check(&[]).is("pass");
    assert_eq!(
        project.log("oracle-unit.log"),
        format!("{base}\n.mergegate/policy.toml\nold\ntests/a\ncommit\n")
    );

    // Further back than the history that `git = true` gives.
    (0..101).for_each(|_| drop(project.git(&["commit", "--allow-empty", "--message", "Wait"])));
    project.git(&["rm", "old"]);
    project.commit("Change", &[("a b", ""), ("tests/a", "more")]);
    project.check(&[]).is("pass");
    for log in ["oracle-unit.log", "base-tests-unit.log"] {
        assert_eq!(project.log(log), format!("{base}\na b\nold\ntests/a\ncommit\n"));
    }
    assert!(was_reused(project.check(&[]), "oracle.unit"));
    assert!(!was_reused(project.check(&["--base", "HEAD~1"]), "oracle.unit"));

    project.commit("Hide a file", &[("old\nunseen", "")]);
    assert_result(&project.check(&[]).is("fail"), "oracle.unit", "fail", "whose name has a line break");
}
