//! A trace's spans as rows on one time axis.

use maud::{Markup, html};
use mergegate_spans::{Placement, Row};

use super::view::{View, result_of};
use crate::parts::{amount, dollars, duration};

/// Browsers lay out only the blocks that are in view.
const ROWS_IN_A_BLOCK: usize = 100;
/// The style sheet has a class for each indent up to this.
const DEEPEST_INDENT: usize = 12;

pub(super) fn render(view: &View) -> Markup {
    html! {
        section.card.waterfall {
            div.ruler {
                div #tools hidden {
                    button #collapse .quiet type="button" { "Collapse all" }
                    button #expand .quiet type="button" { "Expand all" }
                    button #next-error .quiet type="button" disabled[view.trace.summary.errors == 0] { "Next error" }
                }
                div.ticks aria-hidden="true" {
                    span { "0" } span { (duration(view.duration_ns / 2)) } span { (duration(view.duration_ns)) }
                }
            }
            div #spans role="tree" aria-label="Spans" {
                @for (block, rows) in view.trace.rows.chunks(ROWS_IN_A_BLOCK).enumerate() {
                    div.block[rows.len() == ROWS_IN_A_BLOCK] role="none" {
                        @for (index, it) in rows.iter().enumerate() { (row(view, block * ROWS_IN_A_BLOCK + index, it)) }
                    }
                }
            }
        }
    }
}

fn row(view: &View, index: usize, row: &Row) -> Markup {
    let span = &row.span;
    let percent = |ns: u64| (ns as f64 / view.duration_ns.max(1) as f64 * 100.0).min(100.0);
    let (start, width) = (percent(span.start_ns.saturating_sub(view.start_ns)), percent(span.duration_ns()));
    let origin = span.origin;
    let oddity = match row.placement {
        _ if row.duplicate => Some("duplicate"),
        Placement::Orphan => Some("orphan"),
        Placement::Cycle => Some("cycle"),
        _ => None,
    };
    html! {
        a class={ "span " (origin) " " (span.kind) " d" (row.depth.min(DEEPEST_INDENT)) @if span.error { " failed" } }
            id=[view.keys.get(index)] href=(view.url(index)) role="treeitem" aria-level=(row.depth + 1)
            aria-expanded=[(row.descendants > 0).then_some("true")] {
            span.origin.(origin) { (origin) }
            span.name {
                i {}
                bdi { (span.name) @if let Some(subject) = &span.subject { " " small { (subject) } } }
                @if let Some(result) = result_of(span) { (result) } @else if span.error { b { "error" } }
                @if let Some(oddity) = oddity { span.tag { (oddity) } }
                @if let Some(usage) = span.usage {
                    small {
                        (amount(usage.input_tokens)) " in, " (amount(usage.output_tokens)) " out"
                        @if let Some(cost) = usage.cost_usd { ", " (dollars(cost)) }
                    }
                }
            }
            svg aria-hidden="true" { rect x=(format!("{:.2}%", start.min(99.6))) width=(format!("{:.2}%", width.max(0.4))) {} }
            span.time { (duration(span.duration_ns())) }
        }
    }
}
