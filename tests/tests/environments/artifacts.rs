//! Files that are kept for people. `pages::access` downloads them.

use std::process::Command;

use mergegate_tests::harness::{Outcome, Project};

use super::oracle;

/// Each entry's type and name, from the archive whose path `check` prints.
fn listed(outcome: &Outcome) -> Vec<String> {
    let path = outcome.stdout.lines().find_map(|line| line.strip_prefix("Artifacts: ")).unwrap();
    let entries = Outcome::of(Command::new("tar").args(["-tzvf", path])).exits(0).stdout;
    entries
        .lines()
        .map(|line| format!("{} {}", &line[..1], line.split_whitespace().nth(5).unwrap()))
        .collect()
}

#[test]
fn artifacts_are_kept_after_a_pass_a_reuse_a_failure_and_a_timeout() {
    let run = "echo shot >out/shot.png; ln -s /etc out/link; touch other; . ./ending";
    let policy = oracle("unit", run, "artifacts = ['/out/']\ntimeout = '10s'\nbase_tests = false");
    let project = Project::new(&policy, &[("out/tracked", "")]);
    for (ending, code) in [("true", 0), ("true", 0), ("false", 1), ("sleep 600", 1)] {
        project.write(&[("ending", ending)]);
        assert_eq!(
            listed(&project.run(&["check"]).exits(code)),
            ["l out/link", "- out/shot.png"],
            "{ending}"
        );
    }
}

#[test]
fn what_is_past_the_limit_is_named_and_changes_no_verdict() {
    let project = Project::new(
        &oracle("unit", "truncate -s 60M large; touch small", "artifacts = ['/large', '/small']"),
        &[],
    );
    let outcome = project.run(&["check"]).exits(0).says("are left out: `large`");
    assert_eq!(listed(&outcome), ["- small"]);
}
