//! Spans of advice. They hold names and numbers: never a prompt, code or a judge's prose.

use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::finding::{Finding, JudgeReport};
use crate::snapshot::{Pull, Repository};

/// Starts a trace of its own.
pub(crate) fn root(name: &str, repository: &Repository, pull: Option<u64>, head: Option<&str>) -> Span {
    info_span!(
        target: "spans",
        parent: None,
        "advice",
        otel.name = name,
        otel.kind = "internal",
        otel.status_code = Empty,
        error.type = Empty,
        gate_eligible = false,
        mergegate.judge = Empty,
        mergegate.repository = repository.name,
        mergegate.repository.id = repository.id.cast_signed(),
        vcs.ref.head.revision = head,
        vcs.change.id = pull.map(|pull| pull.to_string()),
    )
}

pub(crate) fn round(repository: &Repository, pull: &Pull) -> Span {
    root("advice", repository, Some(pull.number), Some(&pull.head))
}

/// Below the current span.
fn step(name: &str, judge: Option<&str>) -> Span {
    info_span!(
        target: "spans",
        "step",
        otel.name = name,
        otel.kind = "internal",
        otel.status_code = Empty,
        error.type = Empty,
        gate_eligible = false,
        mergegate.judge = judge,
    )
}

pub(crate) fn judge(id: &str) -> Span {
    step(&format!("advice from {id}"), Some(id))
}

pub(crate) fn chat(provider: &str, model: &str, max_tokens: u64) -> Span {
    info_span!(
        target: "spans",
        "chat",
        otel.name = format!("chat {model}").as_str(),
        otel.kind = "client",
        otel.status_code = Empty,
        error.type = Empty,
        gate_eligible = false,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider,
        gen_ai.request.model = model,
        gen_ai.request.max_tokens = max_tokens.cast_signed(),
        gen_ai.output.type = "json",
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
    )
}

pub(crate) fn mark_failed(span: &Span, kind: &str) {
    span.record("otel.status_code", "ERROR").record("error.type", kind);
}

/// Marks the current span, and adds one of its own below it.
pub(crate) fn failure(kind: &str) {
    mark_failed(&Span::current(), kind);
    mark_failed(&step("advice failure", None), kind);
}

/// One event for the judge's answer as a whole, labelled with its worst finding and valued by their number.
pub(crate) fn answer(judge: &JudgeReport, findings: &[Finding]) {
    let worst = findings.iter().map(|finding| finding.severity).max();
    let label = worst.map_or("clean".to_owned(), |worst| worst.to_string());
    evaluation(&judge.id, Some(&label), Some(findings.len() as f64));
    if judge.confidence.is_some() {
        evaluation(&format!("{}.confidence", judge.id), None, judge.confidence);
    }
}

pub(crate) fn evaluation(name: &str, label: Option<&str>, value: Option<f64>) {
    tracing::info!(
        name: "gen_ai.evaluation.result",
        target: "spans",
        {
            gate_eligible = false,
            gen_ai.evaluation.name = name,
            gen_ai.evaluation.score.label = label,
            gen_ai.evaluation.score.value = value,
        },
        "gen_ai.evaluation.result"
    );
}
