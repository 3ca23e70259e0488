//! Finds traces, newest first.

use rusqlite::{Connection, params_from_iter};

use super::fault::Result;
use super::links::may_link;
use super::load::summary;
use crate::span::Origin;
use crate::trace::Summary;

const DEFAULT_LIMIT: usize = 50;
const LARGEST_LIMIT: usize = 200;
const MOST_WORDS: usize = 16;

/// An empty string matches anything.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Each word is part of a name, service, model, tool or repository, or starts a trace id or a revision.
    pub text: String,
    pub repository: String,
    pub errors_only: bool,
    /// The trace has spans of this origin.
    pub origin: Option<Origin>,
    /// Whether to list webhook deliveries too.
    pub deliveries: bool,
    /// `next` of the page before.
    pub before: Option<String>,
    /// Zero is the default.
    pub limit: usize,
}

pub struct Found {
    pub traces: Vec<Summary>,
    pub next: Option<String>,
}

/// The SQL condition for the traces of the repository `$`, and the agents' traces that are linked to them.
fn of_repository() -> String {
    let marked = "(SELECT trace FROM marks WHERE kind = 'repository' AND value = $ COLLATE NOCASE)";
    format!(
        "id IN {marked}
         OR id IN (SELECT agent.id FROM marks run CROSS JOIN traces agent ON agent.trace_id = run.value
             WHERE run.kind = 'trailer' AND run.trace IN {marked} AND {})
         OR id IN (SELECT agent.trace FROM marks run CROSS JOIN marks agent USING (value)
             WHERE run.kind = 'judged_revision' AND agent.kind = 'reported_revision' AND run.trace IN {marked} AND {})",
        may_link("agent.id", "run.trace"),
        may_link("agent.trace", "run.trace"),
    )
}

pub(super) fn search(db: &Connection, query: &Query) -> Result<Found> {
    let (mut conditions, mut values) = (String::new(), Vec::new());
    // In a condition, `$` stands for the value that comes with it.
    let mut require = |condition: &str, value: &str| {
        if !value.trim().is_empty() {
            values.push(value.trim().to_owned());
            conditions += &format!(" AND ({})", condition.replace('$', &format!("?{}", values.len())));
        }
    };
    for word in query.text.to_lowercase().split_whitespace().take(MOST_WORDS) {
        let condition = "instr(trace_id, $) = 1 OR EXISTS (SELECT 1 FROM marks WHERE trace = id
            AND (marks.kind = 'text' AND instr(value, $) OR marks.kind = 'revision' AND instr(value, $) = 1))";
        require(condition, word);
    }
    require(&of_repository(), &query.repository);
    require("id < CAST($ AS INTEGER)", query.before.as_deref().unwrap_or_default());
    let flags = [
        (query.errors_only, "errors"),
        (query.origin == Some(Origin::Reported), "reported_spans"),
        (query.origin == Some(Origin::Gate), "spans > reported_spans"),
        (!query.deliveries, "kind != 'delivery'"),
    ];
    conditions.extend(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| format!(" AND ({flag})")));

    let limit = if query.limit == 0 { DEFAULT_LIMIT } else { query.limit.min(LARGEST_LIMIT) };
    let mut matching =
        db.prepare(&format!("SELECT id FROM traces WHERE true{conditions} ORDER BY id DESC"))?;
    let rows = matching.query_map(params_from_iter(values), |row| row.get(0))?;
    let mut traces: Vec<i64> = rows.take(limit + 1).collect::<Result<_, _>>()?;
    let has_more = traces.len() > limit;
    traces.truncate(limit);
    Ok(Found {
        next: traces.last().filter(|_| has_more).map(i64::to_string),
        traces: traces.into_iter().map(|trace| summary(db, trace)).collect::<Result<_, _>>()?,
    })
}
