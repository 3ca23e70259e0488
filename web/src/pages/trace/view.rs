//! A trace that the visitor may see.

use std::collections::HashMap;

use maud::Markup;
use mergegate_spans::{Kind, Span, Trace};

use crate::auth::Right;
use crate::page::{Refusal, Result};
use crate::parts::verdict_of;
use crate::visit::Visit;

/// A trace with what its parts need to link to each other.
pub struct View {
    pub trace: Trace,
    /// Of each row. Unlike an index, it stays the same when late spans arrive.
    pub keys: Vec<String>,
    pub start_ns: u64,
    pub duration_ns: u64,
}

impl View {
    pub async fn load(visit: &Visit, id: &str) -> Result<Self> {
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

    pub fn url(&self, row: usize) -> String {
        format!("traces/{}/spans/{}", self.trace.summary.trace_id, self.keys.get(row).map_or("", |key| key))
    }
}

/// Only the gate's own spans are of these kinds.
pub fn result_of(span: &Span) -> Option<Markup> {
    match span.kind {
        Kind::Run => Some(verdict_of(span.verdict().as_deref())),
        Kind::Verify => Some(verdict_of(span.text("mergegate.status"))),
        _ => None,
    }
}
