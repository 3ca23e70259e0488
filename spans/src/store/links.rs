//! Any commit can name any trace, so a trace links only to runs of the repositories of its senders' tokens.

use std::collections::BTreeSet;

use rusqlite::{Connection, params};

use super::fault::Result;

/// The SQL condition for two traces. A local run has no repository id, and any trace may link to it.
pub(super) fn may_link(agent: &str, run: &str) -> String {
    // The `+` keeps SQLite from reading every trace's repository.
    format!(
        "NOT EXISTS (SELECT 1 FROM marks own
            WHERE own.trace = {run} AND +own.kind = 'repository' AND own.repository_id NOT NULL AND NOT EXISTS (
                SELECT 1 FROM marks token WHERE token.trace = {agent} AND token.kind = 'token_repository'
                    AND token.value = CAST(own.repository_id AS TEXT)))"
    )
}

/// Whether a token of these repositories may add to the trace. If so, the trace is left with the repositories
/// that all its senders share, so that no later sender can widen its audience.
pub(super) fn admit(db: &Connection, trace: i64, has_senders: bool, sender: &BTreeSet<u64>) -> Result<bool> {
    let mut marked = db.prepare_cached(
        "SELECT repository_id FROM marks WHERE trace = ? AND +kind = ? AND repository_id NOT NULL",
    )?;
    let kind = if has_senders { "token_repository" } else { "repository" };
    let owners: BTreeSet<u64> =
        marked.query_map(params![trace, kind], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let shared = if owners.is_empty() && !has_senders { sender.clone() } else { &owners & sender };
    if shared.is_empty() && !owners.is_empty() {
        return Ok(false);
    }
    if !has_senders || shared != owners {
        db.prepare_cached("DELETE FROM marks WHERE trace = ? AND kind = 'token_repository'")?
            .execute([trace])?;
        let mut mark = db.prepare_cached("INSERT INTO marks VALUES (?, 'token_repository', ?, ?)")?;
        for id in shared {
            mark.execute(params![trace, id.to_string(), id])?;
        }
    }
    Ok(true)
}

/// Links each run that names an agent by an id, as a trailer would, to the last trace with that id to have begun
/// before it. Either side may arrive first, and `trace` is the one that has just grown.
pub(super) fn to_callers(db: &Connection, trace: i64) -> Result<()> {
    const HOUR_NS: i64 = 3_600_000_000_000;
    let mut runs = db.prepare_cached(
        "SELECT trace FROM marks WHERE trace = ?1 AND +kind = 'caller'
         UNION SELECT run.trace FROM marks agent CROSS JOIN marks run ON run.kind = 'caller' AND run.value = agent.value
             WHERE agent.trace = ?1 AND +agent.kind = 'agent_id'",
    )?;
    let mut link = db.prepare_cached(
        "INSERT INTO marks SELECT run.id, 'trailer', agent.trace_id, NULL
         FROM traces run CROSS JOIN marks named ON named.trace = run.id AND +named.kind = 'caller'
             CROSS JOIN marks own ON own.kind = 'agent_id' AND own.value = named.value
             CROSS JOIN traces agent ON agent.id = own.trace
         WHERE run.id = ?1 AND agent.start_ns <= run.start_ns AND agent.end_ns > run.start_ns - ?2
         ORDER BY agent.start_ns DESC LIMIT 1",
    )?;
    for run in runs.query_map([trace], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()? {
        db.prepare_cached("DELETE FROM marks WHERE trace = ? AND kind = 'trailer'")?.execute([run])?;
        link.execute([run, HOUR_NS])?;
    }
    Ok(())
}
