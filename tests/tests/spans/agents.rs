//! Real instrumented agents, and what is kept of their spans.

use std::path::Path;
use std::process::Command;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Outcome, Project, Scene, UNIT_FAILS, fixture, path_with, wait_for};
use serde_json::{Value, json};

use crate::spans::{BETTER, BROKEN, FINE, INGEST, POLICY, holds, local_spans, rows, trace};

const PROMPT: &str = "Rename the okapi module and tell nobody about the giraffe";
const KEEP_CONTENT: (&str, &str) = ("MERGEGATE_SPAN_CONTENT", "keep");
/// The prompt, the instructions, the tool's description, both of its results, and the reply.
const PYTHON_TEXTS: [&str; 6] = [
    "okapi",
    "gate is content",
    "the next draft",
    "refused this draft",
    "accepted this draft",
    "is finished",
];

fn scene(env: &[(&str, &str)]) -> Scene {
    Scene::of(Project::new(POLICY, &[FINE]), &[&[INGEST], env].concat())
}

fn client(scene: &Scene, program: impl AsRef<Path>, script: &str) -> Command {
    let mut client = Command::new(program.as_ref());
    client.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients").join(script));
    client
        .current_dir(scene.project.root())
        .env_clear()
        .env("PATH", path_with(&scene.project.beside("none")));
    client.env("OTEL_EXPORTER_OTLP_ENDPOINT", scene.gate.url()).env("OTEL_EXPORTER_OTLP_TIMEOUT", "60000");
    client.env("OTEL_EXPORTER_OTLP_HEADERS", format!("Authorization=Bearer%20{}", INGEST.1));
    client
}

fn pydantic_ai(scene: &Scene) -> Value {
    let mut agent = client(scene, fixture("python/bin/python"), "agent.py");
    agent.env("MERGEGATE_DATA_DIR", scene.project.data_dir()).env("MERGEGATE_EXPORT_WAIT", "1m");
    agent
        .args(["--prompt", PROMPT])
        .args([BROKEN, BETTER].map(|(path, text)| json!({ path: text }).to_string()));
    Outcome::of(&mut agent).exits(0).json()
}

fn javascript(scene: &Scene, revision: &str, compression: &str) -> String {
    let mut agent = client(scene, "node", "json_exporter.cjs");
    agent.env("NODE_PATH", fixture("node/node_modules")).env("OTEL_EXPORTER_OTLP_COMPRESSION", compression);
    Outcome::of(agent.args([revision, PROMPT])).exits(0).stdout.trim().to_owned()
}

/// Waits until so many of the gate's runs are part of the trace.
fn with_runs(scene: &Scene, trace_id: &str, count: usize) -> Value {
    wait_for("the gate's runs to join the trace", || {
        trace(&scene.gate, trace_id).filter(|trace| rows(trace, "run").len() == count)
    })
}

/// The agent's steps and the gate's checks, each with the number of its ancestors.
fn story(trace: &Value) -> Vec<String> {
    let rows = trace["rows"].as_array().unwrap().iter();
    let told =
        rows.filter(|row| ["agent", "chat", "tool", "run", "verify"].iter().any(|kind| row["kind"] == *kind));
    told.map(|row| format!("{} {} {}", row["depth"], row["origin"], row["kind"]).replace('"', "")).collect()
}

#[test]
fn a_pydantic_ai_agent_fails_once_and_passes_in_one_trace_without_its_text() {
    let scene = scene(&[]);
    let work = pydantic_ai(&scene);
    let trace_id = work["trace_id"].as_str().unwrap();
    for (attempt, conclusion) in [UNIT_FAILS, "success"].into_iter().enumerate() {
        let head = work["attempts"][attempt]["head"].as_str().unwrap();
        scene.repo.push(&scene.project.root(), head, "change");
        if attempt == 0 {
            scene.repo.open_pull(NewPull::new("change"));
        }
        scene.concludes(head, 1, conclusion);
    }

    let whole = with_runs(&scene, trace_id, 2);
    let turn = ["1 reported chat", "1 reported tool", "2 gate run", "3 gate verify"];
    assert_eq!(story(&whole), [&["0 reported agent"][..], &turn, &turn, &["1 reported chat"]].concat());
    let run = rows(&whole, "run")[0];
    assert_eq!(run["placement"], "by_trailer");
    assert_eq!(trace(&scene.gate, run["trace_id"].as_str().unwrap()).unwrap()["rows"], whole["rows"]);
    assert_eq!(whole["summary"]["repositories"][0]["name"], "acme/widget");

    // The agent's own checks came through the receiver, so they are claims.
    let attempts = whole["attempts"].as_array().unwrap().iter();
    let said: Value = attempts.map(|attempt| json!([attempt["claimed"], attempt["verdict"]])).collect();
    assert_eq!(said, json!([["fail", null], ["pass", null], [null, "fail"], [null, "pass"]]));
    assert_eq!(whole["attempts"][2]["failed"], json!(["verify oracle.unit"]));

    let (chats, tools) = (rows(&whole, "chat"), rows(&whole, "tool"));
    for (chat, tool) in chats.iter().zip(&tools) {
        assert_eq!(&whole["rows"][tool["asked_by"].as_u64().unwrap() as usize], *chat);
    }
    let agents_own_total = &whole["rows"][0]["attributes"]["gen_ai.aggregated_usage.input_tokens"];
    assert_eq!(&whole["summary"]["usage"]["input_tokens"], agents_own_total);

    let local = local_spans(&scene.project);
    let callers = local.iter().filter(|span| span["kind"] == "run").map(|run| &run["parent_span_id"]);
    assert!(callers.eq(tools.iter().map(|tool| &tool["span_id"])), "{local:?}");

    assert!(holds(&scene.gate.data_dir(), "invoke_agent coder"));
    for text in PYTHON_TEXTS {
        assert!(!holds(&scene.gate.data_dir(), text) && !holds(&scene.project.data_dir(), text), "{text}");
    }
}

#[test]
fn the_javascript_exporter_delivers_a_trace_that_is_linked_by_revision_without_its_text() {
    let scene = scene(&[]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    let whole = with_runs(&scene, &javascript(&scene, &head, "gzip"), 1);
    let expected = ["0 reported agent", "1 reported chat", "1 reported tool", "2 gate run", "3 gate verify"];
    assert_eq!(story(&whole), expected);
    assert_eq!(rows(&whole, "run")[0]["placement"], "by_revision");
    let tool = rows(&whole, "tool")[0];
    assert_eq!((&tool["asked_by"], &tool["error"]), (&json!(1), &json!(true)));
    let usage = json!({ "input_tokens": 120, "output_tokens": 8, "cached_tokens": 0, "cost_usd": 0.25 });
    assert_eq!(whole["summary"]["usage"], usage);
    assert!(holds(&scene.gate.data_dir(), "js-agent"));
    assert!(!holds(&scene.gate.data_dir(), "okapi") && !scene.gate.log().contains("okapi"));
}

#[test]
fn an_operator_can_keep_the_text() {
    let scene = scene(&[KEEP_CONTENT]);
    let tool = rows(&trace(&scene.gate, &javascript(&scene, "abc", "none")).unwrap(), "tool")[0].clone();
    assert_eq!(
        [&tool["attributes"]["output.value"], &tool["status_message"], &tool["events"][0]["name"]],
        [PROMPT; 3]
    );
    pydantic_ai(&scene);
    for text in PYTHON_TEXTS {
        assert!(holds(&scene.gate.data_dir(), text), "{text}");
    }
}
