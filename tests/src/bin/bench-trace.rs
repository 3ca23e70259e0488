//! How long a trace of 10,000 spans takes to open in headless Chromium, up to where its rows can be used.

use mergegate_tests::browser::Browser;
use mergegate_tests::emulator::GitHub;
use mergegate_tests::harness::Gate;
use reqwest::Method;
use serde_json::{Value, json};

const SPANS: u64 = 10_000;
const SPANS_IN_A_TURN: u64 = 10;
const OPENINGS: usize = 9;
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const TOKEN: &str = "the-ingest-token-of-the-benchmark";

/// An agent's span with turns below it, each with a chat and its tool calls.
fn span(id: u64) -> Value {
    let turn = id - id.saturating_sub(2) % SPANS_IN_A_TURN;
    let (operation, subject, parent, length) = match id - turn {
        _ if id == 1 => ("invoke_agent", "coder", 0, SPANS),
        0 => ("invoke_agent", "helper", 1, SPANS_IN_A_TURN),
        1 => ("chat", "some-model", turn, 1),
        _ => ("execute_tool", "read_file", turn, 1),
    };
    let text = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let number = |key: &str, value: u64| json!({ "key": key, "value": { "intValue": value } });
    let mut attributes =
        vec![text("gen_ai.operation.name", operation), text("gen_ai.conversation.id", TRACE)];
    attributes.extend(match operation {
        "chat" => vec![
            text("gen_ai.request.model", subject),
            number("gen_ai.usage.input_tokens", 1000 + id),
            number("gen_ai.usage.output_tokens", id % 500),
        ],
        "execute_tool" => {
            vec![text("gen_ai.tool.name", subject), text("gen_ai.tool.call.id", &format!("call_{id}"))]
        }
        _ => vec![text("gen_ai.agent.name", subject)],
    });
    let time = |step: u64| (1_800_000_000_000 + step * 200) * 1_000_000;
    json!({
        "traceId": TRACE, "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"),
        "name": format!("{operation} {subject}"), "attributes": attributes,
        "startTimeUnixNano": time(id), "endTimeUnixNano": time(id + length),
        "status": { "code": if id.is_multiple_of(97) { 2 } else { 0 } },
    })
}

/// Milliseconds from `start` until what `action` changed has been painted.
fn until_painted(browser: &Browser, start: &str, action: &str) -> f64 {
    let script = format!(
        "new Promise((done) => {{ const start = {start}; {action};
            requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))); }})"
    );
    browser.evaluate(&script).as_f64().unwrap()
}

/// The processor time, in milliseconds, of the gate and of the page's main thread. A busy machine changes it little.
fn work_so_far(gate: &Gate, browser: &Browser) -> [f64; 2] {
    const MS_IN_A_TICK: f64 = 10.0;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", gate.pid())).unwrap();
    let ticks: f64 = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    let metrics = browser.devtools("Performance.getMetrics", json!({}));
    let thread = metrics["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == "ThreadTime");
    [ticks * MS_IN_A_TICK, thread.unwrap()["value"].as_f64().unwrap() * 1000.0]
}

fn main() {
    let github = GitHub::start();
    let gate = Gate::start(&github, &[("MERGEGATE_INGEST_TOKEN", TOKEN)]);
    let spans: Vec<Value> = (1..=SPANS).map(span).collect();
    let request = json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] });
    gate.request(Method::POST, "/v1/traces")
        .bearer_auth(TOKEN)
        .json(&request)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();

    let browser = Browser::start();
    browser.sign_in_as_admin(gate.url());
    browser.devtools("Performance.enable", json!({}));
    let mut times = [const { Vec::new() }; 5];
    for _ in 0..OPENINGS {
        browser.open(&format!("{}/sign-in", gate.url()));
        let before = work_so_far(&gate, &browser);
        browser.open(&format!("{}/traces/{TRACE}", gate.url()));
        let usable = until_painted(&browser, "0", "document.querySelector('.interactive .span').focus()");
        let after = work_so_far(&gate, &browser);
        assert_eq!(browser.evaluate("document.querySelectorAll('.interactive .span').length"), SPANS);

        let press_end = "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'End', bubbles: true }))";
        let to_the_end = until_painted(&browser, "performance.now()", press_end);
        assert_eq!(browser.evaluate("document.activeElement.id"), format!("{SPANS:016x}"));
        browser.waits_for("#details", "execute_tool");
        let collapsed =
            until_painted(&browser, "performance.now()", "document.getElementById('collapse').click()");
        assert_eq!(browser.evaluate("document.querySelectorAll('.span:not([hidden])').length"), 1);

        let measured = [usable, after[0] - before[0], after[1] - before[1], to_the_end, collapsed];
        times.iter_mut().zip(measured).for_each(|(all, time)| all.push(time));
    }

    println!("{SPANS} spans, opened {OPENINGS} times");
    println!("{:<34}{:>9}{:>9}{:>9}", "milliseconds", "median", "least", "most");
    let names = [
        "until the rows are usable",
        "  processor time of the gate",
        "  and of the page's main thread",
        "the End key",
        "Collapse all",
    ];
    for (name, mut all) in names.into_iter().zip(times) {
        all.sort_by(f64::total_cmp);
        println!("{name:<34}{:>9.0}{:>9.0}{:>9.0}", all[OPENINGS / 2], all[0], all[OPENINGS - 1]);
    }
}
