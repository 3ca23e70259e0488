//! Re-runs, and webhooks that are lost, doubled or out of order.

use mergegate_tests::emulator::{Delivery, NewPull};
use mergegate_tests::harness::{Scene, UNIT_FAILS, wait_for};
use serde_json::json;

use crate::faults::{FAILS, PASSES, Pause, QUICK_SWEEP, only_run, output, scene_with};

fn held(scene: &Scene, action: &str) -> Delivery {
    scene.github.take_held_webhooks().into_iter().find(|held| held.payload["action"] == action).unwrap()
}

#[test]
fn fault_09_a_rerun_is_queued_at_once_while_every_slot_is_busy() {
    let scene = scene_with(&[("MERGEGATE_JOBS", "1")]);
    let (number, head) = scene.open(NewPull::new("change"), &[PASSES]);
    let first = scene.concludes(&head, 1, "success");
    let pause = Pause::new();
    scene.open(NewPull::new("slow"), &[("unit.sh", &pause.then("true"))]);
    pause.begins();

    scene.repo.rerequest_check_run(first.id);
    scene.reaches(&head, 2, "queued");
    // A change that needs no slot shows that the gate has gone through its passes.
    let (_, unchecked) = scene.open(NewPull::new("docs"), &[("docs", "")]);
    scene.concludes(&unchecked, 1, "success");
    assert_eq!(scene.checks(&head)[1].history, ["queued"]);
    scene.repo.merge(number).unwrap_err();
    pause.end();
    scene.concludes(&head, 2, "success");
    assert_eq!(scene.gate.runs(&head)[0]["results"][0]["reused"], false);
}

#[test]
fn fault_11_a_forks_rerun_is_found_by_its_head() {
    let scene = scene_with(&[]);
    let (_, head) = scene.open(NewPull::new("change").fork(), &[FAILS]);
    let first = scene.concludes(&head, 1, UNIT_FAILS);
    scene.github.hold_webhooks();
    scene.repo.rerequest_check_run(first.id);
    let rerun = held(&scene, "rerequested");
    assert_eq!(rerun.payload["check_run"]["pull_requests"], json!([]));
    scene.github.deliver(&rerun);
    assert_ne!(output(&scene.concludes(&head, 2, UNIT_FAILS).summary), output(&first.summary));
}

#[test]
fn fault_12_a_push_whose_webhook_is_lost_is_judged_by_the_sweep() {
    let scene = scene_with(&[QUICK_SWEEP]);
    let (number, a) = scene.open(NewPull::new("change"), &[PASSES]);
    scene.concludes(&a, 1, "success");
    scene.github.hold_webhooks();
    let b = scene.push("change", &[FAILS]);
    scene.concludes(&b, 1, UNIT_FAILS);
    scene.repo.merge(number).unwrap_err();
}

#[test]
fn fault_13_one_payload_three_times_gives_one_run_and_one_check() {
    let scene = scene_with(&[]);
    let pause = Pause::new();
    scene.github.hold_webhooks();
    let (_, head) = scene.open(NewPull::new("change"), &[("unit.sh", &pause.then("false"))]);
    let opened = held(&scene, "opened");
    scene.github.release_webhooks();
    assert_eq!(scene.github.deliver(&opened), Some(202));
    let process = pause.begins();
    assert_eq!(scene.github.deliver(&opened), Some(202));
    scene.settle();
    assert_eq!(pause.process(), Some(process));
    pause.end();
    scene.concludes(&head, 1, UNIT_FAILS);
    assert_eq!(scene.github.deliver(&Delivery::new(&opened.event, opened.payload.clone())), Some(202));
    scene.settle();
    assert_eq!(only_run(&scene, &head).history, ["queued", "in_progress", "failure"]);
    assert_eq!((scene.gate.runs(&head).len(), pause.process()), (1, None));
}

#[test]
fn fault_14_an_older_push_that_is_announced_last_changes_nothing() {
    let scene = scene_with(&[]);
    let (_, first) = scene.open(NewPull::new("change"), &[("unit.sh", "exit 0")]);
    scene.concludes(&first, 1, "success");
    scene.settle();
    scene.github.hold_webhooks();
    let (a, about_a) = (scene.push("change", &[PASSES]), held(&scene, "synchronize"));
    let (b, about_b) = (scene.push("change", &[FAILS]), held(&scene, "synchronize"));
    scene.github.release_webhooks();
    scene.github.deliver(&about_b);
    scene.github.deliver(&about_a);
    scene.concludes(&b, 1, UNIT_FAILS);
    scene.settle();
    // A pass that was under way may have met A, and then A has not stayed unfinished.
    assert!(scene.checks(&a).iter().all(|run| run.status == "completed"));
    assert_eq!(only_run(&scene, &b).conclusion.unwrap(), "failure");
}

#[test]
fn fault_14_closed_after_reopened_cancels_nothing() {
    let scene = scene_with(&[]);
    let pause = Pause::new();
    let (number, head) = scene.open(NewPull::new("change"), &[("unit.sh", &pause.then("true"))]);
    scene.reaches(&head, 1, "in_progress");
    scene.github.hold_webhooks();
    scene.repo.close_pull(number);
    let closed = held(&scene, "closed");
    scene.repo.reopen_pull(number);
    scene.github.release_webhooks();
    scene.github.deliver(&closed);
    scene.settle();
    pause.end();
    wait_for("a pass", || scene.checks(&head).pop()?.conclusion.filter(|word| word == "success"));
}
