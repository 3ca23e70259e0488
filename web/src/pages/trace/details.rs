//! All that is stored of one span.

use maud::{Markup, html};
use mergegate_core::plain_text;
use mergegate_core::words::count;
use mergegate_spans::{Attributes, Origin, Placement, Row, Span};

use super::view::{View, result_of};
use crate::log;
use crate::pages::run::reason;
use crate::parts::{dollars, duration, fact, prose, reported};
use crate::source::Found;
use crate::visit::Visit;

/// For a step of a run, its reason and its log. A span holds neither, so they need the right to see the run.
pub(super) async fn step(visit: &Visit, view: &View, row: &Row) -> Option<Markup> {
    let upwards =
        || std::iter::successors(Some(row), |row| view.trace.rows.get(row.parent?)).map(|row| &row.span);
    let own = || upwards().take_while(|span| span.origin == Origin::Gate);
    let (rule, id) = (own().find_map(|span| span.text("mergegate.rule"))?, own().find_map(Span::run_id)?);
    let (Found::Finished(run), _) = visit.run(&id).await.ok()? else { return None };
    let result = run
        .record
        .results
        .iter()
        .filter(|result| &*result.rule == rule)
        .max_by_key(|result| result.status)?;
    Some(html! {
        p.reason {
            code.rule { (result.rule) } ": " (prose(reason(result)))
            @if let Some(name) = &result.log { " " a href=(log::url(&id, name)) { "Log" } }
        }
    })
}

pub(super) fn render(view: &View, row: &Row, step: Option<Markup>) -> Markup {
    let span = &row.span;
    let since_start = |ns: u64| duration(ns.saturating_sub(view.start_ns));
    let rows = |indexes: &[usize]| {
        let named =
            indexes.iter().filter_map(|index| Some((*index, &view.trace.rows.get(*index)?.span.name)));
        (!indexes.is_empty())
            .then(|| html! { @for (index, name) in named { div { a href=(view.url(index)) { (name) } } } })
    };
    let placement = match row.placement {
        Placement::Root | Placement::Child => None,
        Placement::Orphan => Some("Its parent has not arrived."),
        Placement::Cycle => Some("It was its own ancestor, and the loop is cut here."),
        Placement::ByTrailer => {
            Some("Here because the commit's Traceparent trailer, or the agent's call, names this trace.")
        }
        Placement::ByCaller => Some("Here because the agent asked for it, over MCP or by its stop hook."),
        Placement::ByRevision => Some("Here because the agent named the commit that it is about."),
    };
    let tokens = span.usage.map(|usage| {
        format!("{} in ({} cached), {} out", usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    });
    let result = result_of(span);
    html! {
        div #details .details {
            h2 { (span.name) }
            @match span.origin {
                Origin::Gate => p { span.origin.gate { "gate" } " The gate's own record." },
                Origin::Reported => p { (reported()) " An agent sent this. It is no evidence." },
            }
            @if span.error && result.is_none() {
                p.notice.fail { (span.status_message.as_deref().map_or("It ended in an error.".into(), plain_text)) }
            }
            @if let Some(step) = step { (step) }
            dl.facts {
                (fact("Result", result))
                (fact("Run", span.run_id().map(|run| html! { a href={ "runs/" (run) } { "Open its page" } })))
                (fact("Subject", span.subject.as_ref()))
                (fact("Took", Some(format!("{}, from {}", duration(span.duration_ns()), since_start(span.start_ns)))))
                (fact("Tokens", tokens))
                (fact("Reported cost", span.usage.and_then(|usage| usage.cost_usd).map(dollars)))
                (fact("Asked for by", rows(row.asked_by.as_slice())))
                (fact("Asked for", rows(&row.calls)))
                (fact("Place", placement))
                (fact("Span", Some(html! { code { (span.span_id) } @if row.duplicate { ", as is another" } })))
                (fact("Scope", span.scope.as_ref()))
            }
            @if !span.attributes.is_empty() { h3 { "Attributes" } (table(&span.attributes)) }
            @if !span.events.is_empty() { h3 { "Events" } }
            @for event in &span.events {
                p { (plain_text(&event.name)) span.muted { " at " (since_start(event.time_ns)) } }
                (table(&event.attributes))
            }
            @if !span.links.is_empty() { h3 { "Links" } }
            @for link in &span.links {
                p { a href={ "traces/" (link.trace_id) "#" (link.span_id) } { code { (link.trace_id) } } }
            }
            @if !span.resource.is_empty() { details { summary { "Resource" } (table(&span.resource)) } }
            @if span.withheld > 0 {
                p.muted { "Only metadata is stored: " (count(span.withheld as usize, "value")) " left out." }
            }
        }
    }
}

fn table(attributes: &Attributes) -> Markup {
    html! {
        dl.attributes {
            @for (key, value) in attributes {
                div { dt { (plain_text(key)) } dd { (value.as_str().map_or_else(|| value.to_string(), plain_text)) } }
            }
        }
    }
}
