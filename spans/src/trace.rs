//! A trace as rows, ready to show.

mod parents;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use self::parents::Placement;
use crate::dialects;
use crate::span::{CLAIMED_VERDICT, Kind, Origin, Span, Usage};

#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    pub summary: Summary,
    /// Depth first, with siblings in order of their start. Codex's spans about its own functions are left out.
    pub rows: Vec<Row>,
    pub attempts: Vec<Attempt>,
    /// Too much is linked to it to load all.
    pub incomplete: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub trace_id: String,
    pub name: String,
    pub service: Option<String>,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub spans: u64,
    pub reported_spans: u64,
    pub errors: u64,
    /// The agent's, as are the calls.
    pub usage: Usage,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub judge_tokens: u64,
    /// When its latest span arrived.
    pub received_ns: u64,
    /// Of the gate's latest run, as are the next three, and never an agent's claim. Advice has only `pull`.
    pub verdict: Option<String>,
    pub title: Option<String>,
    pub author: Option<String>,
    pub pull: Option<u64>,
    /// Of all that opening the trace shows, by the gate's own spans.
    pub repositories: Vec<Repository>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Repository {
    pub id: Option<u64>,
    pub name: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub span: Span,
    pub depth: usize,
    pub parent: Option<usize>,
    /// So many of the next rows are below this one.
    pub descendants: usize,
    pub placement: Placement,
    /// Another row has its id.
    pub duplicate: bool,
    /// Of a tool, the chat that asked for it.
    pub asked_by: Option<usize>,
    /// Of a chat, the tools that it asked for.
    pub calls: Vec<usize>,
}

/// One turn of the verify loop.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub row: usize,
    pub origin: Origin,
    pub run_id: Option<String>,
    pub revision: Option<String>,
    /// Only ever the gate's word.
    pub verdict: Option<String>,
    /// What a reported attempt says of itself.
    pub claimed: Option<String>,
    /// The names of its checks that failed.
    pub failed: Vec<String>,
}

impl Trace {
    pub(crate) fn new(summary: Summary, mut spans: Vec<Span>, incomplete: bool) -> Self {
        spans.sort_by_key(|span| span.start_ns);
        let mut rows = in_tree_order(spans);
        pair_tool_calls(&mut rows);
        Self { summary, attempts: attempts(&rows), rows, incomplete }
    }
}

fn in_tree_order(spans: Vec<Span>) -> Vec<Row> {
    let (mut parents, placements): (Vec<_>, Vec<_>) = parents::places(&spans).into_iter().unzip();
    let has_calls = spans.iter().any(|span| matches!(span.kind, Kind::Chat | Kind::Tool));
    let is_left_out = Vec::from_iter(spans.iter().map(|span| has_calls && dialects::is_internal(span)));
    // Each jump halves what is left of the way to an ancestor that is shown.
    while let Some(lifted) = lift(&parents, &is_left_out) {
        parents = lifted;
    }
    let mut uses: HashMap<(&str, &str), usize> = HashMap::with_capacity(spans.len());
    spans.iter().for_each(|span| *uses.entry((&span.trace_id, &span.span_id)).or_default() += 1);
    let duplicates: Vec<bool> =
        spans.iter().map(|span| uses[&(&*span.trace_id, &*span.span_id)] > 1).collect();
    let mut children = vec![Vec::new(); spans.len()];
    let mut unvisited = Vec::new();
    for (index, parent) in parents.iter().enumerate().rev().filter(|(index, _)| !is_left_out[*index]) {
        match parent {
            Some(parent) => children[*parent].push(index),
            None => unvisited.push((index, None, 0)),
        }
    }
    let mut spans: Vec<Option<Span>> = spans.into_iter().map(Some).collect();
    let mut rows = Vec::with_capacity(spans.len());
    while let Some((index, parent, depth)) = unvisited.pop() {
        unvisited.extend(children[index].iter().map(|child| (*child, Some(rows.len()), depth + 1)));
        rows.extend(spans[index].take().map(|span| Row {
            span,
            depth,
            parent,
            descendants: 0,
            placement: placements[index],
            duplicate: duplicates[index],
            asked_by: None,
            calls: Vec::new(),
        }));
    }
    for index in (0..rows.len()).rev() {
        if let Some(parent) = rows[index].parent {
            rows[parent].descendants += rows[index].descendants + 1;
        }
    }
    rows
}

/// `None` once no span's parent is left out.
fn lift(parents: &[Option<usize>], is_left_out: &[bool]) -> Option<Vec<Option<usize>>> {
    let hidden = |parent: &Option<usize>| parent.filter(|parent| is_left_out[*parent]);
    let lifted = parents.iter().map(|parent| hidden(parent).map_or(*parent, |hidden| parents[hidden]));
    parents.iter().any(|parent| hidden(parent).is_some()).then(|| lifted.collect())
}

/// Some models use an id again, so a tool answers the latest chat before it that has its id.
fn pair_tool_calls(rows: &mut [Row]) {
    let mut by_start: Vec<usize> =
        (0..rows.len()).filter(|row| !rows[*row].span.tool_call_ids.is_empty()).collect();
    by_start.sort_by_key(|row| (rows[*row].span.start_ns, rows[*row].span.kind != Kind::Chat));
    let mut askers = HashMap::new();
    let mut pairs = Vec::new();
    for row in by_start {
        let span = &rows[row].span;
        let mut calls = span.tool_call_ids.iter().map(|id| (&span.trace_id, span.origin, id));
        match span.kind {
            Kind::Chat => askers.extend(calls.map(|call| (call, row))),
            Kind::Tool => pairs.extend(calls.find_map(|call| Some((*askers.get(&call)?, row)))),
            _ => {}
        }
    }
    for (chat, tool) in pairs {
        rows[chat].calls.push(tool);
        rows[tool].asked_by = Some(chat);
    }
}

fn attempts(rows: &[Row]) -> Vec<Attempt> {
    let mut attempts: Vec<Attempt> = Vec::new();
    // Of each row, the nearest attempt that it is part of.
    let mut within: Vec<Option<usize>> = Vec::with_capacity(rows.len());
    for (row, Row { span, parent, .. }) in rows.iter().enumerate() {
        let claimed = span.text(CLAIMED_VERDICT).filter(|_| span.kind == Kind::Claim);
        let outer = parent.and_then(|parent| within[parent]);
        if span.kind == Kind::Run || (claimed.is_some() && outer.is_none()) {
            within.push(Some(attempts.len()));
            attempts.push(Attempt {
                row,
                origin: span.origin,
                run_id: span.run_id(),
                revision: span.revision(),
                verdict: span.verdict(),
                claimed: claimed.map(str::to_owned),
                failed: Vec::new(),
            });
        } else {
            within.push(outer);
            if let Some(attempt) =
                outer.filter(|_| span.error && matches!(span.kind, Kind::Verify | Kind::Claim))
            {
                attempts[attempt].failed.push(span.name.clone());
            }
        }
    }
    attempts.sort_by_key(|attempt| rows[attempt.row].span.start_ns);
    attempts
}
