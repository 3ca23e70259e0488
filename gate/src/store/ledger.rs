use jiff::Timestamp;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::connection::{Store, execute, json, time};
use super::error::Result;
use crate::ledger::{Entry, Event, Matured, Merged};

/// A merge whose outcome is still open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Maturing {
    pub(crate) merged: Merged,
    /// Whether it broke the base, once the oracles have shown that.
    pub(crate) broke_base: Option<bool>,
    /// How often they could not.
    pub(crate) errors: u32,
}

/// A key that is there already adds nothing.
pub(super) fn append(
    db: &Connection,
    repository: Option<u64>,
    key: &str,
    at: Timestamp,
    event: &Event,
) -> Result<()> {
    // Not `OR IGNORE`, which would use up a number.
    let sql = "INSERT INTO ledger SELECT NULL, ?1, ?2, coalesce(
                   (SELECT full_name FROM repositories WHERE id = ?2),
                   (SELECT repository FROM runs WHERE repository_id = ?2 ORDER BY id DESC)), ?3, ?4
               WHERE NOT EXISTS (SELECT 1 FROM ledger WHERE key = ?3)";
    execute(db, sql, (at.as_second(), repository, key, serde_json::to_string(event)?))
}

fn merge_key(repository: u64, pull: u64) -> String {
    format!("merge {repository} {pull}")
}

fn put_maturing(db: &Connection, repository: u64, maturing: &Maturing) -> Result<()> {
    let row = (repository, maturing.merged.pull, serde_json::to_string(maturing)?);
    execute(db, "INSERT OR REPLACE INTO maturing VALUES (?, ?, ?)", row)
}

fn read_row(row: &Row<'_>) -> Result<Entry> {
    Ok(Entry { seq: row.get(0)?, at: time(row.get(1)?), repository: row.get(2)?, event: json(row, "event")? })
}

impl Store {
    /// Up to `limit` entries after the one numbered `after`, oldest first. A stop of all is in every repository's.
    pub(crate) async fn ledger(
        &self,
        repository: Option<u64>,
        since: Timestamp,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        let sql = "SELECT id, at, repository, event FROM ledger
                   WHERE id > ?3 AND at >= ?2 AND (?1 IS NULL OR repository_id IS NULL OR repository_id = ?1)
                   ORDER BY id LIMIT ?4";
        let after = i64::try_from(after).unwrap_or(i64::MAX);
        self.select(sql, (repository, since.as_second(), after, limit), read_row).await
    }

    pub(crate) async fn has_merge(&self, repository: u64, pull: u64) -> Result<bool> {
        self.exists("SELECT 1 FROM ledger WHERE key = ?", [merge_key(repository, pull)]).await
    }

    pub(crate) async fn add_merge(
        &self,
        repository: u64,
        merged: Merged,
        matures: bool,
        now: Timestamp,
    ) -> Result<()> {
        let (key, event) = (merge_key(repository, merged.pull), Event::merge(merged.clone()));
        let maturing = Maturing { merged, broke_base: None, errors: 0 };
        self.transact(move |db| {
            append(db, Some(repository), &key, now, &event)?;
            if matures { put_maturing(db, repository, &maturing) } else { Ok(()) }
        })
        .await
    }

    /// Oldest first.
    pub(crate) async fn maturing(&self, repository: u64) -> Result<Vec<Maturing>> {
        let sql = "SELECT * FROM maturing WHERE repository_id = ? ORDER BY state ->> '$.merged.merged_at'";
        self.select(sql, [repository], |row| json(row, "state")).await
    }

    /// Notes how far the merge has come, and enters its outcome if it has one.
    pub(crate) async fn mature(
        &self,
        repository: u64,
        maturing: Maturing,
        outcome: Option<Matured>,
        now: Timestamp,
    ) -> Result<()> {
        self.transact(move |db| {
            put_maturing(db, repository, &maturing)?;
            let Some(matured) = outcome else { return Ok(()) };
            let key = format!("outcome {repository} {} {}", matured.pull, matured.outcome);
            append(db, Some(repository), &key, now, &Event::Outcome(matured))
        })
        .await
    }

    pub(crate) async fn end_maturing(&self, repository: u64, pull: u64) -> Result<()> {
        self.execute("DELETE FROM maturing WHERE repository_id = ? AND pull = ?", [repository, pull]).await
    }
}
