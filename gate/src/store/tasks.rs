use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_oracles::{HeldRecord, TaskOutcome};
use rusqlite::params;

use super::connection::{Store, commit};
use super::error::StoreError;

/// What a verdict means for one pull request later on.
#[derive(Debug, Clone)]
pub(crate) struct PullResult {
    pub(crate) pull: u64,
    pub(crate) head: CommitId,
    pub(crate) held: Vec<HeldRecord>,
    /// Each claimed task, its outcome, and whether a failure counts against it.
    pub(crate) tasks: Vec<(String, TaskOutcome, bool)>,
}

/// The tasks that a pull request claims on its head.
#[derive(Debug, Clone)]
pub(crate) struct PullClaims {
    pub(crate) pull: u64,
    pub(crate) head: CommitId,
    pub(crate) draft: bool,
    pub(crate) tasks: Vec<String>,
}

/// A claim, with the latest result on the very head that it stands on.
pub(crate) struct ClaimRow {
    pub(crate) task: String,
    pub(crate) pull: u64,
    pub(crate) head: CommitId,
    /// `draft`, `ready` or `merged`.
    pub(crate) state: String,
    pub(crate) verified_at: Option<Timestamp>,
}

impl Store {
    pub(crate) async fn add_results(
        &self,
        repository_id: u64,
        results: Vec<PullResult>,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            for PullResult { pull, head, held, tasks } in results {
                db.execute(
                    "INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?)",
                    params![repository_id, head.as_str(), pull, serde_json::to_string(&held)?],
                )?;
                for (task, outcome, is_attempt) in tasks {
                    let values = params![
                        repository_id,
                        task,
                        pull,
                        head.as_str(),
                        outcome.to_string(),
                        is_attempt,
                        now.as_second()
                    ];
                    db.execute("INSERT INTO task_results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)?;
                }
            }
            Ok(())
        })
        .await
    }

    pub(crate) async fn failed_claims(
        &self,
        repository_id: u64,
        pull: u64,
    ) -> Result<BTreeSet<String>, StoreError> {
        self.transact(move |db| {
            let query = "SELECT task FROM task_results
                         WHERE repository_id = ? AND pull = ? AND is_attempt AND outcome IN ('false_success', 'policy_breach')";
            Ok(db.prepare_cached(query)?.query_map([repository_id, pull], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// For each task, the distinct heads that failed it before `head` was first judged; with `None`, all.
    pub(crate) async fn failed_heads(
        &self,
        repository_id: u64,
        head: Option<CommitId>,
    ) -> Result<BTreeMap<String, u32>, StoreError> {
        self.transact(move |db| {
            let query = "SELECT task, count(DISTINCT head) FROM task_results AS failure
                         WHERE repository_id = ?1 AND is_attempt AND outcome = 'false_success' AND NOT EXISTS (
                             SELECT 1 FROM task_results
                             WHERE repository_id = ?1 AND task = failure.task AND head = ?2 AND id <= failure.id)
                         GROUP BY task";
            let mut query = db.prepare_cached(query)?;
            Ok(query.query_map(params![repository_id, head.as_deref()], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub(crate) async fn set_claims(&self, repository_id: u64, claims: PullClaims) -> Result<(), StoreError> {
        let PullClaims { pull, head, draft, tasks } = claims;
        self.transact(move |db| {
            db.execute(
                "DELETE FROM task_claims WHERE repository_id = ? AND pull = ?",
                [repository_id, pull],
            )?;
            for task in tasks {
                let values =
                    params![repository_id, pull, task, head.as_str(), if draft { "draft" } else { "ready" }];
                db.execute("INSERT INTO task_claims VALUES (?, ?, ?, ?, ?)", values)?;
            }
            Ok(())
        })
        .await
    }

    /// A closed pull request keeps its claims only if it merged on the head that made them.
    pub(crate) async fn close_claims(
        &self,
        repository_id: u64,
        pull: u64,
        merged_head: Option<CommitId>,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            db.execute(
                "DELETE FROM task_claims WHERE repository_id = ? AND pull = ? AND head IS NOT ?",
                params![repository_id, pull, merged_head.as_deref()],
            )?;
            db.execute(
                "UPDATE task_claims SET state = 'merged' WHERE repository_id = ? AND pull = ?",
                [repository_id, pull],
            )?;
            Ok(())
        })
        .await
    }

    pub(crate) async fn pulls_with_open_claims(
        &self,
        repository_id: u64,
    ) -> Result<BTreeSet<u64>, StoreError> {
        self.transact(move |db| {
            let mut query = db.prepare_cached(
                "SELECT pull FROM task_claims WHERE repository_id = ? AND state != 'merged'",
            )?;
            Ok(query.query_map([repository_id], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub(crate) async fn claims(&self, repository_id: u64) -> Result<Vec<ClaimRow>, StoreError> {
        self.transact(move |db| {
            let query = "SELECT task, pull, head, state, (
                             SELECT CASE outcome WHEN 'verified_outcome' THEN judged_at END FROM task_results
                             WHERE repository_id = claim.repository_id AND task = claim.task AND head = claim.head AND pull = claim.pull
                             ORDER BY id DESC LIMIT 1)
                         FROM task_claims AS claim WHERE repository_id = ? ORDER BY pull";
            let mut query = db.prepare_cached(query)?;
            let rows = query.query_map([repository_id], |row| {
                let verified_at = row.get::<_, Option<i64>>(4)?.and_then(|second| Timestamp::from_second(second).ok());
                Ok(ClaimRow { task: row.get(0)?, pull: row.get(1)?, head: commit(row, "head")?, state: row.get(3)?, verified_at })
            });
            Ok(rows?.collect::<Result<_, _>>()?)
        })
        .await
    }
}
