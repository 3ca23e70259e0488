use std::collections::BTreeMap;

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_oracles::HeldRecord;
use rusqlite::{Connection, Row};
use serde::Serialize;

use super::connection::{Store, execute, json, time};
use super::error::Result;
use super::ledger;
use crate::decision::{Decision, DecisionKind};
use crate::ledger::Event;

type HeldByPull = BTreeMap<u64, Vec<HeldRecord>>;

#[derive(Serialize)]
pub(crate) struct DatedDecision {
    pub(crate) decided_at: Timestamp,
    #[serde(flatten)]
    pub(crate) decision: Decision,
}

fn read_row(row: &Row<'_>) -> Result<Decision> {
    json(row, "decision")
}

/// Recording the same source twice changes nothing.
pub(super) fn add(db: &Connection, repository: Option<u64>, new: &Decision, now: Timestamp) -> Result<()> {
    let (kind, json) = (serde_json::to_value(new.kind)?, serde_json::to_string(new)?);
    let row = (repository, kind.as_str(), &new.source, new.pull, new.head.as_deref(), now.as_second(), json);
    execute(db, "INSERT OR IGNORE INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
    enter(db, repository, new, now)
}

/// In the ledger.
pub(super) fn enter(db: &Connection, repository: Option<u64>, new: &Decision, at: Timestamp) -> Result<()> {
    let key = format!("decision {}", new.source);
    Event::decision(new).map_or(Ok(()), |event| ledger::append(db, repository, &key, at, &event))
}

pub(super) fn stop_in_force(db: &Connection, repository: Option<u64>) -> Result<Option<Decision>> {
    let sql = "SELECT decision FROM decisions WHERE kind IN ('stop', 'resume') AND repository_id IS ?
               ORDER BY id DESC LIMIT 1";
    let latest = db.prepare_cached(sql)?.query_and_then([repository], read_row)?.next().transpose()?;
    Ok(latest.filter(|decision| decision.kind == DecisionKind::Stop))
}

impl Store {
    pub(crate) async fn add_decisions(
        &self,
        repository: Option<u64>,
        new: Vec<Decision>,
        now: Timestamp,
    ) -> Result<()> {
        self.transact(move |db| new.iter().try_for_each(|decision| add(db, repository, decision, now))).await
    }

    /// Those on the pull request, and those on its head that name no pull request.
    pub(crate) async fn decisions_on(
        &self,
        repository: u64,
        pull: u64,
        head: CommitId,
    ) -> Result<Vec<Decision>> {
        let sql = "SELECT decision FROM decisions
                   WHERE repository_id = ? AND (pull = ? OR (pull IS NULL AND head = ?)) ORDER BY id";
        self.select(sql, (repository, pull, head.to_string()), read_row).await
    }

    /// The newest thousand that bear on a repository, newest first.
    pub(crate) async fn decisions(&self, repository: u64) -> Result<Vec<DatedDecision>> {
        let sql = "SELECT decided_at, decision FROM decisions
                   WHERE repository_id = ? OR repository_id IS NULL ORDER BY id DESC LIMIT 1000";
        let read = |row: &Row| Ok(DatedDecision { decided_at: time(row.get(0)?), decision: read_row(row)? });
        self.select(sql, [repository], read).await
    }

    /// The stop that is in force on a repository, or with `None` on all. Each is lifted by its own resume.
    pub(crate) async fn stop_of(&self, repository: Option<u64>) -> Result<Option<Decision>> {
        self.transact(move |db| stop_in_force(db, repository)).await
    }

    /// The reason of the stop of all repositories, if one is in force.
    pub async fn why_stopped(&self) -> Result<Option<String>> {
        Ok(self.stop_of(None).await?.map(|stop| stop.why))
    }

    /// Whichever stop covers the repository.
    pub(crate) async fn stop_over(&self, repository: u64) -> Result<Option<Decision>> {
        Ok(self.stop_of(None).await?.or(self.stop_of(Some(repository)).await?))
    }

    /// For each pull request that has been judged on `head`, what it held.
    pub(crate) async fn held_on(&self, repository: u64, head: CommitId) -> Result<HeldByPull> {
        let sql = "SELECT pull, items FROM held WHERE repository_id = ? AND head = ?";
        self.select(sql, (repository, head.to_string()), |row| Ok((row.get(0)?, json(row, "items")?))).await
    }

    /// The target that was given the first time for this source.
    pub(crate) async fn first_target(&self, source: String, target: String) -> Result<String> {
        self.transact(move |db| {
            execute(db, "INSERT OR IGNORE INTO sightings VALUES (?, ?)", [&source, &target])?;
            Ok(db.query_row("SELECT target FROM sightings WHERE source = ?", [source], |row| row.get(0))?)
        })
        .await
    }

    pub(crate) async fn has_notice(&self, repository: u64, key: String) -> Result<bool> {
        self.exists("SELECT 1 FROM notices WHERE repository_id = ? AND key = ?", (repository, key)).await
    }

    pub(crate) async fn add_notice(&self, repository: u64, key: String) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO notices VALUES (?, ?)", (repository, key)).await
    }
}
