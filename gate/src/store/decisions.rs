use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_oracles::HeldRecord;
use rusqlite::{Params, Transaction, params};
use serde::Serialize;

use super::connection::{Store, time};
use super::error::StoreError;
use super::ledger;
use crate::decision::{Decision, DecisionKind};

#[derive(Serialize)]
pub(crate) struct DatedDecision {
    pub(crate) decided_at: Timestamp,
    #[serde(flatten)]
    pub(crate) decision: Decision,
}

fn select(
    db: &Transaction<'_>,
    condition: &str,
    values: impl Params,
) -> Result<Vec<DatedDecision>, StoreError> {
    let mut query =
        db.prepare_cached(&format!("SELECT decided_at, decision FROM decisions WHERE {condition}"))?;
    let rows = query.query_and_then(values, |row| {
        let decided_at = time(row.get(0)?);
        Ok(DatedDecision { decided_at, decision: serde_json::from_str(&row.get::<_, String>(1)?)? })
    });
    rows?.collect()
}

/// Recording the same source twice changes nothing.
pub(super) fn add(
    db: &Transaction<'_>,
    repository_id: Option<u64>,
    decision: &Decision,
    now: Timestamp,
) -> Result<(), StoreError> {
    let (kind, json) = (serde_json::to_value(decision.kind)?, serde_json::to_string(decision)?);
    let values = params![
        repository_id,
        kind.as_str(),
        decision.source,
        decision.pull,
        decision.head.as_deref(),
        now.as_second(),
        json
    ];
    db.execute("INSERT OR IGNORE INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)?;
    ledger::append_decision(db, repository_id, now, decision)
}

pub(super) fn stop_in_force(
    db: &Transaction<'_>,
    repository_id: Option<u64>,
) -> Result<Option<Decision>, StoreError> {
    let condition = "kind IN ('stop', 'resume') AND repository_id IS ? ORDER BY id DESC LIMIT 1";
    let latest = select(db, condition, [repository_id])?.pop();
    Ok(latest.map(|dated| dated.decision).filter(|decision| decision.kind == DecisionKind::Stop))
}

impl Store {
    pub(crate) async fn add_decisions(
        &self,
        repository_id: Option<u64>,
        decisions: Vec<Decision>,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            decisions.iter().try_for_each(|decision| add(db, repository_id, decision, now))
        })
        .await
    }

    /// Those on the pull request, and those on its head that name no pull request.
    pub(crate) async fn decisions_on(
        &self,
        repository_id: u64,
        pull: u64,
        head: CommitId,
    ) -> Result<Vec<Decision>, StoreError> {
        let condition = "repository_id = ? AND (pull = ? OR (pull IS NULL AND head = ?)) ORDER BY id";
        let found = self
            .transact(move |db| select(db, condition, params![repository_id, pull, head.as_str()]))
            .await?;
        Ok(found.into_iter().map(|dated| dated.decision).collect())
    }

    /// The newest thousand that bear on a repository, newest first.
    pub(crate) async fn decisions(&self, repository_id: u64) -> Result<Vec<DatedDecision>, StoreError> {
        self.transact(move |db| {
            select(
                db,
                "repository_id = ? OR repository_id IS NULL ORDER BY id DESC LIMIT 1000",
                [repository_id],
            )
        })
        .await
    }

    /// The stop that is in force on a repository, or with `None` on all. Each is lifted by its own resume.
    pub(crate) async fn stop_of(&self, repository_id: Option<u64>) -> Result<Option<Decision>, StoreError> {
        self.transact(move |db| stop_in_force(db, repository_id)).await
    }

    /// The reason of the stop of all repositories, if one is in force.
    pub async fn why_stopped(&self) -> Result<Option<String>, StoreError> {
        Ok(self.stop_of(None).await?.map(|stop| stop.why))
    }

    /// Whichever stop covers the repository.
    pub(crate) async fn stop_over(&self, repository_id: u64) -> Result<Option<Decision>, StoreError> {
        Ok(self.stop_of(None).await?.or(self.stop_of(Some(repository_id)).await?))
    }

    /// For each pull request that has been judged on `head`, what it held.
    pub(crate) async fn held_on(
        &self,
        repository_id: u64,
        head: CommitId,
    ) -> Result<Vec<(u64, Vec<HeldRecord>)>, StoreError> {
        self.transact(move |db| {
            let mut query =
                db.prepare_cached("SELECT pull, items FROM held WHERE repository_id = ? AND head = ?")?;
            let rows = query.query_and_then(params![repository_id, head.as_str()], |row| {
                Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?))
            });
            rows?.collect()
        })
        .await
    }

    /// The target that was given the first time for this source.
    pub(crate) async fn first_target(&self, source: String, target: String) -> Result<String, StoreError> {
        self.transact(move |db| {
            db.execute("INSERT OR IGNORE INTO sightings VALUES (?, ?)", [&source, &target])?;
            Ok(db.query_row("SELECT target FROM sightings WHERE source = ?", [source], |row| row.get(0))?)
        })
        .await
    }

    pub(crate) async fn has_notice(&self, repository_id: u64, key: String) -> Result<bool, StoreError> {
        self.transact(move |db| {
            Ok(db
                .prepare_cached("SELECT 1 FROM notices WHERE repository_id = ? AND key = ?")?
                .exists(params![repository_id, key])?)
        })
        .await
    }

    pub(crate) async fn add_notice(&self, repository_id: u64, key: String) -> Result<(), StoreError> {
        self.transact(move |db| {
            Ok(db
                .execute("INSERT OR IGNORE INTO notices VALUES (?, ?)", params![repository_id, key])
                .map(drop)?)
        })
        .await
    }
}
