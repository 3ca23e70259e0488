//! Trace search and the waterfall.

use mergegate_tests::browser::{Browser, Key};
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has};
use serde_json::{Value, json};

use crate::pages::{FINE, INGEST, MARKUP, POLICY, TRACE, Visitor, assert_sound, judged, send_spans, span};

const OPERATION: &str = "gen_ai.operation.name";

fn agent_spans(failed_head: &str, passed_head: &str) -> Vec<Value> {
    let tool = |id, call: &str, head: &str| {
        let attributes =
            json!({ OPERATION: "execute_tool", "gen_ai.tool.call.id": call, "vcs.ref.head.revision": head });
        span(TRACE, id, 1, "execute_tool push", attributes)
    };
    let chat = json!({
        "openinference.span.kind": "LLM",
        "llm.token_count.prompt": 1200,
        "llm.token_count.completion": 34,
        "llm.cost.total": 0.25,
        "llm.output_messages.0.message.tool_calls.0.tool_call.id": "call_1",
    });
    let mut broken = span(TRACE, 6, 1, MARKUP, json!({}));
    broken["status"] = json!({ "code": 2 });
    vec![
        span(TRACE, 1, 0, "invoke_agent coder", json!({ OPERATION: "invoke_agent" })),
        span(TRACE, 2, 1, "chat small", chat),
        tool(3, "call_1", failed_head),
        span(TRACE, 4, 1, "RUN mergegate", json!({ "mergegate.verdict": "pass", "gate_eligible": "true" })),
        tool(5, "call_2", passed_head),
        broken,
        span(TRACE, 7, 99, "lost", json!({})),
        span(TRACE, 7, 99, "lost twice", json!({})),
        span(TRACE, 8, 8, "own parent", json!({})),
    ]
}

#[test]
fn a_trace_is_found_read_and_walked_by_keyboard() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST]);
    let (failed, failed_head) = judged(&scene, NewPull::new("a"), &[("state", "broken\n")], UNIT_FAILS);
    let (passed, passed_head) = judged(&scene, NewPull::new("b"), &[("state", "better\n")], "success");
    let others: Vec<Value> =
        (1..=60).map(|id| span(&format!("{id:032x}"), 1, 0, "other", json!({}))).collect();
    send_spans(scene.gate.url(), &others);
    send_spans(scene.gate.url(), &agent_spans(&failed_head, &passed_head));
    [&failed, &passed]
        .iter()
        .for_each(|run| Visitor::admin(&scene).waits_for(&format!("traces/{TRACE}"), run));

    let (browser, url) = (Browser::start(), |path: &str| format!("{}/{path}", scene.gate.url()));
    browser.sign_in_as_admin(scene.gate.url());
    browser.open(&url(&failed));
    let summary =
        "reported 1 model call, 2 tool calls 1234 tokens $0.25 push ×2 The gate's verdicts fail pass";
    assert_has(&browser.text("#agent"), summary);

    browser.open(&url("traces?show=agents"));
    assert_sound(&browser);
    assert_eq!(browser.texts(".traces li").len(), 50);
    browser.follow("[rel=next]");
    assert_eq!(browser.texts(".traces li").len(), 11);
    browser.fill("input[name=text]", "coder");
    browser.follow(".filters button");
    assert_eq!(browser.texts(".traces .title"), ["Merge b"]);
    browser.follow(".traces .title");
    browser.waits_for("#tools", "Collapse all");
    assert_sound(&browser);
    assert_has(&browser.text(".totals"), "Tokens in 1200 Tokens out 34 Reported cost $0.25");
    assert_eq!(browser.texts("#attempts .gate .badge"), ["fail", "pass"]);
    assert_eq!(browser.texts(".span .tag"), ["duplicate", "duplicate", "cycle"]);

    // The agent's own "RUN mergegate" says pass, and gets no badge and no solid bar for it.
    assert_eq!(browser.texts(".span:not(.verify) .badge"), ["fail", "pass"]);
    assert_eq!(browser.text(".span.claim .origin"), "reported");
    assert_has(&browser.text("#attempts ol.reported"), "says pass");
    let fill = |row| {
        browser.evaluate(&format!("getComputedStyle(document.querySelector('{row} rect')).fillOpacity"))
    };
    assert_ne!(fill(".span.claim"), fill(".span.run"));

    let focused = || browser.text(":focus bdi");
    let after = |key: Key| {
        browser.press(key);
        focused()
    };
    browser.evaluate("document.getElementById('next-error').focus()");
    assert_eq!(after(Key::Tab), "invoke_agent coder");
    assert_eq!(after(Key::Down), "chat small");
    assert_eq!(after(Key::Down), "execute_tool push");
    browser.waits_for("#details", "Asked for by chat small");
    assert_eq!(after(Key::Right), "RUN mergegate");
    assert_eq!(after(Key::Left), "RUN mergegate");
    assert_eq!(browser.texts(".span.verify").len(), 1);
    assert_eq!(after(Key::Left), "execute_tool push");
    browser.waits_for("#details", "Asked for by");
    browser.click("#details dd a");
    browser.waits_for(
        "#details",
        "Tokens 1200 in (0 cached), 34 out Reported cost $0.25 Asked for execute_tool push",
    );
    assert_eq!(
        [after(Key::End), after(Key::Up), after(Key::Home)],
        ["own parent", "lost twice", "invoke_agent coder"]
    );

    browser.click("#collapse");
    assert_eq!(browser.texts(".span bdi"), ["invoke_agent coder", "lost", "lost twice", "own parent"]);
    browser.click("#next-error");
    browser.press('e');
    assert_eq!(focused(), "verify oracle.unit");
    browser.waits_for("#details", "The gate's own record");
    browser.press('e');
    browser.waits_for("#details h2", MARKUP);
    assert_eq!(focused(), MARKUP);
    assert_sound(&browser);
    browser.press(Key::Escape);
    assert_eq!(browser.text("#details"), "");
    browser.click("#expand");
    assert_eq!(browser.texts(".span.gate.d4 bdi"), ["run unit"; 2]);
    browser.click(".span.agent i");
    assert_eq!(browser.texts(".span").len(), 4);

    browser.allow_scripts(false);
    browser.open(&url(&format!("traces/{TRACE}")));
    assert_eq!(browser.text("#tools"), "");
    browser.follow(".span[id$='7-2']");
    assert_has(&browser.text("#details"), "lost twice reported");
    assert_has(&browser.text("#details"), "Its parent has not arrived");
    assert_sound(&browser);
}
