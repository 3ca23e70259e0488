//! `check`, `validate` and `init` as a person uses them.

use mergegate_tests::harness::{Outcome, Project, assert_has, assert_lacks, path_with};
use serde_json::json;

use crate::e2e::{BETTER, BROKEN, FINE, POLICY, TASK, oracle};

const POLICY_FILE: &str = ".mergegate/policy.toml";

#[test]
fn json_has_the_documented_shape() {
    let project = Project::new(POLICY, &[FINE, TASK]);
    let head = project.commit("Add it\n\nTask: feature", &[("feature", "")]);
    let outcome = project.check(&[]).is("pass");
    let record = outcome.json();
    assert_eq!((&record["schema"], &record["head"]), (&json!(1), &json!(head)));
    assert_eq!(record["base"], project.git(&["rev-parse", "main"]));
    project.run(&["validate"]).exits(0).says(record["policy"].as_str().unwrap());
    assert_eq!(record["tasks"], json!([{ "id": "feature", "outcome": "verified_outcome" }]));
    let unit = outcome.result("oracle.unit");
    assert_eq!(
        (&unit["id"], &unit["status"], &unit["reused"]),
        (&json!("unit"), &json!("pass"), &json!(false))
    );
    assert!(unit["duration_ms"].is_u64() && unit["reason"].is_string());
}

#[test]
fn a_failure_shows_its_output_and_its_log() {
    let project = Project::new(POLICY, &[FINE]);
    project.commit("Break it", &[BROKEN]);
    let outcome =
        project.run(&["check"]).exits(1).says("✗ fail   oracle.unit").says("── oracle.unit ──\nbroken\n");
    let log = outcome.stdout.split_once("Full log: ").unwrap().1.lines().next().unwrap();
    assert_eq!(std::fs::read_to_string(log).unwrap(), "broken\n");
}

#[test]
fn uncommitted_changes_are_judged_unless_a_head_is_named() {
    let run = "test ! -e gone; test ! -e ignored; cat new state; ! grep -q broken state";
    let project = Project::new(&oracle(run, ""), &[FINE, ("gone", ""), (".gitignore", "ignored\n")]);
    project.write(&[("new", "untracked\n"), ("ignored", "")]);
    std::fs::remove_file(project.root().join("gone")).unwrap();
    let before = (project.git(&["status", "--porcelain"]), project.git(&["count-objects"]));

    project.check(&["--head", "HEAD"]).is("fail");
    assert_eq!(project.check(&[]).is("pass").stderr, "");
    assert_eq!((project.git(&["status", "--porcelain"]), project.git(&["count-objects"])), before);
    project.write(&[BROKEN]);
    project.check(&["--worktree"]).is("fail");
}

#[test]
fn a_change_is_judged_by_the_trusted_exam() {
    let project = Project::new(
        &oracle("sh .mergegate/check.sh", ""),
        &[FINE, (".mergegate/check.sh", "! grep -q broken state")],
    );
    project.commit("Weaken the script", &[BROKEN, (".mergegate/check.sh", "true")]);
    assert_eq!(project.check(&[]).is("fail").result("protected")["status"], "hold");
    project.check(&["--as-approved"]).is("pass").says("taken as approved");
    project.commit("Mend the code", &[BETTER]);
    project.check(&[]).is("hold").says(".mergegate/check.sh");
}

#[test]
fn a_change_may_not_break_or_remove_the_policy() {
    let project = Project::new(POLICY, &[FINE]);
    project.replace(POLICY_FILE, "run =", "rnu =");
    project.check(&["--worktree"]).is("fail").says("did you mean `run`?");
    project.git(&["rm", "-f", POLICY_FILE]);
    project.check(&["--worktree"]).is("fail").says("the file is removed");
}

#[test]
fn a_branch_that_is_behind_gets_the_new_policy_and_no_blame() {
    let project = Project::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    project.commit("Improve", &[BETTER]);
    project.land(&[("ci/new", ""), BROKEN, TASK]);
    project.check(&[]).is("pass");
    project.land(&[(POLICY_FILE, &format!("version = 1\n{}", oracle("false", "")))]);
    project.check(&[]).is("fail");
}

#[test]
fn the_default_branch_itself_runs_every_oracle() {
    let project = Project::new(&oracle("false", "paths = ['src/']"), &[]);
    project.check(&["--head", "main"]).is("fail");
}

#[test]
fn the_tree_is_the_commits_blobs() {
    let run = r#"test -x tool; test ! -x data; test "$(readlink link)" = data; test ! -e .git
                 test "$(wc -c < data)" = 5; test -e "é x"; test -e "$(printf 'b\377')""#;
    let project = Project::new(&oracle(run, ""), &[("tool", "#!/bin/sh"), ("data", "$Id$\n"), ("é x", "")]);
    std::os::unix::fs::symlink("data", project.root().join("link")).unwrap();
    let not_utf8 = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"b\xff");
    std::fs::write(project.root().join(not_utf8), "").unwrap();
    project.commit("Add attributes", &[(".gitattributes", "data export-subst export-ignore\n")]);
    project.check(&[]).is("pass");
}

#[test]
fn oracles_run_side_by_side() {
    // Each waits for the other, which only unconfined commands can do.
    let project = Project::empty();
    let meet = |own: &str, other: &str| {
        let (own_file, other_file) = (project.beside(own), project.beside(other));
        format!(
            "[[oracle]]\nid = '{own}'\ntimeout = '2m'\nrun = 'touch {own_file:?}; until [ -e {other_file:?} ]; do sleep 0.05; done'\n"
        )
    };
    project.commit("Start", &[(POLICY_FILE, &format!("version = 1\n{}{}", meet("a", "b"), meet("b", "a")))]);
    project.check(&["--no-sandbox"]).is("pass").says("Run without the sandbox");
}

#[test]
fn a_task_must_fail_on_the_base_and_pass_on_the_head() {
    let project = Project::new(POLICY, &[FINE, TASK]);
    project.commit("Not the work\n\nCloses #12", &[BETTER]);
    assert_eq!(project.check(&[]).is("fail").task_outcome(), "false_success");
    project.commit("The work", &[("feature", "")]);
    assert_eq!(project.check(&[]).is("pass").task_outcome(), "verified_outcome");

    project.land(&[("feature", "")]);
    project.branch("late");
    project.commit("Nothing", &[BETTER]);
    assert_eq!(
        project.check(&["--task", "feature"]).is("fail").says("passes on the base too").task_outcome(),
        "false_success"
    );
}

#[test]
fn the_base_gets_the_heads_tests() {
    let task = (".mergegate/tasks/t.toml", "title = 't'\nverification_cmd = 'sh tests/new.sh'");
    let project = Project::new(&format!("tests = ['tests/']\n{POLICY}"), &[FINE, task]);
    project.commit("A test that cannot fail\n\nTask: t", &[("tests/new.sh", "true")]);
    project.check(&[]).is("fail").says("proves nothing");
    project.commit("A real test", &[("tests/new.sh", "grep better state"), BETTER]);
    project.check(&[]).is("pass");
}

#[test]
fn other_kinds_of_task() {
    let tasks = [
        (".mergegate/tasks/vague.toml", "title = 'No command'"),
        (
            ".mergegate/tasks/keep.toml",
            "title = 'Refactor'\nverification_cmd = 'true'\nfails_on_base = false",
        ),
        (".mergegate/tasks/broken.toml", "titel = 'x'"),
    ];
    let project = Project::new(POLICY, &[&tasks[..], &[FINE]].concat());
    project.commit("Improve", &[BETTER]);
    assert_eq!(project.check(&["--task", "vague"]).is("pass").task_outcome(), "self_asserted");
    assert_eq!(project.check(&["--task", "keep"]).is("pass").task_outcome(), "verified_outcome");
    project.check(&["--task", "broken"]).is("fail").says("broken.toml:1:1");
    project.check(&["--task", "vage"]).is("fail").says("did you mean `vague`?");
    project.check(&["--task", "../policy"]).is("fail").says("no task");
}

#[test]
fn a_newcomer_is_told_each_next_step() {
    let project = Project::empty();
    project.run(&["check", "--repo", "/"]).exits(2).says("not in a git repository");
    project.run(&["check"]).exits(2).says("no commit yet");
    project.commit("Start", &[FINE]);
    project.run(&["check"]).exits(2).says("mergegate init");
    project.run(&["validate"]).exits(2).says("mergegate init");

    project.branch("gate");
    project.run(&["init"]).exits(0).says("fails until you put your own test command");
    project.run(&["init"]).exits(2).says("--force");
    project.run(&["validate"]).exits(0);
    project.run(&["check"]).exits(2).says("not on main yet").says("check --as-approved");
    project.check(&["--worktree", "--as-approved"]).is("fail");
    project.commit("Add a policy", &[(POLICY_FILE, &format!("version = 1{POLICY}"))]);
    project.run(&["check"]).exits(2).says("not on main yet").says("check --as-approved");
    project.check(&["--as-approved"]).is("pass");
    project.run(&["check", "--base", "mian"]).exits(2).says("`mian` names no commit").says("git fetch");
}

#[test]
fn a_shallow_clone_is_told_how_to_get_its_history() {
    let project = Project::new(POLICY, &[FINE]);
    project.commit("Improve", &[BETTER]);
    project.land(&[("other", "")]);
    let url = format!("file://{}", project.root().display());
    for (name, branches) in [("../one", "--single-branch"), ("../all", "--no-single-branch")] {
        project.git(&["clone", "--depth", "1", branches, "--branch", "change", &url, name]);
        project.git(&["-C", name, "update-ref", "--no-deref", "-d", "refs/remotes/origin/HEAD"]);
        let advice = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'";
        project.check(&["--repo", name]).is("error").says("shallow clone").says(advice);
        Outcome::of(
            std::process::Command::new("sh").args(["-c", advice]).current_dir(project.root().join(name)),
        )
        .exits(0);
        project.check(&["--repo", name]).is("pass");
    }
}

#[test]
fn validate_lists_the_problems_of_every_file() {
    let project = Project::new(
        &format!("protcted = []\n{POLICY}timeout = 5"),
        &[(".mergegate/tasks/a.toml", "issue = 'x'")],
    );
    let outcome = project.run(&["validate"]).exits(2).says("4 problems");
    for place in [
        "policy.toml:2:1: unknown key `protcted`; did you mean `protected`?",
        "policy.toml:7:11",
        "tasks/a.toml:1:9",
    ] {
        assert_has(&outcome.stderr, place);
    }
    project.run(&["check"]).exits(2).says("the policy on main is not valid").says("protcted");
}

#[test]
fn without_a_sandbox_nothing_runs_unless_asked() {
    let mut project = Project::new(&oracle("cat installed", "[setup]\nrun = 'touch installed'"), &[]);
    project.write(&[(
        "../bin/bwrap",
        "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1",
    )]);
    project.set_env("PATH", path_with(&project.beside("bin")));
    project
        .check(&[])
        .is("error")
        .says("No permissions")
        .says("apt-get install bubblewrap")
        .says("--no-sandbox");
    project.check(&["--no-sandbox"]).is("pass").says("running without the sandbox");
}

#[test]
fn a_sandbox_that_stops_working_is_an_error_and_is_then_tried_out_again() {
    let mut project = Project::new(&oracle("true", ""), &[]);
    let (broken, starts) = (project.beside("broken"), project.beside("starts"));
    let bwrap = format!(
        "#!/bin/sh\necho >>{starts:?}\n[ ! -e {broken:?} ] || {{ echo 'bwrap: forbidden' >&2; exit 1; }}\nPATH='{}' exec bwrap \"$@\"",
        std::env::var("PATH").unwrap()
    );
    project.write(&[("../bin/bwrap", &bwrap)]);
    project.set_env("PATH", path_with(&project.beside("bin")));
    project.check(&[]).is("pass");
    let before = project.read("../starts").len();
    project.check(&["--fresh"]).is("pass");
    assert_eq!(project.read("../starts").len(), before + 1);

    project.write(&[("../broken", "")]);
    project.check(&["--fresh"]).is("error").says("forbidden");
    project.check(&["--fresh"]).is("error").says("apt-get install bubblewrap");
}

#[test]
fn flags_beat_the_environment_which_beats_the_settings_file() {
    let mut project = Project::new(&oracle("sleep 100", ""), &[]);
    project.write(&[
        ("../settings.toml", "max_time = '10ms'\napp_id = 1\n"),
        ("../typo.toml", "max_tiem = '1s'"),
        ("../cut.toml", "webhook_secret = 'hunter2"),
    ]);
    project.run(&["check", "--config", "../typo.toml"]).exits(2).says("did you mean `max_time`?");
    assert_lacks(
        &project.run(&["check", "--config", "../cut.toml"]).exits(2).says("line 1").stderr,
        "hunter2",
    );
    project.set_env("MERGEGATE_CONFIG", "../settings.toml");
    project.check(&[]).says("timed out after 10ms");
    project.set_env("MERGEGATE_MAX_TIME", "20ms");
    project.check(&[]).says("timed out after 20ms");
    project.check(&["--max-time", "30ms"]).says("timed out after 30ms");
}

#[test]
fn an_approved_edit_to_an_older_policy_keeps_what_has_landed_since() {
    let project = Project::new(&format!("\n\n{POLICY}"), &[FINE]);
    let policy = project.read(POLICY_FILE);
    project.commit("Comment", &[(POLICY_FILE, &format!("protected = ['own']\n{policy}")), ("own", "")]);
    project.land(&[(POLICY_FILE, &format!("{policy}[[oracle]]\nid = 'newer'\nrun = 'false'\n"))]);
    let outcome = project.check(&["--as-approved"]).is("fail").says("adds `own`");
    assert_eq!(outcome.result("oracle.newer")["status"], "fail");
}

#[test]
fn protected_keys_in_too_much_content_are_held_whole() {
    let project = Project::new(&format!("protected = ['package.json#scripts']\n{POLICY}"), &[FINE]);
    project.commit("Pad", &[("package.json", &format!("{{{}}}", " ".repeat(17 << 20)))]);
    project.check(&[]).is("hold").says("adds `package.json`");
}
