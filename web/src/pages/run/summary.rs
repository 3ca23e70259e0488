//! What a visitor reads first: the verdict, what the agent did, what it claimed and what was verified.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_core::{CauseKind, Status};
use mergegate_gate::verdict_label;
use mergegate_oracles::{Record, ResultRecord, SavedRun, TaskOutcome};
use mergegate_spans::{Kind, Origin, StoreError, Trace};

use super::results::{is_check, reason};
use crate::auth::Right;
use crate::parts::{Look, calls, outcome, prose, reported, sentence, spending, status, verdict_of};
use crate::source::Repo;
use crate::visit::Visit;

const MOST_LINES: usize = 6;
const MOST_DECIDING: usize = 3;
const TOOLS_NAMED: usize = 3;

pub fn banner(look: Look, word: &str, why: Markup) -> Markup {
    html! {
        section #verdict .verdict.(look) aria-live="polite" {
            span.seal { (look.icon()) }
            div { h2 { (word) } (why) }
        }
    }
}

pub fn verdict(SavedRun { record, about, .. }: &SavedRun) -> Markup {
    let deciding: Vec<&ResultRecord> = record.deciding().collect();
    let why = html! {
        @for (index, result) in deciding.iter().take(MOST_DECIDING).enumerate() {
            p {
                span.muted { @if index == 0 { "Decided by " } @else { "and by " } }
                code.rule { (result.rule) } ": " (prose(reason(result)))
            }
        }
        @if deciding.len() > MOST_DECIDING { p { "And " (deciding.len() - MOST_DECIDING) " more, below." } }
        @if deciding.is_empty() { p { (tally(record)) ", and no rule stands in the way." } }
        @if record.partial { p.muted { "This run is partial: it left something out, and is no verdict." } }
        @if about.check.starts_with("mergegate shadow") { p.muted { "In shadow mode, a verdict blocks nothing." } }
    };
    banner(record.verdict.into(), verdict_label(record), why)
}

fn checks(record: &Record) -> impl Iterator<Item = &ResultRecord> {
    record.results.iter().filter(|result| is_check(result) && result.status != Status::NotApplicable)
}

/// A check that a person let through has not passed.
fn was_excused(record: &Record, result: &ResultRecord) -> bool {
    result.status == Status::Pass
        && (result.cause == Some(CauseKind::Waived)
            || record.held.iter().any(|item| item.rule == result.rule))
}

pub fn tally(record: &Record) -> String {
    let passed =
        checks(record).filter(|result| result.status == Status::Pass && !was_excused(record, result));
    match (passed.count(), checks(record).count()) {
        (_, 0) if record.verdict.blocks() => "No check ran".into(),
        (_, 0) => "Nothing in this change needs a check".into(),
        (passed, all) if passed == all => format!("{} passed", count(all, "check")),
        (passed, all) => format!("{passed} of {} passed", count(all, "check")),
    }
}

fn more(all: usize) -> Markup {
    html! { @if all > MOST_LINES { p.muted { "And " (all - MOST_LINES) " more, below." } } }
}

pub fn claims(record: &Record) -> Markup {
    let meaning = |outcome| match outcome {
        TaskOutcome::VerifiedOutcome => "The task's own command shows that it is done.",
        TaskOutcome::FalseSuccess => "Claimed as done, but its command fails or proves nothing.",
        TaskOutcome::PolicyBreach => {
            "Its command passes, but the change left its scope or changed what judges it."
        }
        TaskOutcome::SelfAsserted => "The task has no command, so this is only the author's word.",
        TaskOutcome::Unverified => "Its command could not settle this.",
    };
    html! {
        section #claims .card {
            h2 { "What it claimed" }
            @if record.tasks.is_empty() {
                p.lead { "No task" }
                p.muted { (prose("A change claims one with the line `Task: <id>` in a commit message or its description.")) }
            } @else {
                p.lead { (count(record.tasks.len(), "task")) " claimed" }
            }
            @for task in record.tasks.iter().take(MOST_LINES) {
                p.claim { (outcome(task.outcome)) " " strong { (task.id) } br; span.muted { (meaning(task.outcome)) } }
            }
            (more(record.tasks.len()))
        }
    }
}

pub fn verified(record: &Record) -> Markup {
    let mut checks: Vec<&ResultRecord> = checks(record).collect();
    checks.sort_by_key(|result| Reverse(result.status));
    html! {
        section #verified .card {
            h2 { "What was verified" }
            p.lead { (tally(record)) }
            ul.checks {
                @for result in checks.iter().take(MOST_LINES) {
                    li {
                        @if was_excused(record, result) { (Look::Idle.badge("excused")) } @else { (status(result.status)) }
                        span.clip { (result.rule) }
                    }
                }
            }
            (more(checks.len()))
        }
    }
}

/// Why there is no trace to show. It is the same whether or not a hidden one exists.
#[derive(Debug, thiserror::Error)]
enum NoTrace {
    #[error("Traces are private. Seeing them needs {0} access to this repository")]
    Private(Right),
    #[error(transparent)]
    Store(#[from] StoreError),
}

async fn trace_of(visit: &Visit, run: &SavedRun, repo: Option<&Repo>) -> Result<Option<Trace>, NoTrace> {
    if let Some(repo) = repo
        && !visit.has(visit.trace_access(), repo).await
    {
        return Err(NoTrace::Private(visit.trace_access()));
    }
    let Some(id) = visit.site.spans.trace_of_run(&run.id).await? else { return Ok(None) };
    let Some(trace) = visit.site.spans.trace(&id).await? else { return Ok(None) };
    Ok(visit.may_see_trace(&trace.summary).await.is_ok_and(|may| may).then_some(trace))
}

pub async fn agent(visit: &Visit, run: &SavedRun, repo: Option<&Repo>) -> Markup {
    let trace = trace_of(visit, run, repo).await;
    let how = match visit.is_local() {
        true => {
            "`mergegate init --agent NAME --traces` connects a coding agent. Any other sets `TRACEPARENT` for `mergegate check`."
        }
        false => "An agent links its trace with a `Traceparent:` trailer in its commit.",
    };
    let has_agent = matches!(&trace, Ok(Some(trace)) if trace.summary.reported_spans > 0);
    html! {
        section #agent .card.hearsay[has_agent] {
            h2 { "What the agent did" @if has_agent { (reported()) } }
            @match &trace {
                Err(why) => p.muted { (sentence(why)) },
                Ok(Some(trace)) if has_agent => (deeds(trace, &run.id)),
                Ok(_) => { p.lead { "No linked trace" } p.muted { (prose(how)) } },
            }
            @if let Ok(Some(trace)) = &trace {
                p.onward {
                    a href={ "traces/" (trace.summary.trace_id) } {
                        @if has_agent { "Open the trace →" } @else { "The gate's own spans →" }
                    }
                }
            }
        }
    }
}

fn deeds(trace: &Trace, run: &str) -> Markup {
    let (summary, mut seen) = (&trace.summary, BTreeSet::new());
    let spans = trace.rows.iter().map(|row| &row.span).filter(|span| span.origin == Origin::Reported);
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    for tool in spans.filter(|span| span.kind == Kind::Tool && seen.insert((&span.trace_id, &span.span_id))) {
        let name = tool.subject.as_deref().unwrap_or(tool.name.trim_start_matches("execute_tool "));
        *uses.entry(name).or_default() += 1;
    }
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|(_, times)| Reverse(*times));
    let attempts: Vec<_> = trace.attempts.iter().filter(|attempt| attempt.origin == Origin::Gate).collect();
    html! {
        p.lead { (calls(summary)) }
        p.meta { @if let Some(service) = &summary.service { span { (service) } } (spending(summary)) }
        p.meta { @for (tool, times) in uses.iter().take(TOOLS_NAMED) { span { code { (tool) } " ×" (times) } } }
        @if attempts.len() > 1 {
            p.turns {
                span.muted { "The gate's verdicts" }
                @for attempt in attempts.iter().skip(attempts.len().saturating_sub(MOST_LINES)) {
                    @let id = attempt.run_id.as_deref().unwrap_or_default();
                    a href={ "runs/" (id) } aria-current=[(id == run).then_some("page")] {
                        (verdict_of(attempt.verdict.as_deref()))
                    }
                }
            }
        }
    }
}
