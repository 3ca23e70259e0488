//! Many heads that the gate hears of at once, as after an installation or an outage.

use mergegate_tests::emulator::{Effect, Fault, NewPull};
use mergegate_tests::harness::{Scene, UNIT_FAILS, wait_for};

use crate::e2e::{BETTER, BROKEN, FINE, POLICY};

/// A gate that is down, and the heads that it has missed, each with its right conclusion.
fn backlog() -> (Scene, Vec<(String, &'static str)>) {
    let mut scene = Scene::new(POLICY, &[FINE]);
    scene.gate.kill();
    scene.github.hold_webhooks();
    let open = |index: usize| {
        let (file, conclusion) = [(BETTER, "success"), (BROKEN, UNIT_FAILS)][index % 2];
        let name = format!("change-{index}");
        (scene.open(NewPull::new(&name), &[file, (&name, "")]).1, conclusion)
    };
    let heads = (0..12).map(open).collect();
    (scene, heads)
}

fn fetches(scene: &Scene) -> usize {
    scene.github.requests().iter().filter(|request| request.path.ends_with("info/refs")).count()
}

#[test]
fn its_heads_come_in_one_fetch() {
    let (mut scene, heads) = backlog();
    scene.gate.restart(&scene.github);
    heads.iter().for_each(|(head, conclusion)| drop(scene.concludes(head, 1, conclusion)));
    let fetches = fetches(&scene);
    // The batch, and the target's if the gate had not got that far.
    assert!((1..=2).contains(&fetches), "{fetches}");
}

#[test]
fn a_head_that_cannot_be_had_holds_up_no_other() {
    let (mut scene, heads) = backlog();
    let (number, _) = scene.open(NewPull::new("stale").fork(), &[BETTER]);
    scene.repo.freeze_pull_ref(number);
    let missing = scene.push("stale", &[("more", "")]);
    let (_, newest) = scene.open(NewPull::new("newest"), &[BETTER, ("newest", "")]);
    scene.gate.restart(&scene.github);
    heads.iter().for_each(|(head, conclusion)| drop(scene.concludes(head, 1, conclusion)));
    scene.concludes(&newest, 1, "success");
    assert!(scene.gate.log().contains("fetching heads one by one"));
    assert!(scene.checks(&missing).iter().all(|run| run.conclusion.as_deref() != Some("success")));
}

#[test]
fn a_stop_waits_for_none_of_many_heads_that_are_fetched_one_by_one() {
    const SLOW_HEADS: usize = 40;
    let mut scene = Scene::new(POLICY, &[FINE]);
    let (_, green) = scene.open(NewPull::new("green"), &[BETTER]);
    scene.concludes(&green, 1, "success");
    scene.settle();
    scene.gate.kill();
    scene.github.hold_webhooks();
    for name in (0..SLOW_HEADS).map(|index| format!("change-{index}")) {
        scene.open(NewPull::new(&name), &[(&name, "")]);
    }
    scene.github.inject(Fault::refuse("GET", "info/refs", 500));
    scene.github.inject(Fault::new("GET", "info/refs", Effect::Stall).always());
    scene.gate.restart(&scene.github);
    wait_for("the batch to fail", || scene.gate.log().contains("fetching heads one by one").then_some(()));

    let before = fetches(&scene);
    scene.admin(&["stop", "--why", "a drill"]).exits(0);
    scene.concludes(&green, 2, "action_required");
    // No fetch has ended, so only the first few heads have had their turn.
    let begun = fetches(&scene) - before;
    assert!(begun < SLOW_HEADS / 2, "{begun}");
    scene.github.clear_faults();
}
