//! A pass is reused for the very same inputs, and for nothing else.

use std::fs;
use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, assert_has, assert_lacks, mergegate, path_with};

use crate::e2e::{BETTER, BROKEN, FINE, oracle};

/// Prints something new each time that it really runs.
const RUN: &str = "cat /proc/sys/kernel/random/uuid; ! grep broken state";
const POLICY_FILE: &str = ".mergegate/policy.toml";

/// Whether the oracle really ran. The verdict must say the same.
#[track_caller]
fn ran_in(project: &Project, check: impl FnOnce() -> Outcome) -> bool {
    let before = project.data_dir().join("local-runs").exists().then(|| project.log("oracle-unit.log"));
    let result = check().is("pass").result("oracle.unit");
    let ran = before != Some(project.log("oracle-unit.log"));
    assert_eq!(result["reused"], !ran);
    ran
}

#[track_caller]
fn ran(project: &Project, arguments: &[&str]) -> bool {
    ran_in(project, || project.check(arguments))
}

fn passed_once(policy: &str) -> Project {
    let project = Project::new(policy, &[FINE]);
    project.commit("Change", &[BETTER]);
    assert_eq!([ran(&project, &[]), ran(&project, &[])], [true, false]);
    project
}

#[test]
fn a_reworded_commit_is_not_run_again_unless_the_oracle_can_see_commits() {
    for (more, runs) in [("", false), ("[setup]\nrun = 'touch dependency'", false), ("git = true", true)] {
        let project = passed_once(&oracle(RUN, more));
        project.git(&["commit", "--amend", "--message", "Reworded"]);
        assert_eq!(ran(&project, &[]), runs, "{more}");
    }
}

#[test]
fn any_change_to_the_tree_or_the_definition_forces_a_run() {
    let project = passed_once(&oracle(RUN, ""));
    project.run(&["check"]).exits(0).says("reused");
    assert!(ran(&project, &["--fresh"]));
    project.commit("Add a file", &[("other", "")]);
    assert!(ran(&project, &[]));
    project.git(&["update-index", "--chmod=+x", "other"]);
    project.git(&["commit", "--message", "Change a mode"]);
    project.git(&["reset", "--hard"]);
    assert!(ran(&project, &[]));
    project.land(&[(".mergegate/script", "")]);
    assert!(ran(&project, &[]));
    for more in ["env = { A = '1' }", "timeout = '1m'", "repeat = 2"] {
        project.land(&[(POLICY_FILE, &format!("version = 1\n{}", oracle(RUN, more)))]);
        assert!(ran(&project, &[]), "{more}");
    }
}

#[test]
fn a_layer_that_was_built_again_forces_a_run() {
    let project = passed_once(&oracle(RUN, "[setup]\nrun = 'touch dependency'\ninputs = ['lock']"));
    fs::remove_dir_all(project.data_dir().join("layers")).unwrap();
    assert!(ran(&project, &[]));
}

#[test]
fn another_toolchain_gate_or_repository_forces_a_run() {
    let mut project = passed_once(&oracle(RUN, ""));
    project.write(&[("../tools/linter", "#!/bin/sh\n")]);
    project.set_env("PATH", path_with(&project.beside("tools")));
    assert_eq!([ran(&project, &[]), ran(&project, &[])], [true, false]);
    project.write(&[("../tools/linter", "#!/bin/sh\n# upgraded in place\n")]);
    assert!(ran(&project, &[]));

    // By `cp`: a file that this process has open for writing could not be run.
    Outcome::of(Command::new("cp").arg(mergegate().get_program()).arg(project.beside("other-build")))
        .exits(0);
    let like = project.command(&["check", "--json"]);
    let mut other_build = Command::new(project.beside("other-build"));
    other_build
        .args(like.get_args())
        .current_dir(project.root())
        .envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert!(ran_in(&project, || Outcome::of(&mut other_build)));

    assert!(!project.check(&[]).stdout.contains("\"reused\":false"));
    project.git(&["clone", ".", "../clone"]);
    let base = project.git(&["rev-parse", "main"]);
    assert!(ran(&project, &["--repo", "../clone", "--base", &base]));
}

#[test]
fn a_run_without_the_sandbox_neither_gives_nor_takes_a_pass() {
    let project = Project::new(&oracle(RUN, ""), &[FINE]);
    let runs = [&["--no-sandbox"][..], &["--no-sandbox"], &[], &["--no-sandbox"]]
        .map(|arguments| ran(&project, arguments));
    assert_eq!(runs, [true; 4]);
}

#[test]
fn a_later_failure_evicts_the_pass_and_a_failure_is_never_reused() {
    let project = passed_once(&oracle(&format!("sleep 0.3; {RUN}"), ""));
    project.check(&["--fresh", "--max-time", "10ms"]).is("fail");
    assert_eq!([ran(&project, &[]), ran(&project, &[])], [true, true]);

    project.commit("Break", &[BROKEN]);
    (0..2).for_each(|_| assert_eq!(project.check(&[]).is("fail").result("oracle.unit")["reused"], false));
}

#[test]
fn a_stored_pass_counts_only_whole_and_under_its_own_name() {
    let project = passed_once(&oracle(RUN, ""));
    let in_day = |kind: &str| {
        let days = fs::read_dir(project.data_dir().join(kind)).unwrap().flatten();
        days.flat_map(|day| fs::read_dir(day.path()).unwrap().flatten())
            .map(|file| file.path())
            .collect::<Vec<_>>()
    };
    let pass = in_day("passes").remove(0);
    let signed = fs::read(&pass).unwrap();
    fs::write(&pass, &signed[..signed.len() - 1]).unwrap();
    assert!(ran(&project, &[]));

    project.commit("Break", &[BROKEN]);
    project.check(&[]).is("fail");
    let failed = in_day("history").into_iter().find(|mark| mark.extension().unwrap() == "fail").unwrap();
    fs::write(pass.with_file_name(failed.file_stem().unwrap()), signed).unwrap();
    fs::remove_file(failed).unwrap();
    project.check(&[]).is("fail");
}

#[test]
fn the_check_says_so_and_a_rerun_really_runs() {
    let scene = Scene::new(&oracle(RUN, ""), &[FINE]);
    let (_, first) = scene.open(NewPull::new("change"), &[BETTER]);
    assert_lacks(&scene.concludes(&first, 1, "success").summary, "reused");
    scene.project.git(&["commit", "--amend", "--message", "Reworded"]);
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    let reused = scene.concludes(&head, 1, "success");
    assert_has(&reused.summary, "| reused |");

    scene.repo.rerequest_check_run(reused.id);
    assert_lacks(&scene.concludes(&head, 2, "success").summary, "reused");
}

#[test]
fn another_sealed_bundle_forces_a_run() {
    let task = (
        ".mergegate/tasks/hidden.toml",
        "title = 'Hidden'\nverification_cmd = 'sh hidden.sh'\nfails_on_base = false\n",
    );
    let scene = Scene::new(&oracle(RUN, ""), &[FINE, task]);
    let seal = |script: &str| {
        scene.project.branch("sealing");
        scene.project.write(&[("../bundle/hidden.sh", script)]);
        scene.admin(&["seal", "hidden", "../bundle"]).exits(0);
        scene.project.commit("Seal", &[]);
        scene.repo.push(&scene.project.root(), "HEAD", "main");
        scene.project.git(&["branch", "--force", "main"]);
    };
    seal("true");
    let (_, head) = scene.open(NewPull::new("change").body("Task: hidden"), &[BETTER]);
    scene.shows(&head, "mergegate", "success");
    seal("false");
    scene.shows(&head, "mergegate", "fail: hidden: false_success");
}
