use jiff::Timestamp;
use mergegate_core::{CommitId, Digest};
use rusqlite::{Connection, Row};

use super::connection::{Store, parsed, time};
use super::error::Result;
use crate::github::CheckKey;

/// What the gate has written, or is about to write, to one check run. It holds no verdict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CheckRow {
    pub(crate) key: CheckKey,
    pub(crate) external_id: String,
    pub(crate) run_id: Option<u64>,
    /// The first pull request that it is for.
    pub(crate) pull: Option<u64>,
    pub(crate) phase: Phase,
    /// How many Re-runs this run answers.
    pub(crate) reruns: u32,
    /// The digest of what its conclusion rests on.
    pub(crate) basis: Option<Digest>,
    /// How many runs in a row have ended in `error`, and when to try again.
    pub(crate) errors: u32,
    pub(crate) retry_at: Option<Timestamp>,
}

/// `Creating` and `Completing` are stored before the write, so after a crash they mean "ask GitHub".
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Phase {
    Creating,
    Open,
    Completing,
    Completed,
    Cancelled,
}

impl CheckRow {
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Completed | Phase::Cancelled)
    }

    /// Whether GitHub may be showing a verdict for it.
    pub(crate) fn may_have_concluded(&self) -> bool {
        matches!(self.phase, Phase::Completing | Phase::Completed)
    }
}

fn read_row(row: &Row<'_>) -> Result<CheckRow> {
    Ok(CheckRow {
        key: CheckKey { head: parsed(row, "head")?, name: row.get("name")? },
        external_id: row.get("external_id")?,
        run_id: row.get("run_id")?,
        pull: row.get("pull")?,
        phase: parsed(row, "phase")?,
        reruns: row.get("reruns")?,
        basis: row.get::<_, Option<String>>("basis")?.and_then(|basis| basis.parse().ok()),
        errors: row.get("errors")?,
        retry_at: row.get::<_, Option<i64>>("retry_at")?.map(time),
    })
}

fn find(db: &Connection, repository: u64, key: &CheckKey) -> Result<Option<CheckRow>> {
    let sql = "SELECT * FROM checks WHERE repository_id = ? AND head = ? AND name = ?";
    db.prepare_cached(sql)?.query_and_then((repository, &*key.head, &key.name), read_row)?.next().transpose()
}

impl Store {
    pub(crate) async fn check(&self, repository: u64, key: CheckKey) -> Result<Option<CheckRow>> {
        self.transact(move |db| find(db, repository, &key)).await
    }

    /// Those that are `wanted`, and those that are unfinished. One that is both comes twice.
    pub(crate) async fn checks(&self, repository: u64, wanted: Vec<CheckKey>) -> Result<Vec<CheckRow>> {
        let sql = "SELECT * FROM checks WHERE repository_id = ? AND phase NOT IN ('completed', 'cancelled')";
        self.transact(move |db| {
            let wanted = wanted.iter().filter_map(|key| find(db, repository, key).transpose());
            db.prepare_cached(sql)?.query_and_then([repository], read_row)?.chain(wanted).collect()
        })
        .await
    }

    /// With its repository.
    pub(crate) async fn check_of_run(&self, run: String) -> Result<Option<(u64, CheckRow)>> {
        let read = |row: &Row<'_>| Ok((row.get("repository_id")?, read_row(row)?));
        let found: Vec<_> = self.select("SELECT * FROM checks WHERE external_id = ?", [run], read).await?;
        Ok(found.into_iter().next())
    }

    /// GitHub has lost this completed run, so its head is judged again.
    pub(crate) async fn forget_check(&self, run: String) -> Result<()> {
        let sql = "UPDATE checks SET phase = 'cancelled', basis = NULL WHERE external_id = ? AND phase = 'completed'";
        self.execute(sql, [run]).await
    }

    /// The head's checks, but for those that `kept` names, are judged again if they are ever wanted.
    pub(crate) async fn forget_bases(&self, repository: u64, head: CommitId, kept: &[&str]) -> Result<()> {
        let sql = "UPDATE checks SET basis = NULL
                   WHERE repository_id = ? AND head = ? AND name NOT IN (SELECT value FROM json_each(?))";
        self.execute(sql, (repository, head.to_string(), serde_json::to_string(kept)?)).await
    }

    pub(crate) async fn put_check(&self, repository: u64, row: CheckRow) -> Result<()> {
        let CheckRow { key, external_id, run_id, pull, phase, reruns, basis, errors, retry_at } = row;
        let (head, phase) = (key.head.to_string(), phase.to_string());
        let (basis, retry_at) = (basis.map(|basis| basis.to_string()), retry_at.map(Timestamp::as_second));
        let row =
            (repository, head, key.name, external_id, run_id, phase, reruns, basis, errors, retry_at, pull);
        self.execute("INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).await
    }
}
