//! Telemetry, through the real binary and real OpenTelemetry clients.

mod agents;
mod collector;
mod export;
mod faults;
mod receiver;

use std::fs;
use std::path::Path;

use mergegate_tests::harness::{ADMIN_TOKEN, Gate, Project, wait_for};
use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use rusqlite::Connection;
use serde_json::{Value, json};

const POLICY: &str = "[[oracle]]\nid = 'unit'\nrun = '! grep -q broken state'";
const FINE: (&str, &str) = ("state", "fine\n");
const BETTER: (&str, &str) = ("state", "better\n");
const BROKEN: (&str, &str) = ("state", "broken\n");

const INGEST: (&str, &str) = ("MERGEGATE_INGEST_TOKEN", "the-ingest-token-of-this-gate");
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const JSON: &str = "application/json";
const TRACE: &str = "5b8efff798038103d269b633813fc60c";

fn changed(file: (&str, &str)) -> Project {
    let mut project = Project::new(POLICY, &[FINE]);
    project.commit("Change", &[file]);
    project.set_env("no_proxy", "127.0.0.1");
    project
}

/// A span of `TRACE` that starts at its own number. Parent 0 is none.
fn span(id: u64, parent: u64, name: &str) -> Value {
    let [span_id, parent_id] = [id, parent].map(|id| format!("{id:016x}"));
    json!({ "traceId": TRACE, "spanId": span_id, "parentSpanId": parent_id, "name": name, "startTimeUnixNano": id })
}

fn request(spans: &[Value]) -> Value {
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] })
}

fn post(gate: &Gate, content_type: &str) -> RequestBuilder {
    gate.request(Method::POST, "/v1/traces").bearer_auth(INGEST.1).header("content-type", content_type)
}

fn send(gate: &Gate, spans: &[Value]) -> Response {
    post(gate, JSON).body(request(spans).to_string()).send().unwrap()
}

fn trace(gate: &Gate, id: &str) -> Option<Value> {
    let reply =
        gate.request(Method::GET, &format!("/api/traces/{id}")).bearer_auth(ADMIN_TOKEN).send().unwrap();
    (reply.status() != 404).then(|| reply.error_for_status().unwrap().json().unwrap())
}

fn rows<'a>(trace: &'a Value, kind: &str) -> Vec<&'a Value> {
    trace["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == kind).collect()
}

/// In order of their start.
fn stored_spans(file: &Path) -> rusqlite::Result<Vec<Value>> {
    let db = Connection::open(file)?;
    let mut bodies = db.prepare("SELECT body FROM spans ORDER BY start_ns")?;
    bodies.query_map([], |row| Ok(row.get::<_, String>(0)?.parse().unwrap()))?.collect()
}

fn local_spans(project: &Project) -> Vec<Value> {
    stored_spans(&project.data_dir().join("local-spans.sqlite")).unwrap()
}

/// Waits for the trace of the gate's run on `head`.
fn run_of(gate: &Gate, head: &str) -> Value {
    wait_for("the run's span", || {
        let mut spans = stored_spans(&gate.data_dir().join("spans.sqlite")).ok()?.into_iter();
        let run = spans
            .find(|span| span["kind"] == "run" && span["attributes"]["vcs.ref.head.revision"] == head)?;
        trace(gate, run["trace_id"].as_str()?)
    })
}

/// Whether any file below `path` has the text in its bytes.
pub fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        // The copy of the host's `/etc`, with its links to programs, could hold any words.
        Ok(_) if path.ends_with("data/etc") => false,
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
        Err(_) => fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    }
}
