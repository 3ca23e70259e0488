//! `kill -9` at each stage of a run.

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, wait_for};
use serde_json::Value;

use crate::faults::{FAILS, PASSES, POLICY, Pause, conclusions_sent, only_run, scene_with};

/// Waits for the only run's verdict, and returns its results.
fn ends_once(scene: &Scene, head: &str, expected: &str) -> Value {
    let conclusion = scene.concludes(head, 1, expected).conclusion.unwrap();
    scene.settle();
    let history = only_run(scene, head).history;
    assert!(
        history.iter().all(|state| ["queued", "in_progress", &conclusion].contains(&&**state)),
        "{history:?}"
    );
    let mut runs = scene.gate.runs(head);
    assert_eq!(runs.len(), 1);
    runs.remove(0)["results"].take()
}

#[test]
fn fault_15_killed_after_answering_the_webhook() {
    let mut scene = scene_with(&[]);
    scene.github.inject(Fault::refuse("GET", "/pulls", 503).always());
    let (_, head) = scene.open(NewPull::new("change"), &[FAILS]);
    scene.gate.kill();
    assert!(scene.checks(&head).is_empty());
    scene.github.clear_faults();
    scene.gate.restart(&scene.github);
    ends_once(&scene, &head, UNIT_FAILS);
}

#[test]
fn fault_15_killed_mid_run_it_runs_only_what_had_not_finished() {
    let policy = format!("{POLICY}\nneeds = ['first']\n[[oracle]]\nid = 'first'\nrun = 'true'");
    let mut scene = Scene::of(Project::new(&policy, &[]), &[]);
    let pause = Pause::new();
    let (_, head) = scene.open(NewPull::new("change"), &[("unit.sh", &pause.then("true"))]);
    pause.begins();
    scene.gate.kill();
    wait_for("the oracle to die with the gate", || pause.process().is_none().then_some(()));

    scene.gate.restart(&scene.github);
    pause.end();
    let results = ends_once(&scene, &head, "success");
    let reused = |id: &str| {
        results.as_array().unwrap().iter().find(|result| result["id"] == id).unwrap()["reused"].clone()
    };
    assert_eq!((reused("first"), reused("unit")), (true.into(), false.into()));
}

#[test]
fn fault_15_killed_before_publishing_it_runs_nothing_again() {
    let mut scene = scene_with(&[]);
    let pause = Pause::new();
    let (_, head) = scene.open(NewPull::new("change"), &[("unit.sh", &pause.then("true"))]);
    scene.reaches(&head, 1, "in_progress");
    scene.github.inject(Fault::refuse("PATCH", "/check-runs", 503).always());
    pause.end();
    wait_for("the verdict to be refused", || conclusions_sent(&scene).pop());
    scene.gate.kill();
    scene.github.clear_faults();

    // A second run would never end, since nobody ends its pause.
    scene.gate.restart(&scene.github);
    ends_once(&scene, &head, "success");
}

#[test]
fn fault_15_killed_between_a_write_and_its_answer() {
    let mut scene = scene_with(&[]);
    scene.github.inject(Fault::act_then_fail("POST", "/check-runs", 502));
    scene.github.inject(Fault::refuse("GET", "/check-runs", 503).always());
    let (_, head) = scene.open(NewPull::new("change"), &[PASSES]);
    scene.reaches(&head, 1, "queued");
    scene.gate.kill();
    scene.github.clear_faults();
    scene.gate.restart(&scene.github);
    ends_once(&scene, &head, "success");
}
