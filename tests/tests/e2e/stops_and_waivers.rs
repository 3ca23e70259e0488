//! Waiving a failed oracle, and the emergency stop.

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{ADMIN_TOKEN, Scene, UNIT_FAILS, assert_has};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

#[test]
fn a_waiver_is_for_one_oracle_on_one_head() {
    let later = "[[oracle]]\nid = 'later'\nrun = 'test ! -e bad'\nneeds = ['unit']";
    let scene = Scene::new(&format!("waivers = ['lead']\n{POLICY}{later}"), &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.repo.comment(number, "lead", &format!("/mergegate waive unit {head} the runner is at fault"));
    let summary = scene.concludes(&head, 2, "success").summary;
    assert_has(&summary, "waived by lead (“the runner is at fault”)");
    assert_has(&summary, "✅ pass | `oracle.later`");

    let head = scene.push("change", &[BROKEN, ("bad", "")]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene
        .admin(&["waive", "unit", &head, "--why", "Again", "--by", "maintainer"])
        .exits(2)
        .says("not in the policy's `waivers`");
    scene.admin(&["waive", "nuit", &head, "--why", "Again"]).exits(2).says("no oracle `nuit`");
    scene.admin(&["waive", "unit", &head, "--why", "Again"]).exits(0);
    assert_eq!(scene.concludes(&head, 2, "fail: later: exit code 1").title, "Failed: later: exit code 1");
}

#[test]
fn a_stop_turns_green_to_hold_and_survives_a_restart() {
    let mut scene = Scene::new(POLICY, &[FINE]);
    let (number, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    scene.github.inject(Fault::refuse("*", "", 503).always());
    scene.admin(&["stop", "--why", "A token leaked"]).exits(0);
    scene.github.clear_faults();
    assert_has(
        &scene.concludes(&head, 2, "action_required").title,
        "lead has stopped the gate: “A token leaked”",
    );
    scene.repo.merge(number).unwrap_err();
    scene.settle();

    scene.gate.restart(&scene.github);
    scene.repo.review(number, "maintainer", "approved", &head);
    let (_, other) = scene.open(NewPull::new("other"), &[("other", "")]);
    scene.concludes(&other, 1, "action_required");
    scene.admin(&["resume", "--why", "Rotated"]).exits(0);
    scene.concludes(&head, 3, "success");
    scene.concludes(&other, 2, "success");
    scene.admin(&["resume", "--why", "Twice"]).exits(2).says("no such stop");
}

#[test]
fn a_stop_is_for_one_repository_or_for_all() {
    let scene = Scene::new(POLICY, &[FINE]);
    scene.github.create_repo("acme/other");
    let order = |arguments: &[&str]| {
        let gate = ["--why", "Drill", "--url", scene.gate.url(), "--admin-token", ADMIN_TOKEN];
        scene.project.run(&[arguments, &gate].concat())
    };
    order(&["stop", "--repository", "acme/unknown"]).exits(2).says("not installed");
    order(&["stop", "--repository", "acme/other"]).exits(0);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    scene.concludes(&head, 1, "success");
    order(&["stop", "--all"]).exits(0);
    scene.concludes(&head, 2, "action_required");
    order(&["resume", "--repository", "acme/other"]).exits(0).says("all repositories are stopped too");
    order(&["resume", "--all"]).exits(0);
    scene.concludes(&head, 3, "success");
}
