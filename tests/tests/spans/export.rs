//! The gate's own spans, and where the `OTEL_*` variables send them.

use std::process::Stdio;

use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{Project, Scene, assert_lacks};
use serde_json::Value;

use crate::spans::collector::{Collector, Export, attribute};
use crate::spans::{
    BETTER, ENDPOINT, FINE, INGEST, POLICY, TRACE, changed, local_spans, rows, run_of, send, span,
};

const CALLER: &str = "00f067aa0ba902b7";

/// Answers exports until a run's root is among them.
fn until_a_run(collector: &Collector) -> (Vec<Value>, Export) {
    let mut spans = Vec::new();
    loop {
        let mut export = collector.next();
        export.answer("200 OK");
        spans.extend(export.spans());
        if spans.iter().any(|span| attribute(span, "mergegate.verdict").is_some()) {
            return (spans, export);
        }
    }
}

#[test]
fn check_exports_as_the_variables_say() {
    let (project, collector, unused) = (changed(BETTER), Collector::start(), Collector::start());
    let mut check = project.command(&["check"]);
    check.stdout(Stdio::null()).envs([
        (ENDPOINT, unused.url().as_str()),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/own/path", collector.url())),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=two%20words,x-team=core"),
        ("OTEL_SERVICE_NAME", "our-gate"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=overruled,team=core"),
        ("TRACEPARENT", &format!("00-{TRACE}-{CALLER}-01")),
        ("MERGEGATE_EXPORT_WAIT", "1m"),
    ]);
    let mut check = check.spawn().unwrap();
    let (spans, export) = until_a_run(&collector);
    assert!(check.wait().unwrap().success() && !unused.was_called());

    assert_eq!(export.request_line, "POST /own/path HTTP/1.1");
    assert_eq!([&export.headers["x-key"], &export.headers["content-encoding"]], ["two words", "gzip"]);
    let resource = &export.json()["resource"];
    assert_eq!(["service.name", "team"].map(|key| attribute(resource, key).unwrap()), ["our-gate", "core"]);
    assert!(spans.iter().all(|span| span["traceId"] == TRACE));
    let run = spans.iter().find(|span| span["parentSpanId"] == CALLER).unwrap();
    assert_eq!(attribute(run, "vcs.ref.head.revision").unwrap(), project.git(&["rev-parse", "HEAD"]));
    let verify = spans.iter().find(|span| span["name"] == "verify oracle.unit").unwrap();
    assert_eq!(verify["parentSpanId"], run["spanId"]);
    assert_eq!(attribute(verify, "mergegate.rule").unwrap(), "oracle.unit");
}

#[test]
fn serve_exports_its_own_spans_again_after_a_503_and_never_an_agents() {
    let collector = Collector::start();
    let url = collector.url();
    let traceparent = format!("00-{TRACE}-{CALLER}-01");
    let env = [
        INGEST,
        (ENDPOINT, &url),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"),
        ("TRACEPARENT", &traceparent),
    ];
    let scene = Scene::of(Project::new(POLICY, &[FINE]), &env);
    assert_eq!(send(&scene.gate, &[span(1, 0, "an agent's span")]).status(), 200);
    scene.project.commit(&format!("Change\n\nTraceparent: {traceparent}"), &[BETTER]);
    let head = scene.repo.push(&scene.project.root(), "HEAD", "change");
    scene.repo.open_pull(NewPull::new("change"));

    let mut refused = collector.next();
    refused.answer("503 Service Unavailable");
    let (spans, export) = until_a_run(&collector);
    assert!(spans.starts_with(&refused.spans()));
    assert_eq!(export.request_line, "POST /v1/traces HTTP/1.1");
    assert_eq!(attribute(&export.json()["resource"], "service.name").unwrap(), "mergegate");
    assert!(spans.iter().all(|span| span["traceId"] != TRACE));
    let run = spans.iter().find(|span| attribute(span, "mergegate.verdict").is_some()).unwrap();
    assert_eq!(run["links"][0]["spanId"], CALLER);

    let stored = run_of(&scene.gate, &head);
    for kind in ["fetch", "plan", "verify", "publish"] {
        let step = rows(&stored, kind)[0];
        assert_eq!(step["parent_span_id"], run["spanId"], "{kind}");
        assert!(
            step["end_ns"].as_u64() <= rows(&stored, "run")[0]["end_ns"].as_u64(),
            "{kind} outlasts its run"
        );
        assert!(spans.iter().any(|span| span["spanId"] == step["span_id"]), "{kind}");
    }
    assert_eq!(rows(&stored, "verify")[0]["attributes"]["gate_eligible"], true);
}

#[test]
fn a_setting_that_turns_export_off_sends_nothing_and_one_that_cannot_work_says_why() {
    let collector = Collector::start();
    for (setting, warning, is_stored) in [
        ((ENDPOINT, ""), "", true),
        (("OTEL_TRACES_EXPORTER", "none"), "", true),
        (("OTEL_SDK_DISABLED", "TRUE"), "", false),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), "`grpc`, and mergegate speaks only http/protobuf", true),
        (("OTEL_TRACES_EXPORTER", "console"), "only `otlp`", true),
        ((ENDPOINT, "user:hunter2@nothing"), "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL", true),
    ] {
        let mut project = changed(BETTER);
        project.set_env(ENDPOINT, collector.url());
        project.set_env(setting.0, setting.1);
        let outcome = project.check(&[]).is("pass").says(warning);
        assert_eq!(outcome.stderr.contains("spans"), !warning.is_empty(), "{}", outcome.stderr);
        assert_lacks(&outcome.stderr, "hunter2");
        assert!(!collector.was_called(), "{setting:?}");
        assert_eq!(!local_spans(&project).is_empty(), is_stored, "{setting:?}");
    }
}

#[test]
fn check_continues_an_unsampled_traceparent_and_ignores_a_malformed_one() {
    let zeros = format!("00-{}-{CALLER}-01", "0".repeat(32));
    for (traceparent, continues) in
        [(format!("00-{TRACE}-{CALLER}-00"), true), (zeros, false), ("00-é-".into(), false)]
    {
        let mut project = changed(BETTER);
        project.set_env("TRACEPARENT", traceparent);
        project.set_env("OTEL_TRACES_SAMPLER", "always_off");
        project.check(&[]).is("pass");
        let run = local_spans(&project).into_iter().find(|span| span["kind"] == "run").unwrap();
        assert_eq!(run["trace_id"] == TRACE, continues);
        assert_eq!(run["parent_span_id"].as_str(), continues.then_some(CALLER));
    }
}
