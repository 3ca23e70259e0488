//! The walls of MERGE_BOUNDARY.md that need the workspace or the running service to show.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Scene};
use serde_json::Value;

use crate::{BETTER, BROKEN, FINE, POLICY};

/// Each crate of the workspace, with the names of its dependencies of every kind.
fn dependencies() -> BTreeMap<String, BTreeSet<String>> {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata =
        Outcome::of(cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"])).exits(0).json();
    let name = |package: &Value| package["name"].as_str().unwrap().to_owned();
    let with_dependencies = |package: &Value| {
        (name(package), package["dependencies"].as_array().unwrap().iter().map(name).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(with_dependencies).collect()
}

#[test]
fn wall_1_the_checks_crates_depend_only_on_each_other() {
    let crates = dependencies();
    let own = |name: &str| {
        crates[name].iter().filter(|other| crates.contains_key(*other)).cloned().collect::<Vec<_>>()
    };
    assert_eq!(own("mergegate-policy"), [""; 0]);
    assert_eq!(own("mergegate-oracles"), ["mergegate-policy"]);
    assert_eq!(own("mergegate-gate"), ["mergegate-oracles", "mergegate-policy"]);
    assert_eq!(own("mergegate-advisory"), ["mergegate-oracles", "mergegate-policy"]);
    assert_eq!(own("mergegate-workers"), ["mergegate-oracles", "mergegate-policy"]);
    assert_eq!(own("mergegate-spans"), [""; 0]);
    for name in ["mergegate-policy", "mergegate-oracles"] {
        let clients = ["octocrab", "reqwest", "hyper", "ureq", "axum"];
        assert!(!clients.iter().any(|client| crates[name].contains(*client)), "{name} can speak HTTP");
    }
}

#[test]
fn wall_3_nothing_that_a_bot_says_moves_the_check() {
    let scene = Scene::new(&format!("protected = ['ci/']\n{POLICY}"), &[FINE]);
    scene.repo.set_role("reviewer[bot]", "admin");
    for (file, conclusion, opinion, review) in [
        (BROKEN, "failure", "success", "APPROVED"),
        (("ci/script", ""), "action_required", "success", "APPROVED"),
        (BETTER, "success", "failure", "CHANGES_REQUESTED"),
    ] {
        scene.github.hold_webhooks();
        let (number, head) = scene.open(NewPull::new(conclusion), &[file]);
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
