//! Pages that change under a visitor who uses the keyboard.

use mergegate_tests::browser::{Browser, Key};
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has};
use serde_json::json;

use crate::pages::{FINE, INGEST, POLICY, TRACE, Visitor, assert_sound, judged, send_spans, span};

#[test]
fn e10_the_focus_and_the_chosen_span_stay_while_more_arrives() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST]);
    let (run, head) = judged(&scene, NewPull::new("a").title("First"), &[("state", "broken")], UNIT_FAILS);
    let browser = Browser::start();
    browser.sign_in_as_admin(scene.gate.url());
    browser.evaluate("document.querySelector('.runs .title').focus()");
    scene.open(NewPull::new("b").title("Second"), &[("state", "better")]);
    browser.waits_for(".runs", "pass Second");
    assert_eq!(
        (browser.texts(".runs .title"), browser.text(":focus")),
        (vec!["Second".into(), "First".into()], "First".into())
    );

    let push = span(TRACE, 2, 1, "execute_tool push", json!({ "vcs.ref.head.revision": head }));
    send_spans(scene.gate.url(), &[span(TRACE, 1, 0, "invoke_agent coder", json!({})), push]);
    Visitor::admin(&scene).waits_for(&format!("traces/{TRACE}"), &run);
    browser.open(&format!("{}/traces/{TRACE}", scene.gate.url()));
    browser.waits_for("#tools", "Collapse all");
    browser.press('e');
    browser.press('e');
    browser.waits_for("#details .reason", "oracle.unit: exit code 1");
    let address = browser.url();
    assert_has(&address, "#");

    send_spans(scene.gate.url(), &[span(TRACE, 3, 1, "late", json!({}))]);
    browser.waits_for("#spans", "late");
    assert_eq!(browser.text(":focus bdi"), "verify oracle.unit");
    browser.press(Key::Home);
    assert_eq!(browser.text(":focus bdi"), "invoke_agent coder");

    browser.open(&format!("{}/runs", scene.gate.url()));
    browser.open(&address);
    browser.waits_for("#details h2", "verify oracle.unit");
    assert_sound(&browser);
    browser.follow("#details .reason a");
    assert_eq!(browser.text(".log"), "broken");
}
