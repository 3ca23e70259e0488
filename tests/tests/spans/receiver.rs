//! `POST /v1/traces` with input of every quality.

use std::io::Write;
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;
use mergegate_tests::emulator::{GitHub, NewPull};
use mergegate_tests::harness::{ADMIN_TOKEN, Gate, Project, Scene, UNIT_FAILS, assert_has, wait_for};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::spans::{
    BROKEN, FINE, INGEST, JSON, POLICY, TRACE, post, request, rows, run_of, send, span, trace,
};

const PROTOBUF: &str = "application/x-protobuf";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Asserts a `google.rpc.Status` in the given type.
#[track_caller]
fn refused(request: RequestBuilder, status: u16, content_type: &str, why: &str) {
    let reply = request.send().unwrap();
    assert_eq!(
        (reply.status().as_u16(), reply.headers()["content-type"].to_str().unwrap()),
        (status, content_type)
    );
    let body = reply.bytes().unwrap();
    if content_type == JSON {
        assert!(serde_json::from_slice::<Value>(&body).unwrap()["code"].is_u64());
    } else {
        assert_eq!([body[0], body[2]], [1 << 3, 2 << 3 | 2], "fields 1 and 2");
    }
    assert_has(&String::from_utf8_lossy(&body), why);
}

#[test]
fn each_route_opens_to_its_own_token_alone() {
    let github = GitHub::start();
    let (open, closed) = (Gate::start(&github, &[INGEST]), Gate::start(&github, &[(INGEST.0, "")]));
    let body = request(&[span(1, 0, "root")]);
    let anonymous = |gate: &Gate| gate.request(Method::POST, "/v1/traces").json(&body);
    refused(anonymous(&open), 401, JSON, "ingest token");
    refused(anonymous(&open).bearer_auth(ADMIN_TOKEN), 401, JSON, "ingest token");
    refused(anonymous(&closed).bearer_auth(""), 401, JSON, "MERGEGATE_INGEST_TOKEN is not set");
    refused(post(&closed, PROTOBUF), 401, PROTOBUF, "MERGEGATE_INGEST_TOKEN is not set");
    assert_eq!(trace(&open, TRACE), None);

    assert_eq!(send(&open, &[span(1, 0, "root")]).status(), 200);
    let read = open.request(Method::GET, &format!("/api/traces/{TRACE}")).bearer_auth(INGEST.1);
    assert_eq!(read.send().unwrap().status(), 401);
}

#[test]
fn bad_requests_are_refused_in_their_own_type() {
    let github = GitHub::start();
    let gate = Gate::start(&github, &[INGEST]);
    // Members of one megabyte, which inflate as one stream.
    let bomb = gzip(&[b' '; 1 << 20]).repeat(33);
    for content_type in [JSON, PROTOBUF] {
        let packed = |encoding: &str| post(&gate, content_type).header("content-encoding", encoding);
        refused(
            post(&gate, content_type).body("\n\x7fnonsense"),
            400,
            content_type,
            "not an OTLP trace request",
        );
        refused(packed("gzip").body("plain, and long enough"), 400, content_type, "not gzip");
        refused(packed("gzip").body(bomb.clone()), 413, content_type, "32 MiB");
        refused(packed("br"), 415, content_type, "gzip");
    }
    refused(post(&gate, PROTOBUF).body([0x0a, 0].repeat(500_001)), 413, PROTOBUF, "smaller batches");
    refused(post(&gate, "text/plain").body("{}"), 415, JSON, "Content-Type");

    for (content_type, empty) in [(PROTOBUF, ""), ("application/json; charset=utf-8", "{}")] {
        let reply =
            post(&gate, content_type).header("content-encoding", "gzip").body(gzip(empty.as_bytes())).send();
        assert_eq!(reply.unwrap().error_for_status().unwrap().text().unwrap(), empty);
    }
}

#[test]
fn a_span_with_a_bad_id_costs_only_itself() {
    let github = GitHub::start();
    let gate = Gate::start(&github, &[INGEST]);
    let mut not_hex = span(2, 0, "not hex");
    not_hex["traceId"] = "W47/95gDgQPSabYzgT/GDA==".into();
    let reply: Value = send(&gate, &[span(0, 0, "zero"), span(1, 0, "sound"), not_hex]).json().unwrap();
    assert_eq!(reply["partialSuccess"]["rejectedSpans"], "2");
    assert_has(reply["partialSuccess"]["errorMessage"].as_str().unwrap(), "hex");
    assert_eq!(trace(&gate, TRACE).unwrap()["summary"]["spans"], 1);

    let one_empty_span = vec![0x0a, 4, 0x12, 2, 0x12, 0];
    let reply = post(&gate, PROTOBUF).body(one_empty_span).send().unwrap().bytes().unwrap();
    assert_eq!([reply[0], reply[2], reply[3]], [1 << 3 | 2, 1 << 3, 1], "one rejected span");
}

#[test]
fn duplicate_late_orphaned_and_cyclic_spans_all_display_after_a_crash() {
    let github = GitHub::start();
    let mut gate = Gate::start(&github, &[INGEST]);
    let early = [span(2, 1, "child"), span(3, 9, "orphan"), span(4, 5, "egg"), span(5, 4, "hen")];
    for spans in [&early[..], &early, &[span(2, 1, "child, changed"), span(1, 0, "late root")]] {
        assert_eq!(send(&gate, spans).text().unwrap(), "{}");
    }
    gate.restart(&github);
    let whole = trace(&gate, &TRACE.to_uppercase()).unwrap();
    let shown = rows(&whole, "other").into_iter();
    let shown: Value =
        shown.map(|row| json!([row["name"], row["depth"], row["placement"], row["duplicate"]])).collect();
    let expected = json!([
        ["late root", 0, "root", false],
        ["child", 1, "child", true],
        ["child, changed", 1, "child", true],
        ["orphan", 0, "orphan", false],
        ["egg", 0, "cycle", false],
        ["hen", 1, "child", false],
    ]);
    assert_eq!(shown, expected);
}

#[test]
fn overload_gets_429_and_does_not_touch_a_verdict() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST]);
    let head = format!(
        "POST /v1/traces HTTP/1.1\r\nhost: gate\r\nauthorization: Bearer {}\r\n\
         content-type: {JSON}\r\ncontent-length: 2\r\n\r\n{{",
        INGEST.1
    );
    let mut stalled = Vec::new();
    let refusal = wait_for("the receiver to be full", || {
        stalled.extend((0..8).map(|_| {
            let mut sender = TcpStream::connect(scene.gate.url().trim_start_matches("http://")).unwrap();
            sender.write_all(head.as_bytes()).unwrap();
            sender
        }));
        Some(send(&scene.gate, &[])).filter(|reply| reply.status() != 200)
    });
    assert_eq!((refusal.status().as_u16(), refusal.headers().contains_key("retry-after")), (429, true));
    let (_, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    scene.concludes(&head, 1, UNIT_FAILS);
    drop(stalled);
    wait_for("room", || (send(&scene.gate, &[]).status() == 200).then_some(()));
}

#[test]
fn a_sender_can_neither_replace_the_gates_span_nor_speak_for_it() {
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &[INGEST, ("MERGEGATE_SPAN_CONTENT", "keep")]);
    let (_, head) = scene.open(NewPull::new("change"), &[BROKEN]);
    let before = run_of(&scene.gate, &head);
    let word = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let forge = |own: &Value| {
        json!({
            "traceId": own["trace_id"], "spanId": own["span_id"], "name": own["name"], "origin": "gate",
            "attributes": [word("mergegate.verdict", "pass"), word("gate_eligible", "true"), word("cicd.pipeline.run.id", "1")],
        })
    };
    assert_eq!(
        send(&scene.gate, &[forge(rows(&before, "run")[0]), forge(rows(&before, "verify")[0])]).status(),
        200
    );

    let after = trace(&scene.gate, before["summary"]["trace_id"].as_str().unwrap()).unwrap();
    assert_eq!(after["summary"]["verdict"], "fail");
    for kind in ["run", "verify"] {
        assert_eq!(rows(&after, kind).len(), 1);
        assert_eq!(rows(&after, kind)[0]["attributes"], rows(&before, kind)[0]["attributes"]);
    }
    let claims = rows(&after, "claim");
    let renamed = json!({ "reported.mergegate.verdict": "pass", "reported.gate_eligible": "true", "cicd.pipeline.run.id": "1" });
    assert_eq!(claims.len(), 2);
    assert!(claims.iter().all(|claim| claim["origin"] == "reported" && claim["attributes"] == renamed));
}

#[test]
fn the_operators_limits_remove_the_oldest_trace() {
    let github = GitHub::start();
    for limit in [("MERGEGATE_SPANS_MAX_AGE", "1ms"), ("MERGEGATE_SPANS_MAX_SIZE", "1KB")] {
        let gate = Gate::start(&github, &[INGEST, limit]);
        let mut newer = span(1, 0, "newer");
        newer["traceId"] = "7".repeat(32).into();
        assert_eq!(send(&gate, &[span(1, 0, "older")]).status(), 200);
        wait_for("the older trace to go", || {
            assert_eq!(send(&gate, std::slice::from_ref(&newer)).status(), 200);
            trace(&gate, TRACE).is_none().then_some(())
        });
    }
}
