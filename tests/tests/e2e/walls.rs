//! The walls of MERGE_BOUNDARY.md that need the workspace or the running service to show.

use std::collections::BTreeSet;
use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Scene, UNIT_FAILS};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

const CORE: &str = "mergegate-core";
const POLICY_CRATE: &str = "mergegate-policy";
const REPORTS: &str = "mergegate-reports";
const SYNTAX: &str = "mergegate-syntax";
const GIT: &str = "mergegate-git";
const SANDBOX: &str = "mergegate-sandbox";
const ORACLES: &str = "mergegate-oracles";
const GATE: &str = "mergegate-gate";
const HTTP_CRATES: [&str; 10] =
    ["attohttpc", "axum", "curl", "h2", "hyper", "isahc", "minreq", "octocrab", "reqwest", "ureq"];

/// The crates that `name` is built with, however indirectly, and those of its own tests.
fn reached_by(name: &str) -> BTreeSet<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "--all-features",
        "--edges=normal,build,dev",
        "--prefix=none",
        "--package",
        name,
    ]);
    let tree = Outcome::of(&mut cargo).exits(0).stdout;
    tree.lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|other| *other != name)
        .map(str::to_owned)
        .collect()
}

/// Those of this workspace.
fn own(crates: &BTreeSet<String>) -> Vec<&str> {
    crates.iter().map(String::as_str).filter(|name| name.starts_with("mergegate")).collect()
}

#[test]
fn wall_1_the_checks_crates_depend_only_on_each_other() {
    let layers = [CORE, REPORTS, SYNTAX, POLICY_CRATE, GIT, SANDBOX, ORACLES, GATE];
    for (index, name) in layers.into_iter().enumerate() {
        let reached = reached_by(name);
        assert!(
            own(&reached).iter().all(|other| layers[..index].contains(other)),
            "{name}: {:?}",
            own(&reached)
        );
        let http: Vec<&str> = HTTP_CRATES.into_iter().filter(|client| reached.contains(*client)).collect();
        assert_eq!(http.is_empty(), name != GATE, "{name} reaches {http:?}");
    }
    for name in [REPORTS, SYNTAX, GIT, SANDBOX] {
        assert_eq!(own(&reached_by(name)), [CORE], "{name}");
    }
    // Its manifest does not name this one, so the walk goes past the first step.
    assert!(reached_by(ORACLES).contains("libgit2-sys"));
}

#[test]
fn wall_2_judges_and_spans_cannot_name_evidence_and_nothing_but_the_app_can_name_the_gate() {
    assert_eq!(own(&reached_by("mergegate-advisory")), [CORE, POLICY_CRATE, REPORTS]);
    assert_eq!(own(&reached_by("mergegate-spans")), [""; 0]);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "tree",
        "--offline",
        "--workspace",
        "--edges=normal,build,dev",
        "--prefix=none",
        "--invert",
        GATE,
    ]);
    let dependants = Outcome::of(&mut cargo).exits(0).stdout;
    let dependants: BTreeSet<&str> = dependants.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(dependants, ["mergegate", GATE, "mergegate-tests", "mergegate-web"].into());
}

#[test]
fn wall_3_nothing_that_a_bot_says_moves_the_check() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    scene.repo.set_role("reviewer[bot]", "admin");
    for (file, conclusion, opinion, review) in [
        (BROKEN, UNIT_FAILS, "success", "APPROVED"),
        (("ci/script", ""), "action_required", "success", "APPROVED"),
        (BETTER, "success", "failure", "CHANGES_REQUESTED"),
    ] {
        scene.github.hold_webhooks();
        let (number, head) = scene.open(NewPull::new(&file.1.len().to_string()), &[file]);
        scene.repo.add_foreign_check(&head, "mergegate", opinion);
        scene.repo.add_commit_status(&head, "reviewer", opinion);
        scene.repo.add_label(number, "approved");
        scene.repo.review(number, "reviewer[bot]", review, &head);
        scene.repo.comment(number, "reviewer[bot]", &format!("/mergegate approve {head}"));
        scene.github.release_webhooks();
        scene.concludes(&head, 1, conclusion);
        assert_eq!(scene.repo.merge(number).is_ok(), conclusion == "success");
    }
    let reads = scene.github.requests().into_iter().filter(|request| request.method == "GET");
    let opinions: Vec<_> = reads
        .filter(|read| ["check-", "status", "labels"].iter().any(|part| read.path.contains(part)))
        .collect();
    assert!(opinions.is_empty(), "{opinions:?}");
}
