//! Whatever goes wrong, the answer names the cause, and with `--json` it is JSON.

use std::process::Stdio;

use mergegate_tests::harness::{Project, assert_has, wait_for};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::shell;
use crate::defaults::oracle;

#[test]
fn a_repository_of_another_format_is_refused_with_the_way_out() {
    // Set by hand, since only a recent git can make a reftable.
    for (extension, cause, remedy) in [
        ("refStorage reftable", "in a reftable", "git refs migrate --ref-format=files"),
        ("objectFormat sha256", "by SHA-256", "git init --object-format=sha1"),
        ("fromTheFuture true", "a git extension", "git clone"),
    ] {
        let project = Project::new(&oracle("true", ""), &[]);
        let set = "git config --file repo/.git/config";
        shell(
            &project,
            &format!("cd ..; {set} extensions.{extension}; {set} core.repositoryFormatVersion 1"),
        );
        let refusal = project.check(&[]).is("error");
        [cause, remedy].iter().for_each(|part| assert_has(&refusal.stdout, part));
        project.run(&["init", "--force"]).exits(4).says(remedy);
    }
}

#[test]
fn every_command_with_the_flag_fails_in_json() {
    let project = Project::new(&oracle("true", ""), &[]);
    project.write(&[("../typo.toml", "max_tiem = '1s'")]);
    for (command, cause) in [
        ("check --base mian", "`mian` names no commit"),
        ("check --repo /", "not in a git repository"),
        ("check --config ../typo.toml", "max_time"),
        ("check --colt", "--colt"),
        ("check --head HEAD --worktree", "cannot be used with"),
        ("judge grade", "Name a judge"),
        ("task list --base mian", "mian"),
        ("task show nothing", "nothing"),
        ("replay --policy nowhere", "cannot read nowhere"),
        ("review", "no judge"),
        ("brief --repo /", "not in a git repository"),
        ("doctor --branch main", "needs a repository"),
    ] {
        let arguments: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        let outcome = project.run(&arguments).exits(2);
        assert_has(&outcome.stderr, cause);
        assert_has(outcome.json()["error"].as_str().unwrap(), cause);
    }
}

#[test]
fn sigterm_ends_a_check_that_has_not_got_to_its_jobs() {
    let project = Project::new(&oracle("true", ""), &[]);
    let waiting = project.beside("waiting");
    let filter = format!("touch {waiting:?}; while [ -e {waiting:?} ]; do sleep 0.1; done");
    project.git(&["config", "filter.slow.clean", &filter]);
    project.write(&[(".gitattributes", "new filter=slow"), ("new", "text")]);
    let mut check = project.command(&["check", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    wait_for("git to start the filter", || {
        assert!(check.try_wait().unwrap().is_none(), "it ended by itself");
        waiting.exists().then_some(())
    });
    kill_process(Pid::from_child(&check), Signal::TERM).unwrap();
    wait_for("it to end", || check.try_wait().unwrap());
    let output = check.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"], "interrupted");
}
