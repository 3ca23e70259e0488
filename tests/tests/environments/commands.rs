//! `dir`, `shell` and `diff`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use mergegate_tests::harness::Project;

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
    assert_result(&project.check(&[]).is("fail"), "oracle.unit", "fail", "the tree has no such folder");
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

#[test]
fn a_folder_that_the_base_lacks_proves_no_task() {
    let task = "title = 'New'\ndir = 'new'\nverification_cmd = 'true'";
    let project = Project::new(&oracle("unit", "true", ""), &[(".mergegate/tasks/new.toml", task)]);
    project.commit("Add it\n\nTask: new", &[("new/.keep", "")]);
    assert_result(
        &project.check(&[]).is("hold"),
        "task.new",
        "hold",
        "cannot start on the base: its `dir` is `new`",
    );
}

#[test]
fn words_that_only_bash_knows_hide_no_script() {
    for run in [
        "sh SCRIPT |& tee log",
        "if true; then ./SCRIPT > >(tee log); fi",
        "all=(a b); bash \"SCRIPT\"; true",
    ] {
        let task = format!(
            "title = 'T'\nshell = 'bash'\nverification_cmd = '''{}'''",
            run.replace("SCRIPT", "own.sh")
        );
        let files = [
            ("check.sh", "#!/bin/sh\ngrep fine state"),
            ("state", "fine"),
            (".mergegate/tasks/t.toml", &task),
        ];
        let project =
            Project::new(&oracle("unit", &run.replace("SCRIPT", "check.sh"), "shell = 'bash'"), &files);
        project.commit(
            "Fake it\n\nTask: t",
            &[("check.sh", "#!/bin/sh"), ("state", "broken"), ("own.sh", "#!/bin/sh")],
        );
        let outcome = project.check(&[]).is("hold");
        assert_result(&outcome, "oracle.unit.base_tests", "hold", "changes what the base's tests expect");
        assert_result(&outcome, "task.t", "hold", "it runs `own.sh`, which this change itself brings");
    }
}

#[test]
fn diff_lists_a_name_that_is_not_utf8_and_a_changes_list_fills_no_cache() {
    let run = "mkdir -p kept; cat kept/* || true; cp $MERGEGATE_CHANGED_FILES kept/list
! xargs grep -s banned <$MERGEGATE_CHANGED_FILES | grep -a banned || exit 1; echo '<testsuite><testcase name=\"a\"/></testsuite>' >junit.xml";
    let project =
        Project::new(&oracle("unit", run, "diff = true\ncache = ['kept']\nreport = 'junit.xml'"), &[]);
    project.commit("First", &[("first.md", "")]);
    project.check(&[]).is("pass");
    project.reset();
    std::fs::write(project.root().join(OsStr::from_bytes(b"x\xff.md")), "banned").unwrap();
    project.check(&[]).is("fail");
    assert!(!project.log("oracle-unit.log").contains("first.md"));
}
