//! One trace: its totals, the turns of its verify loop, and its waterfall.

mod details;
mod view;
mod waterfall;

use axum::extract::Path;
use maud::{Markup, html};
use mergegate_spans::{Attempt, Origin};
use tokio::task::spawn_blocking;

use self::view::View;
use crate::assets;
use crate::page::{Page, Refusal, Result};
use crate::parts::{ago_ns, amount, commit, dollars, duration, notice, reported, verdict_of};
use crate::visit::Visit;

const ATTEMPTS_SHOWN: usize = 50;

fn overview(view: &View) -> Page {
    let summary = &view.trace.summary;
    let usage = summary.usage;
    let has_tokens = usage.input_tokens > 0 || usage.output_tokens > 0;
    let totals = [
        ("Duration", Some(duration(view.duration_ns))),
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
                    span { (ago_ns(view.start_ns)) }
                    span { code { (summary.trace_id) } }
                }
            }
            dl.totals {
                @for (name, value) in totals { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } }
            }
        }
        @if view.trace.incomplete { (notice("More is linked to this trace than one page can hold. The oldest of it is left out.")) }
        (verify_loop(view))
        div.trace { (waterfall::render(view)) aside #panel .card aria-live="polite" { (legend()) } }
        script type="module" src=(assets::url("waterfall.js")) {}
    };
    Page::new(&summary.name, body)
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

pub async fn page(visit: Visit, Path(id): Path<String>) -> Result<Page> {
    let view = View::load(&visit, &id).await?;
    spawn_blocking(move || overview(&view)).await.map_err(Refusal::unavailable)
}

pub async fn span_page(visit: Visit, Path((id, key)): Path<(String, String)>) -> Result<Page> {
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
