//! One trace: its totals, the turns of its verify loop, and its waterfall.

mod details;
mod view;
mod waterfall;

use std::time::Duration;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_spans::{Attempt, Origin};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use self::view::View;
use crate::assets;
use crate::page::{Page, Refusal, Result};
use crate::parts::{
    ago_ns, amount, commit, dollars, duration, notice, reported, trace_title, verdict_of, whose,
};
use crate::visit::Visit;

const ATTEMPTS_SHOWN: usize = 50;
/// An open page looks for further spans if the last one came no longer ago than this.
const ARRIVING_FOR: Duration = Duration::from_secs(60 * 60);

fn overview(view: &View) -> Page {
    let summary = &view.trace.summary;
    let usage = summary.usage;
    let has_tokens = usage.input_tokens > 0 || usage.output_tokens > 0;
    let totals = [
        ("Duration", Some(duration(view.duration_ns))),
        ("Spans", Some(summary.spans.to_string())),
        ("Errors", Some(summary.errors.to_string())),
        ("Model calls", (summary.reported_spans > 0).then(|| summary.model_calls.to_string())),
        ("Tool calls", (summary.reported_spans > 0).then(|| summary.tool_calls.to_string())),
        ("Tokens in", has_tokens.then(|| amount(usage.input_tokens))),
        ("Tokens out", has_tokens.then(|| amount(usage.output_tokens))),
        ("Reported cost", usage.cost_usd.map(dollars)),
        ("Judges' tokens", (summary.judge_tokens > 0).then(|| amount(summary.judge_tokens))),
    ];
    let left_out = if view.trace.incomplete {
        0
    } else {
        (summary.spans as usize).saturating_sub(view.trace.rows.len())
    };
    let quiet_ns = Timestamp::now().as_nanosecond() - i128::from(summary.received_ns);
    let body = html! {
        div #overview data-spans=(summary.spans) data-arriving[quiet_ns < ARRIVING_FOR.as_nanos() as i128] {
            div.heading {
                div {
                    h1 { (trace_title(summary)) @if summary.reported_spans > 0 { " " (reported()) } }
                    p.meta {
                        @if let Some(service) = &summary.service { span { (service) } }
                        (whose(summary))
                        span { (ago_ns(view.start_ns)) }
                        span { code { (summary.trace_id) } }
                    }
                }
                dl.totals {
                    @for (name, value) in totals { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } }
                }
            }
            @if view.trace.incomplete { (notice("More is linked to this trace than one page can hold. The oldest of it is left out.")) }
            @if left_out > 0 { p.muted { (count(left_out, "span")) " about Codex's own functions are not shown." } }
            (verify_loop(view))
        }
        div.trace { (waterfall::render(view)) aside #panel .card aria-live="polite" { (legend()) } }
        script type="module" src=(assets::url("waterfall.js")) {}
    };
    Page::new(trace_title(summary), body)
}

fn verify_loop(view: &View) -> Markup {
    let lanes = [(Origin::Gate, "Judged by the gate"), (Origin::Reported, "The agent's own checks")];
    html! {
        @if view.trace.summary.reported_spans > 0 && !view.trace.attempts.is_empty() {
            section #attempts .card.attempts aria-label="The verify loop" {
                @for (origin, name) in lanes {
                    @let attempts: Vec<&Attempt> = view.trace.attempts.iter().filter(|it| it.origin == origin).collect();
                    @let earlier = attempts.len().saturating_sub(ATTEMPTS_SHOWN);
                    @if !attempts.is_empty() {
                        h2 { (name) }
                        ol class=(origin) {
                            @for (index, attempt) in attempts.iter().enumerate().skip(earlier) { (turn(view, index + 1, attempt)) }
                        }
                    }
                }
            }
        }
    }
}

fn turn(view: &View, number: usize, attempt: &Attempt) -> Markup {
    html! {
        li {
            a href=(view.url(attempt.row)) { "Attempt " (number) }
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

#[derive(Deserialize)]
pub struct Asked {
    /// How many spans the visitor's page has already.
    unless: Option<u64>,
}

pub async fn page(visit: Visit, Path(id): Path<String>, Query(asked): Query<Asked>) -> Result<Response> {
    if let Some(shown) = asked.unless
        && let Some(summary) = visit.site.spans.summary(&id).await.map_err(Refusal::unavailable)?
        && summary.spans == shown
        && visit.may_see_trace(&summary).await?
    {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let view = View::load(&visit, &id).await?;
    Ok(spawn_blocking(move || overview(&view)).await.map_err(Refusal::unavailable)?.into_response())
}

pub async fn span_page(visit: Visit, Path((id, key)): Path<(String, String)>) -> Result<Page> {
    let view = View::load(&visit, &id).await?;
    let row = view.trace.rows.iter().zip(&view.keys).find_map(|(row, known)| (*known == key).then_some(row));
    let row = row
        .ok_or_else(|| Refusal::not_found("This span is not here", "The trace has no span with that id."))?;
    let summary = &view.trace.summary;
    let body = html! {
        p.crumbs { a href="traces" { "Traces" } a href={ "traces/" (summary.trace_id) "#" (key) } { (trace_title(summary)) } }
        div.card.narrow { (details::render(&view, row, details::step(&visit, &view, row).await)) }
    };
    Ok(Page::new(&row.span.name, body))
}
