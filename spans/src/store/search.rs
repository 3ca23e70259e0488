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
    /// Each word is part of a name, service, model, tool, error type, repository, title or author, starts a trace id
    /// or a revision, or is a pull request's number. What is linked to a trace counts as part of it.
    pub text: String,
    pub repository: String,
    /// The gate's latest.
    pub verdict: String,
    pub errors_only: bool,
    /// The trace has spans of this origin.
    pub origin: Option<Origin>,
    /// Whether to list webhook deliveries too, and the traces in which Codex only starts or stops.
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

/// The SQL condition for the traces that `query` selects, and the agents' traces that are linked to them.
fn with_agents(query: &str) -> String {
    let marked = format!("({query})");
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
    for word in query.text.to_lowercase().replace('#', " #").split_whitespace().take(MOST_WORDS) {
        let by_mark = match word.strip_prefix('#').filter(|number| number.parse::<u64>().is_ok()) {
            Some(_) => "SELECT trace FROM marks WHERE kind = 'pull' AND value = substr($, 2)",
            None => {
                "SELECT id FROM traces WHERE instr(trace_id, $) = 1 OR verdict = $ UNION SELECT trace FROM marks
                 WHERE kind = 'text' AND instr(value, $) OR kind = 'revision' AND instr(value, $) = 1 OR kind = 'pull' AND value = $"
            }
        };
        require(&with_agents(by_mark), word.trim_start_matches('@'));
    }
    let of_repository = "SELECT trace FROM marks WHERE kind = 'repository' AND value = $ COLLATE NOCASE";
    require(&with_agents(of_repository), &query.repository);
    require(&with_agents("SELECT id FROM traces WHERE verdict = $"), &query.verdict);
    require("id < CAST($ AS INTEGER)", query.before.as_deref().unwrap_or_default());
    let with_errors = with_agents("SELECT id FROM traces WHERE errors");
    let flags = [
        (query.errors_only, &*with_errors),
        (query.origin == Some(Origin::Reported), "reported_spans"),
        (query.origin == Some(Origin::Gate), "spans > reported_spans"),
        (
            !query.deliveries,
            "kind != 'delivery' AND (model_calls OR tool_calls OR ifnull(service, '') NOT LIKE 'codex%')",
        ),
    ];
    conditions.extend(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| format!(" AND ({flag})")));

    let limit = if query.limit == 0 { DEFAULT_LIMIT } else { query.limit.min(LARGEST_LIMIT) };
    let mut matching =
        db.prepare(&format!("SELECT id, trace_id FROM traces WHERE true{conditions} ORDER BY id DESC"))?;
    let (mut traces, mut last) = (Vec::new(), 0);
    for row in matching.query_map(params_from_iter(values), |row| <(i64, String)>::try_from(row))? {
        let (id, trace_id) = row?;
        let summary = summary(db, id)?;
        // A run that is shown inside an agent's trace is listed as that.
        let has_own_row = summary.trace_id == trace_id || query.origin == Some(Origin::Gate);
        let has_verdict = query.verdict.is_empty() || summary.verdict.as_ref() == Some(&query.verdict);
        if has_own_row && has_verdict {
            if traces.len() == limit {
                return Ok(Found { traces, next: Some(last.to_string()) });
            }
            traces.push(Summary { trace_id, ..summary });
            last = id;
        }
    }
    Ok(Found { traces, next: None })
}
