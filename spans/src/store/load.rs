//! Reads a trace together with those that are linked to it.

use std::sync::LazyLock;

use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::Value;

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

pub(super) fn find(db: &Connection, trace_id: &str) -> Result<Option<i64>> {
    Ok(db.query_row("SELECT id FROM traces WHERE trace_id = ?", [trace_id], |row| row.get(0)).optional()?)
}

pub(super) fn trace(db: &Connection, trace_id: &str) -> Result<Option<Trace>> {
    let Some(trace) = find(db, trace_id)? else { return Ok(None) };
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
    let summary = Summary { trace_id: trace_id.into(), ..sum_up(db, &linked)? };
    Ok(Some(Trace::new(summary, spans, loaded.len() < linked.len())))
}

/// As its page has it. Its id is the agent's, where one is linked.
pub(super) fn summary(db: &Connection, trace: i64) -> Result<Summary> {
    sum_up(db, &linked(db, trace)?)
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

fn sum_up(db: &Connection, linked: &[Linked]) -> Result<Summary> {
    let traces = linked.iter().map(|linked| linked.trace).collect::<Value>().to_string();
    let mut first = db.prepare_cached(
        "SELECT trace_id, name, service FROM traces WHERE id IN (SELECT value FROM json_each(?1))
         ORDER BY reported_spans = 0, id != ?2, start_ns LIMIT 1",
    )?;
    let (trace_id, name, service) =
        first.query_row((&traces, linked.first().map(|own| own.trace)), |row| row.try_into())?;
    // The `+` keeps SQLite from reading every trace's repository.
    let mut repositories = db.prepare_cached(
        "SELECT DISTINCT repository_id, value FROM marks
         WHERE trace IN (SELECT value FROM json_each(?)) AND +kind = 'repository' ORDER BY value",
    )?;
    let read = |row: &Row| Ok(Repository { id: row.get(0)?, name: row.get(1)? });
    let repositories = repositories.query_map([&traces], read)?.collect::<Result<_, _>>()?;
    let mut latest = db.prepare_cached(
        "SELECT verdict, work ->> '$.\"vcs.change.title\"', work ->> '$.\"mergegate.author\"',
                (SELECT CAST(value AS INTEGER) FROM marks WHERE trace = id AND +kind = 'pull')
         FROM traces WHERE id IN (SELECT value FROM json_each(?)) ORDER BY verdict_ns DESC LIMIT 1",
    )?;
    let (verdict, title, author, pull) = latest.query_row([&traces], |row| row.try_into())?;
    let mut sums = db.prepare_cached(
        "SELECT min(start_ns), max(end_ns) - min(start_ns), sum(spans), sum(reported_spans), sum(errors),
                sum(input_tokens), sum(output_tokens), sum(cached_tokens), sum(cost_usd),
                sum(model_calls), sum(tool_calls), sum(judge_tokens), max(received_ns)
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
            model_calls: number(9)?,
            tool_calls: number(10)?,
            judge_tokens: number(11)?,
            received_ns: number(12)?,
            verdict,
            title,
            author,
            pull,
            repositories,
        })
    })?)
}
