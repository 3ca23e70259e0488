//! Many heads that the gate hears of at once, as after an installation or an outage.

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::Scene;

use crate::{BETTER, BROKEN, FINE, POLICY};

/// A gate that is down, and the heads that it has missed, each with its right conclusion.
fn backlog() -> (Scene, Vec<(String, &'static str)>) {
    let mut scene = Scene::new(POLICY, &[FINE]);
    scene.gate.kill();
    scene.github.hold_webhooks();
    let open = |index: usize| {
        let (file, conclusion) = [(BETTER, "success"), (BROKEN, "failure")][index % 2];
        let name = format!("change-{index}");
        (scene.open(NewPull::new(&name), &[file, (&name, "")]).1, conclusion)
    };
    let heads = (0..12).map(open).collect();
    (scene, heads)
}

#[test]
fn its_heads_come_in_one_fetch() {
    let (mut scene, heads) = backlog();
    scene.gate.restart(&scene.github);
    heads.iter().for_each(|(head, conclusion)| drop(scene.concludes(head, 1, conclusion)));
    let fetches =
        scene.github.requests().iter().filter(|request| request.path.ends_with("info/refs")).count();
    // The target's, the batch, and perhaps the newest head's ahead of it.
    assert!((1..=3).contains(&fetches), "{fetches}");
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
