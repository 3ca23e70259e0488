//! GitHub fails, fails after acting, or asks for silence.

use std::time::Duration;

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{Scene, UNIT_FAILS, wait_for};

use crate::faults::{FAILS, PASSES, Pause, QUICK_SWEEP, conclusions_sent, only_run, scene_with};

/// A failing run that ends once `faults` are in place. A second run of it would never end.
fn finishes_under(scene: &Scene, faults: impl IntoIterator<Item = Fault>) -> String {
    let pause = Pause::new();
    let (_, head) = scene.open(NewPull::new("change"), &[("unit.sh", &pause.then(FAILS.1))]);
    scene.reaches(&head, 1, "in_progress");
    faults.into_iter().for_each(|fault| scene.github.inject(fault));
    pause.end();
    head
}

#[test]
fn fault_16_a_verdict_is_sent_again_with_the_same_body() {
    let scene = scene_with(&[]);
    let faults = [
        Fault::refuse("PATCH", "/check-runs", 500),
        Fault::act_then_fail("PATCH", "/check-runs", 502).times(3),
    ];
    let head = finishes_under(&scene, faults);
    let sent = wait_for("a write to be answered", || {
        Some(conclusions_sent(&scene)).filter(|sent| sent.iter().any(|request| request.status == 200))
    });
    assert_eq!(sent.iter().map(|request| request.status).collect::<Vec<_>>(), [500, 502, 502, 502, 200]);
    assert!(sent.iter().all(|request| (&request.path, &request.body) == (&sent[0].path, &sent[0].body)));
    scene.settle();
    assert_eq!(only_run(&scene, &head).conclusion.unwrap(), "failure");
    assert_eq!(scene.gate.runs(&head).len(), 1);
}

#[test]
fn fault_16_a_new_check_is_not_doubled() {
    let scene = scene_with(&[]);
    scene.github.inject(Fault::refuse("POST", "/check-runs", 500));
    scene.github.inject(Fault::act_then_fail("POST", "/check-runs", 502));
    let (_, head) = scene.open(NewPull::new("change"), &[PASSES]);
    scene.concludes(&head, 1, "success");
    let created = scene
        .github
        .requests()
        .into_iter()
        .filter(|request| request.method == "POST" && request.path.ends_with("/check-runs"));
    assert_eq!(created.map(|request| request.status).collect::<Vec<_>>(), [500, 502]);
    only_run(&scene, &head);
}

#[test]
fn fault_16_a_write_that_always_fails_is_tried_three_times_in_a_pass() {
    let scene = scene_with(&[]);
    finishes_under(&scene, [Fault::refuse("PATCH", "/check-runs", 500).always()]);
    wait_for("two passes to fail", || (conclusions_sent(&scene).len() >= 6).then_some(()));
    let requests = scene.github.requests();
    let passes = requests.split(|request| request.path.ends_with("/pulls"));
    let tries = passes.map(|pass| pass.iter().filter(|request| request.status == 500).count());
    assert_eq!(tries.max(), Some(3));
}

#[test]
fn fault_17_verdicts_are_published_after_an_outage_that_outlasts_the_retries() {
    let scene = scene_with(&[QUICK_SWEEP]);
    let finished = finishes_under(&scene, [Fault::refuse("*", "", 503).always()]);
    let (_, unseen) = scene.open(NewPull::new("later"), &[PASSES]);
    wait_for("passes and sweeps to give up", || {
        let log = scene.gate.log();
        (log.matches("could not reconcile").count() >= 3 && log.contains("the sweep failed")).then_some(())
    });
    assert!(conclusions_sent(&scene).is_empty());
    scene.github.clear_faults();
    scene.concludes(&finished, 1, UNIT_FAILS);
    scene.concludes(&unseen, 1, "success");
}

#[test]
fn fault_18_a_secondary_limit_brings_silence_and_no_second_run() {
    const SILENCE: u64 = 4;
    let scene = scene_with(&[]);
    let head = finishes_under(&scene, [Fault::rate_limit("PATCH", "/check-runs", SILENCE)]);
    let refused = wait_for("the refusal", || conclusions_sent(&scene).into_iter().next());
    assert_eq!(refused.status, 403);
    // Not even a webhook breaks the silence.
    let (_, other) = scene.open(NewPull::new("other"), &[PASSES]);
    scene.concludes(&head, 1, UNIT_FAILS);
    scene.concludes(&other, 1, "success");

    let later = scene.github.requests().into_iter().map(|request| request.received_at);
    let next = later.filter(|at| *at > refused.received_at).min().unwrap();
    assert!(next - refused.received_at >= Duration::from_secs(SILENCE));
    assert_eq!(conclusions_sent(&scene)[1].body, refused.body);
}
