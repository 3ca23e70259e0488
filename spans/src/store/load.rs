//! Reads a trace together with those that are linked to it.

use std::sync::LazyLock;

use rusqlite::{Connection, OptionalExtension, Row};

use super::fault::{Fault, Result};
use super::links::may_link;
use super::write::{MOST_BYTES, MOST_SPANS};
use crate::span::Usage;
use crate::trace::{Repository, Summary, Trace};

/// The trace itself, the agents' traces that lead to it, and then the gate's work on what those agents made.
static LINKED: LazyLock<String> = LazyLock::new(|| {
    format!(
        "WITH leads (trace) AS (
            SELECT id FROM traces WHERE reported_spans
                AND trace_id IN (SELECT value FROM marks WHERE trace = ?1 AND kind = 'trailer')
            UNION SELECT trace FROM marks WHERE kind = 'reported_revision'
                AND value IN (SELECT value FROM marks WHERE trace = ?1 AND kind = 'judged_revision')
        ), agents (trace) AS (
            SELECT id FROM traces WHERE id = ?1 AND reported_spans UNION SELECT trace FROM leads WHERE {}
        ), by_trailer (agent, trace) AS (
            SELECT id, run.trace FROM traces CROSS JOIN marks run ON run.kind = 'trailer' AND run.value = trace_id
            WHERE id IN agents AND {}
        ), revisions (agent, value) AS (
            SELECT trace, value FROM marks WHERE trace IN agents AND +kind = 'reported_revision'
            UNION SELECT agent, value FROM by_trailer CROSS JOIN marks USING (trace) WHERE +kind = 'judged_revision'
        )
        SELECT id, spans, bytes FROM traces WHERE id IN (
            SELECT ?1 UNION SELECT trace FROM agents UNION SELECT trace FROM by_trailer
            UNION SELECT run.trace FROM revisions CROSS JOIN marks run USING (value)
                WHERE run.kind = 'judged_revision' AND {})
        ORDER BY id != ?1, id NOT IN agents, id DESC",
        may_link("leads.trace", "?1"),
        may_link("traces.id", "run.trace"),
        may_link("revisions.agent", "run.trace"),
    )
});

struct Linked {
    trace: i64,
    spans: usize,
    bytes: usize,
}

pub(super) fn trace(db: &Connection, trace_id: &str) -> Result<Option<Trace>> {
    let found = db.query_row("SELECT id FROM traces WHERE trace_id = ?", [trace_id], |row| row.get(0));
    let Some(trace) = found.optional()? else { return Ok(None) };
    let linked = linked(db, trace)?;
    let (mut spans, mut bytes, mut loaded) = (Vec::new(), 0, Vec::new());
    let mut bodies = db.prepare("SELECT body FROM spans WHERE trace = ? ORDER BY rowid")?;
    for next in &linked {
        let fits = spans.len() + next.spans <= 2 * MOST_SPANS && bytes + next.bytes <= 2 * MOST_BYTES;
        if fits || loaded.is_empty() {
            let mut rows = bodies.query([next.trace])?;
            while let Some(row) = rows.next()? {
                spans.push(serde_json::from_str(row.get_ref(0)?.as_str().map_err(|_| Fault::Damaged)?)?);
            }
            bytes += next.bytes;
            loaded.push(next.trace);
        }
    }
    let summary = Summary { trace_id: trace_id.into(), ..sum_up(db, &loaded, &linked)? };
    Ok(Some(Trace::new(summary, spans, loaded.len() < linked.len())))
}

/// With the numbers of this one trace.
pub(super) fn summary(db: &Connection, trace: i64) -> Result<Summary> {
    let linked = linked(db, trace)?;
    let mut summary = sum_up(db, &[trace], &linked)?;
    if summary.reported_spans > 0 {
        summary.verdict = latest_verdict(db, &ids_of(&linked))?;
    }
    Ok(summary)
}

pub(super) fn trace_of_run(db: &Connection, run_id: &str) -> Result<Option<String>> {
    let sql = "SELECT trace_id FROM marks JOIN traces ON id = trace WHERE marks.kind = 'run' AND value = ?
               ORDER BY id DESC";
    Ok(db.query_row(sql, [run_id], |row| row.get(0)).optional()?)
}

fn linked(db: &Connection, trace: i64) -> Result<Vec<Linked>> {
    let mut linked = db.prepare_cached(&LINKED)?;
    let read = |row: &Row| Ok(Linked { trace: row.get(0)?, spans: row.get(1)?, bytes: row.get(2)? });
    linked.query_and_then([trace], read)?.collect()
}

fn sum_up(db: &Connection, traces: &[i64], linked: &[Linked]) -> Result<Summary> {
    let traces = serde_json::to_string(traces)?;
    let mut first = db.prepare_cached(
        "SELECT trace_id, name, service FROM traces WHERE id IN (SELECT value FROM json_each(?))
         ORDER BY reported_spans = 0, start_ns LIMIT 1",
    )?;
    let (trace_id, name, service) = first.query_row([&traces], |row| row.try_into())?;
    // The `+` keeps SQLite from reading every trace's repository.
    let mut repositories = db.prepare_cached(
        "SELECT DISTINCT repository_id, value FROM marks
         WHERE trace IN (SELECT value FROM json_each(?)) AND +kind = 'repository' ORDER BY value",
    )?;
    let read = |row: &Row| Ok(Repository { id: row.get(0)?, name: row.get(1)? });
    let repositories = repositories.query_map([ids_of(linked)], read)?.collect::<Result<_, _>>()?;
    let verdict = latest_verdict(db, &traces)?;
    let mut sums = db.prepare_cached(
        "SELECT min(start_ns), max(end_ns) - min(start_ns), sum(spans), sum(reported_spans), sum(errors),
                sum(input_tokens), sum(output_tokens), sum(cached_tokens), sum(cost_usd)
         FROM traces WHERE id IN (SELECT value FROM json_each(?))",
    )?;
    Ok(sums.query_row([&traces], |row| {
        let number = |column: usize| row.get::<_, Option<u64>>(column).map(Option::unwrap_or_default);
        Ok(Summary {
            trace_id,
            name,
            service,
            start_ns: number(0)?,
            duration_ns: number(1)?,
            spans: number(2)?,
            reported_spans: number(3)?,
            errors: number(4)?,
            usage: Usage {
                input_tokens: number(5)?,
                output_tokens: number(6)?,
                cached_tokens: number(7)?,
                cost_usd: row.get(8)?,
            },
            verdict,
            repositories,
        })
    })?)
}

fn latest_verdict(db: &Connection, traces: &str) -> Result<Option<String>> {
    let mut latest = db.prepare_cached(
        "SELECT verdict FROM traces WHERE id IN (SELECT value FROM json_each(?)) ORDER BY verdict_ns DESC LIMIT 1",
    )?;
    Ok(latest.query_row([traces], |row| row.get(0))?)
}

/// For `json_each`.
fn ids_of(linked: &[Linked]) -> String {
    linked.iter().map(|linked| linked.trace).collect::<serde_json::Value>().to_string()
}
