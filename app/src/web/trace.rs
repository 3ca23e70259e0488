//! One trace: its totals, the turns of its verify loop, and its waterfall.

mod details;
mod waterfall;

use std::collections::HashMap;

use axum::extract::Path;
use maud::{Markup, html};
use mergegate_spans::{Attempt, Kind, Origin, Span, Trace};
use tokio::task::spawn_blocking;

use super::access::{Right, Visit};
use super::assets;
use super::layout::{Page, Refusal};
use super::parts::{Look, ago_ns, amount, commit, dollars, duration, notice, status, status_of};

const ATTEMPTS_SHOWN: usize = 50;

pub fn reported() -> Markup {
    html! { span.origin.reported title="An agent sent this. The gate has not verified it" { "reported" } }
}

/// Only for the gate's own word.
pub fn verdict_of(word: Option<&str>) -> Markup {
    word.and_then(status_of).map_or_else(|| Look::Idle.badge("no verdict"), status)
}

/// Only the gate's own spans are of these kinds.
fn result_of(span: &Span) -> Option<Markup> {
    match span.kind {
        Kind::Run => Some(verdict_of(span.verdict().as_deref())),
        Kind::Verify => Some(verdict_of(span.text("mergegate.status"))),
        _ => None,
    }
}

/// A trace with what its parts need to link to each other.
struct View {
    trace: Trace,
    /// Of each row. Unlike an index, it stays the same when late spans arrive.
    keys: Vec<String>,
    start_ns: u64,
    duration_ns: u64,
}

impl View {
    async fn load(visit: &Visit, id: &str) -> Result<Self, Refusal> {
        let why = "It has not arrived, it was cleaned up, or it is not yours to see.";
        let not_here = || Refusal::not_found("This trace is not here", why);
        if visit.is_anonymous() && visit.trace_access() > Right::Read {
            return Err(not_here());
        }
        match visit.site.spans.trace(id).await.map_err(Refusal::unavailable)? {
            Some(trace) if visit.may_see_trace(&trace.summary).await? => Ok(Self::of(trace)),
            _ => Err(not_here()),
        }
    }

    fn of(trace: Trace) -> Self {
        let mut seen: HashMap<&str, usize> = HashMap::with_capacity(trace.rows.len());
        let spans = || trace.rows.iter().map(|row| &row.span);
        let keys = spans().map(|span| {
            match seen.entry(&span.span_id).and_modify(|times| *times += 1).or_insert(1) {
                1 => span.span_id.clone(),
                nth => format!("{}-{nth}", span.span_id),
            }
        });
        let keys = keys.collect();
        // A span with no start would squeeze all others into the last pixel.
        let start_ns = spans().map(|span| span.start_ns).filter(|start| *start > 0).min().unwrap_or_default();
        let duration_ns = spans().map(|span| span.end_ns).max().unwrap_or_default().saturating_sub(start_ns);
        Self { trace, keys, start_ns, duration_ns }
    }

    fn url(&self, row: usize) -> String {
        format!("traces/{}/spans/{}", self.trace.summary.trace_id, self.keys.get(row).map_or("", |key| key))
    }

    fn page(&self) -> Page {
        let summary = &self.trace.summary;
        let usage = summary.usage;
        let has_tokens = usage.input_tokens > 0 || usage.output_tokens > 0;
        let totals = [
            ("Duration", Some(duration(self.duration_ns))),
            ("Spans", Some(summary.spans.to_string())),
            ("Errors", Some(summary.errors.to_string())),
            ("Tokens in", has_tokens.then(|| amount(usage.input_tokens))),
            ("Tokens out", has_tokens.then(|| amount(usage.output_tokens))),
            ("Reported cost", usage.cost_usd.map(dollars)),
        ];
        let body = html! {
            div.heading {
                div {
                    h1 { (summary.name) @if summary.reported_spans > 0 { " " (reported()) } }
                    p.meta {
                        @if let Some(service) = &summary.service { span { (service) } }
                        @for repository in &summary.repositories { span { (repository.name) } }
                        span { (ago_ns(self.start_ns)) }
                        span { code { (summary.trace_id) } }
                    }
                }
                dl.totals {
                    @for (name, value) in totals { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } }
                }
            }
            @if self.trace.incomplete { (notice("More is linked to this trace than one page can hold. The oldest of it is left out.")) }
            (self.verify_loop())
            div.trace { (waterfall::render(self)) aside #panel .card aria-live="polite" { (legend()) } }
            script type="module" src=(assets::url("waterfall.js")) {}
        };
        Page::new(&summary.name, body)
    }

    fn verify_loop(&self) -> Markup {
        let lanes = [(Origin::Gate, "Judged by the gate"), (Origin::Reported, "The agent's own checks")];
        html! {
            @if self.trace.summary.reported_spans > 0 && !self.trace.attempts.is_empty() {
                section #attempts .card.attempts aria-label="The verify loop" {
                    @for (origin, name) in lanes {
                        @let attempts: Vec<&Attempt> = self.trace.attempts.iter().filter(|it| it.origin == origin).collect();
                        @let earlier = attempts.len().saturating_sub(ATTEMPTS_SHOWN);
                        @if !attempts.is_empty() {
                            h2 { (name) }
                            ol class=(origin.as_str()) {
                                @for (index, attempt) in attempts.iter().enumerate().skip(earlier) { (self.attempt(index + 1, attempt)) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn attempt(&self, number: usize, attempt: &Attempt) -> Markup {
        html! {
            li {
                a href=(self.url(attempt.row)) { "Attempt " (number) }
                @match attempt.origin {
                    Origin::Gate => (verdict_of(attempt.verdict.as_deref())),
                    Origin::Reported => span.origin.reported { "says " (attempt.claimed.as_deref().unwrap_or_default()) },
                }
                @if let Some(revision) = &attempt.revision { (commit(revision)) }
                @if !attempt.failed.is_empty() { span.clip.muted { (attempt.failed.join(", ")) } }
                @if let Some(run) = &attempt.run_id { a href={ "runs/" (run) } { "Run" } }
            }
        }
    }
}

fn legend() -> Markup {
    html! {
        h2 { "Choose a span for its details" }
        dl.facts.legend {
            dt { span.origin.gate { "gate" } } dd { "The gate did this, and recorded it itself." }
            dt { (reported()) } dd { "An agent sent this. It is no evidence, whatever it says." }
        }
        dl #keys .facts.legend hidden {
            dt { kbd { "↑" } " " kbd { "↓" } } dd { "Move between spans" }
            dt { kbd { "←" } " " kbd { "→" } } dd { "Collapse and expand" }
            dt { kbd { "e" } } dd { "Go to the next error" }
            dt { kbd { "Esc" } } dd { "Close the details" }
        }
    }
}

pub async fn page(visit: Visit, Path(id): Path<String>) -> Result<Page, Refusal> {
    let view = View::load(&visit, &id).await?;
    spawn_blocking(move || view.page()).await.map_err(Refusal::unavailable)
}

pub async fn span_page(visit: Visit, Path((id, key)): Path<(String, String)>) -> Result<Page, Refusal> {
    let view = View::load(&visit, &id).await?;
    let row = view.trace.rows.iter().zip(&view.keys).find_map(|(row, known)| (*known == key).then_some(row));
    let row = row
        .ok_or_else(|| Refusal::not_found("This span is not here", "The trace has no span with that id."))?;
    let summary = &view.trace.summary;
    let body = html! {
        p.crumbs { a href="traces" { "Traces" } a href={ "traces/" (summary.trace_id) "#" (key) } { (summary.name) } }
        div.card.narrow { (details::render(&view, row)) }
    };
    Ok(Page::new(&row.span.name, body))
}
