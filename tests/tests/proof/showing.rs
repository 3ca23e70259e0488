//! Proof on the check, on the run's page, and for an agent.

use mergegate_tests::browser::Browser;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Scene, assert_has, wait_for};
use mergegate_tests::nats::{Nats, WORKER_KEY};
use serde_json::json;

use super::*;
use crate::agents::hook::stop;
use crate::agents::mcp::talk;

const REPLAY: &str = "To replay it: mergegate fault shop.js:6:1";

#[test]
fn the_server_adds_it_after_the_verdict_from_runs_on_a_worker() {
    let nats = Nats::start();
    let scene =
        Scene::of(shop("", ""), &[("MERGEGATE_NATS_URL", &nats.url()), ("MERGEGATE_WORKER_KEY", WORKER_KEY)]);
    let _worker = nats.worker(&[]);
    let source = format!("{SHIPPING}{TAX}exports.tag = () => '<img src=x>';\n");
    let (_, head) =
        scene.open(NewPull::new("tax"), &[(SOURCE, &source), (TESTS, &format!("{OLD_TESTS}{TAX_TEST}"))]);
    scene.concludes(&head, 1, "success");
    let check =
        wait_for("the proof", || scene.checks(&head).pop().filter(|it| it.summary.contains("Proof by")));
    assert_has(&check.summary, "Proof by `unit`: **unproven**: no test notices a fault in 1 changed hunk");
    assert_eq!((scene.checks(&head).len(), check.conclusion.as_deref()), (1, Some("success")));
    let [annotation] = &check.annotations[..] else { panic!("{:?}", check.annotations) };
    assert_eq!(json!([annotation["path"], annotation["start_line"]]), json!([SOURCE, 6]));
    assert_has(annotation["message"].as_str().unwrap(), REPLAY);

    let browser = Browser::start();
    browser.sign_in_as_admin(scene.gate.url());
    browser.open(&format!("{}/runs/{}", scene.gate.url(), check.external_id));
    assert_eq!(browser.texts(".hunk .badge"), ["a fault is noticed", "no fault is noticed"]);
    assert_has(&browser.text(".proof"), "'<img src=x>'");
}

#[test]
fn an_agent_gets_the_fault_as_a_diff_with_its_command() {
    let project = shop("", "faults = 1");
    add(&project, &format!("\n{TAX}"), "");
    let (_, replies) = talk(&project, &[json!(["verify", { "proof": true }])]);
    assert_has(&replies[0].0, "-exports.tax = (cents) => cents / 5;\n+exports.tax = (cents) => undefined;");
    assert_has(&replies[0].0, REPLAY);

    add(&project, &format!("\n{TAX}"), "test('tax', () => { shop.tax(1); });\n");
    stop(&project, "5", &[]).sends_back(REPLAY);
}
