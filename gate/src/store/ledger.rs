use jiff::Timestamp;
use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};

use super::connection::{Store, time};
use super::error::StoreError;
use crate::decision::Decision;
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
    db: &Transaction<'_>,
    repository_id: Option<u64>,
    key: &str,
    at: Timestamp,
    event: &Event,
) -> Result<(), StoreError> {
    // Not `OR IGNORE`, which would use up a number.
    let query = "INSERT INTO ledger SELECT NULL, ?1, ?2, coalesce(
                     (SELECT full_name FROM repositories WHERE id = ?2),
                     (SELECT repository FROM runs WHERE repository_id = ?2 ORDER BY id DESC)), ?3, ?4
                 WHERE NOT EXISTS (SELECT 1 FROM ledger WHERE key = ?3)";
    db.prepare_cached(query)?.execute(params![
        at.as_second(),
        repository_id,
        key,
        serde_json::to_string(event)?
    ])?;
    Ok(())
}

pub(super) fn append_decision(
    db: &Transaction<'_>,
    repository_id: Option<u64>,
    at: Timestamp,
    decision: &Decision,
) -> Result<(), StoreError> {
    let key = format!("decision {}", decision.source);
    Event::decision(decision).map_or(Ok(()), |event| append(db, repository_id, &key, at, &event))
}

fn merge_key(repository_id: u64, pull: u64) -> String {
    format!("merge {repository_id} {pull}")
}

fn put_maturing(db: &Transaction<'_>, repository_id: u64, maturing: &Maturing) -> Result<(), StoreError> {
    let values = params![repository_id, maturing.merged.pull, serde_json::to_string(maturing)?];
    Ok(db.execute("INSERT OR REPLACE INTO maturing VALUES (?, ?, ?)", values).map(drop)?)
}

impl Store {
    /// Up to `limit` entries after the one numbered `after`, oldest first. A stop of all is in every repository's.
    pub(crate) async fn ledger(
        &self,
        repository_id: Option<u64>,
        since: Timestamp,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        self.transact(move |db| {
            let mut query = db.prepare_cached(
                "SELECT id, at, repository, event FROM ledger
                 WHERE id > ?3 AND at >= ?2 AND (?1 IS NULL OR repository_id IS NULL OR repository_id = ?1) ORDER BY id LIMIT ?4",
            )?;
            let after = i64::try_from(after).unwrap_or(i64::MAX);
            let rows = query.query_and_then(params![repository_id, since.as_second(), after, limit], |row| {
                let event = serde_json::from_str(&row.get::<_, String>(3)?)?;
                Ok(Entry { seq: row.get(0)?, at: time(row.get(1)?), repository: row.get(2)?, event })
            });
            rows?.collect()
        })
        .await
    }

    pub(crate) async fn has_merge(&self, repository_id: u64, pull: u64) -> Result<bool, StoreError> {
        self.transact(move |db| {
            Ok(db
                .prepare_cached("SELECT 1 FROM ledger WHERE key = ?")?
                .exists([merge_key(repository_id, pull)])?)
        })
        .await
    }

    pub(crate) async fn add_merge(
        &self,
        repository_id: u64,
        merged: Merged,
        matures: bool,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            append(
                db,
                Some(repository_id),
                &merge_key(repository_id, merged.pull),
                now,
                &Event::merge(merged.clone()),
            )?;
            let maturing = Maturing { merged, broke_base: None, errors: 0 };
            if matures { put_maturing(db, repository_id, &maturing) } else { Ok(()) }
        })
        .await
    }

    /// Oldest first.
    pub(crate) async fn maturing(&self, repository_id: u64) -> Result<Vec<Maturing>, StoreError> {
        self.transact(move |db| {
            let mut query = db.prepare_cached(
                "SELECT state FROM maturing WHERE repository_id = ? ORDER BY state ->> '$.merged.merged_at'",
            )?;
            query
                .query_and_then([repository_id], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))?
                .collect()
        })
        .await
    }

    /// Notes how far the merge has come, and enters its outcome if it has one.
    pub(crate) async fn mature(
        &self,
        repository_id: u64,
        maturing: Maturing,
        outcome: Option<Matured>,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            put_maturing(db, repository_id, &maturing)?;
            let Some(matured) = outcome else { return Ok(()) };
            let key = format!("outcome {repository_id} {} {}", matured.pull, matured.outcome);
            append(db, Some(repository_id), &key, now, &Event::Outcome(matured))
        })
        .await
    }

    pub(crate) async fn end_maturing(&self, repository_id: u64, pull: u64) -> Result<(), StoreError> {
        self.transact(move |db| {
            Ok(db
                .execute("DELETE FROM maturing WHERE repository_id = ? AND pull = ?", [repository_id, pull])
                .map(drop)?)
        })
        .await
    }
}
