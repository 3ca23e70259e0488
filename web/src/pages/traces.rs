//! Searching traces.

use std::time::Duration;

use axum::extract;
use maud::{Markup, html};
use mergegate_core::words::{count, short};
use mergegate_spans::{Origin, Query, Summary};
use serde::Deserialize;

use crate::page::{Page, Refusal, Result};
use crate::parts::{
    Look, VERDICTS, ago_ns, calls, duration, empty, link, prose, reported, select, spending, trace_title,
    verdict_of, whose,
};
use crate::repos::{chosen, select_repository};
use crate::visit::{TraceScope, Visit};

const TRACES_ON_A_PAGE: usize = 50;
const MOST_SEARCHED: usize = 5000;
const KINDS: [(&str, &str); 5] = [
    ("", "All traces"),
    ("agents", "Agents"),
    ("gate", "The gate"),
    ("errors", "With errors"),
    ("all", "Webhooks too"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    repo: String,
    text: String,
    show: String,
    verdict: String,
    /// Counts only what the visitor may see. The store's own cursor would tell of hidden traces.
    skip: usize,
}

impl Asked {
    fn link(&self, skip: usize) -> String {
        let Self { repo, text, show, verdict, .. } = self;
        link(
            "traces",
            &[
                ("repo", repo),
                ("text", text),
                ("show", show),
                ("verdict", verdict),
                ("skip", &skip.to_string()),
            ],
        )
    }
}

async fn search(visit: &Visit, mut query: Query, scope: &TraceScope, wanted: usize) -> Result<Vec<Summary>> {
    let (mut visible, mut searched) = (Vec::new(), 0);
    while visible.len() < wanted && searched < MOST_SEARCHED {
        let found = visit.site.spans.search(query.clone()).await.map_err(Refusal::unavailable)?;
        searched += found.traces.len();
        visible.extend(found.traces.into_iter().filter(|trace| scope.covers(trace)));
        let Some(next) = found.next else { break };
        query.before = Some(next);
    }
    Ok(visible)
}

pub async fn page(visit: Visit, extract::Query(asked): extract::Query<Asked>) -> Result<Page> {
    let scope = visit.trace_scope().await?;
    if scope.is_empty() {
        let right = visit.trace_access();
        let why = format!("Seeing a repository's traces needs {right} access to it, or the admin token.");
        let body = empty("Traces are private", prose(&why));
        return Ok(Page { offers_sign_in: true, ..Page::new("Traces", body) });
    }
    let repos = visit.repositories(visit.trace_access()).await?;
    // A repository that stayed chosen from another section may be one whose traces are closed.
    let repo = chosen(&repos, &asked.repo).unwrap_or_default().filter(|_| !visit.is_local());
    let query = Query {
        text: asked.text.clone(),
        repository: repo.map(|repo| repo.at.full_name.clone()).unwrap_or_default(),
        verdict: asked.verdict.clone(),
        errors_only: asked.show == "errors",
        origin: [("agents", Origin::Reported), ("gate", Origin::Gate)]
            .into_iter()
            .find_map(|(word, origin)| (asked.show == word).then_some(origin)),
        deliveries: asked.show == "all",
        limit: TRACES_ON_A_PAGE + 1,
        ..Query::default()
    };
    let end = asked.skip.saturating_add(TRACES_ON_A_PAGE);
    let found = search(&visit, query, &scope, end.saturating_add(1)).await?;
    let body = html! {
        div.heading {
            h1 { "Traces" }
            form.filters action="traces" role="search" {
                input type="search" name="text" value=(asked.text) aria-label="Search traces"
                    placeholder="Title, author, #12, tool or error";
                (select_repository(&repos, repo, true))
                (select("show", "Show", &asked.show, &KINDS))
                (select("verdict", "Verdict", &asked.verdict, &VERDICTS))
                button { "Search" }
            }
        }
        @if found.len() > asked.skip {
            ul.card.list.traces { @for trace in found.iter().take(end).skip(asked.skip) { (row(trace)) } }
        } @else if [&asked.text, &asked.show, &asked.verdict].iter().all(|it| it.is_empty()) && asked.skip == 0 {
            (empty("No traces yet", prose(
                "Each run leaves one. To add an agent's, point its `OTEL_EXPORTER_OTLP_ENDPOINT` at this host and port.",
            )))
        } @else {
            (empty("No trace matches", html! { a href="traces" { "Clear the search" } " to see all traces." }))
        }
        nav.paging aria-label="Pages" {
            @if asked.skip > 0 { a.button href=(asked.link(asked.skip.saturating_sub(TRACES_ON_A_PAGE))) { "← Newer" } }
            @if found.len() > end { a.button rel="next" href=(asked.link(end)) { "Older →" } }
        }
    };
    let refresh = (visit.is_local() && asked.skip == 0).then_some(Duration::from_secs(3));
    Ok(Page { refresh, repository: repo.map(|repo| repo.at.id), ..Page::new("Traces", body) })
}

fn row(trace: &Summary) -> Markup {
    html! {
        li id={ "trace-" (trace.trace_id) } {
            span { @if trace.reported_spans > 0 { (reported()) } @else { span.origin.gate { "gate" } } }
            div.subject {
                a.title href={ "traces/" (trace.trace_id) } { (trace_title(trace)) }
                div.meta {
                    @if let Some(service) = trace.service.as_ref().filter(|_| trace.reported_spans > 0) { span { (service) } }
                    (whose(trace))
                    span { code { (short(&trace.trace_id)) } }
                }
            }
            div.why {
                div.meta {
                    @if trace.model_calls + trace.tool_calls > 0 { span { (calls(trace)) } }
                    span { (count(trace.spans as usize, "span")) }
                    span { (duration(trace.duration_ns)) }
                    (spending(trace))
                    @if trace.errors > 0 { span.fault { (Look::Error.icon()) (count(trace.errors as usize, "error")) } }
                }
            }
            span.latest title="The gate's latest verdict" {
                @if trace.verdict.is_some() { (verdict_of(trace.verdict.as_deref())) }
            }
            (ago_ns(trace.start_ns))
        }
    }
}
