use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_oracles::{HeldRecord, TaskOutcome};
use rusqlite::Row;

use super::connection::{Store, execute, parsed, time};
use super::error::Result;
use crate::board::PullState;

type CountByTask = BTreeMap<String, u32>;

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
    /// As far as the store knows.
    pub(crate) state: PullState,
    /// When that head was first found to do the task. To judge it again does not move this.
    pub(crate) verified_at: Option<Timestamp>,
    pub(crate) merge_commit: Option<CommitId>,
}

fn read_claim(row: &Row<'_>) -> Result<ClaimRow> {
    Ok(ClaimRow {
        task: row.get("task")?,
        pull: row.get("pull")?,
        head: parsed(row, "head")?,
        state: parsed(row, "today")?,
        verified_at: row.get::<_, Option<i64>>("verified_at")?.map(time),
        merge_commit: row.get::<_, Option<String>>("merge_commit")?.and_then(|commit| commit.parse().ok()),
    })
}

impl Store {
    pub(crate) async fn add_results(
        &self,
        repository: u64,
        results: Vec<PullResult>,
        now: Timestamp,
    ) -> Result<()> {
        let now = now.as_second();
        self.transact(move |db| {
            for PullResult { pull, head, held, tasks } in results {
                let row = (repository, &*head, pull, serde_json::to_string(&held)?);
                execute(db, "INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?)", row)?;
                for (task, outcome, is_attempt) in tasks {
                    let row = (repository, task, pull, &*head, outcome.to_string(), is_attempt, now);
                    execute(db, "INSERT INTO task_results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
                }
            }
            Ok(())
        })
        .await
    }

    pub(crate) async fn failed_claims(&self, repository: u64, pull: u64) -> Result<BTreeSet<String>> {
        let sql = "SELECT task FROM task_results
                   WHERE repository_id = ? AND pull = ? AND is_attempt AND outcome IN ('false_success', 'policy_breach')";
        self.select(sql, [repository, pull], |row| Ok(row.get(0)?)).await
    }

    /// For each task, the distinct heads that failed it before `head` was first judged; with `None`, all.
    pub(crate) async fn failed_heads(&self, repository: u64, head: Option<CommitId>) -> Result<CountByTask> {
        let sql = "SELECT task, count(DISTINCT head) FROM task_results AS failure
                   WHERE repository_id = ?1 AND is_attempt AND outcome = 'false_success' AND NOT EXISTS (
                       SELECT 1 FROM task_results
                       WHERE repository_id = ?1 AND task = failure.task AND head = ?2 AND id <= failure.id)
                   GROUP BY task";
        self.select(sql, (repository, head.map(|head| head.to_string())), |row| Ok(row.try_into()?)).await
    }

    pub(crate) async fn set_claims(&self, repository: u64, claims: PullClaims) -> Result<()> {
        let PullClaims { pull, head, draft, tasks } = claims;
        let state = if draft { "draft" } else { "ready" };
        let add = "INSERT INTO task_claims VALUES (?, ?, ?, ?, ?)";
        self.transact(move |db| {
            execute(db, "DELETE FROM task_claims WHERE repository_id = ? AND pull = ?", [repository, pull])?;
            execute(
                db,
                "DELETE FROM closed_claims WHERE repository_id = ? AND pull = ?",
                [repository, pull],
            )?;
            tasks.iter().try_for_each(|task| execute(db, add, (repository, pull, task, &*head, state)))
        })
        .await
    }

    /// A closed pull request keeps its claims only if it merged on the head that made them.
    pub(crate) async fn close_claims(
        &self,
        repository: u64,
        pull: u64,
        merged: Option<CommitId>,
    ) -> Result<()> {
        self.transact(move |db| {
            if merged.is_none() {
                let note = "INSERT OR REPLACE INTO closed_claims
                            SELECT repository_id, pull, task, head FROM task_claims WHERE repository_id = ? AND pull = ?";
                execute(db, note, [repository, pull])?;
            }
            let forget = "DELETE FROM task_claims WHERE repository_id = ? AND pull = ? AND head IS NOT ?";
            execute(db, forget, (repository, pull, merged.as_deref()))?;
            let keep = "UPDATE task_claims SET state = 'merged' WHERE repository_id = ? AND pull = ?";
            execute(db, keep, [repository, pull])
        })
        .await
    }

    pub(crate) async fn pulls_with_open_claims(&self, repository: u64) -> Result<BTreeSet<u64>> {
        let sql = "SELECT pull FROM task_claims WHERE repository_id = ? AND state != 'merged'";
        self.select(sql, [repository], |row| Ok(row.get(0)?)).await
    }

    pub(crate) async fn claims(&self, repository: u64) -> Result<Vec<ClaimRow>> {
        let sql = "SELECT task, pull, head,
                       CASE
                           WHEN EXISTS (SELECT 1 FROM ledger WHERE key = concat('outcome ', ?1, ' ', pull, ' reverted')) THEN 'reverted'
                           WHEN state != 'ready' THEN state
                           WHEN (SELECT record ->> 'verdict' FROM runs WHERE head = claim.head AND +repository_id = ?1
                                 ORDER BY id DESC) = 'fail' THEN 'failing'
                           ELSE 'open' END AS today,
                       (SELECT CASE outcome WHEN 'verified_outcome' THEN min(judged_at) OVER (PARTITION BY outcome) END
                        FROM task_results WHERE repository_id = ?1 AND task = claim.task AND head = claim.head AND pull = claim.pull
                        ORDER BY id DESC) AS verified_at,
                       (SELECT event ->> 'commit' FROM ledger WHERE key = concat('merge ', ?1, ' ', pull)) AS merge_commit
                   FROM (SELECT * FROM task_claims UNION ALL SELECT *, 'closed' FROM closed_claims) AS claim
                   WHERE repository_id = ?1 ORDER BY pull";
        self.select(sql, [repository], read_claim).await
    }

    /// When each failed attempt was first judged.
    pub(crate) async fn failed_attempts(&self, repository: u64) -> Result<Vec<Timestamp>> {
        let sql = "SELECT min(judged_at) FROM task_results
                   WHERE repository_id = ? AND is_attempt AND outcome = 'false_success' GROUP BY task, head";
        self.select(sql, [repository], |row| Ok(time(row.get(0)?))).await
    }
}
