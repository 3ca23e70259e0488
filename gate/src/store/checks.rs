use jiff::Timestamp;
use mergegate_core::{CommitId, Digest};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{OptionalExtension, Row, Transaction, params};

use super::connection::{Store, commit};
use super::error::StoreError;
use crate::github::CheckKey;

/// What the gate has written, or is about to write, to one check run. It holds no verdict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CheckRow {
    pub(crate) key: CheckKey,
    pub(crate) external_id: String,
    pub(crate) run_id: Option<u64>,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

impl Phase {
    const ALL: [Self; 5] = [Self::Creating, Self::Open, Self::Completing, Self::Completed, Self::Cancelled];

    fn name(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Open => "open",
            Self::Completing => "completing",
            Self::Completed => "completed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl FromSql for Phase {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?;
        Self::ALL.into_iter().find(|phase| phase.name() == name).ok_or(FromSqlError::InvalidType)
    }
}

fn read_row(row: &Row<'_>) -> rusqlite::Result<CheckRow> {
    Ok(CheckRow {
        key: CheckKey { head: commit(row, "head")?, name: row.get("name")? },
        external_id: row.get("external_id")?,
        run_id: row.get("run_id")?,
        phase: row.get("phase")?,
        reruns: row.get("reruns")?,
        basis: row.get::<_, Option<String>>("basis")?.and_then(|basis| basis.parse().ok()),
        errors: row.get("errors")?,
        retry_at: row
            .get::<_, Option<i64>>("retry_at")?
            .and_then(|second| Timestamp::from_second(second).ok()),
    })
}

fn find(db: &Transaction<'_>, repository_id: u64, key: &CheckKey) -> rusqlite::Result<Option<CheckRow>> {
    let mut query =
        db.prepare_cached("SELECT * FROM checks WHERE repository_id = ? AND head = ? AND name = ?")?;
    query.query_row(params![repository_id, key.head.as_str(), key.name], read_row).optional()
}

impl Store {
    pub(crate) async fn check(
        &self,
        repository_id: u64,
        key: CheckKey,
    ) -> Result<Option<CheckRow>, StoreError> {
        self.transact(move |db| Ok(find(db, repository_id, &key)?)).await
    }

    /// Those that are `wanted`, and those that are unfinished. One that is both comes twice.
    pub(crate) async fn checks(
        &self,
        repository_id: u64,
        wanted: Vec<CheckKey>,
    ) -> Result<Vec<CheckRow>, StoreError> {
        self.transact(move |db| {
            let query =
                "SELECT * FROM checks WHERE repository_id = ? AND phase NOT IN ('completed', 'cancelled')";
            let wanted = wanted.iter().filter_map(|key| find(db, repository_id, key).transpose());
            Ok(db
                .prepare_cached(query)?
                .query_map([repository_id], read_row)?
                .chain(wanted)
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    /// The head's checks, but for those that `names` lists, are judged again if they are ever wanted.
    pub(crate) async fn forget_bases_except(
        &self,
        repository_id: u64,
        head: CommitId,
        names: Vec<String>,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            let query = "UPDATE checks SET basis = NULL
                         WHERE repository_id = ? AND head = ? AND name NOT IN (SELECT value FROM json_each(?))";
            db.prepare_cached(query)?.execute(params![repository_id, head.as_str(), serde_json::to_string(&names)?])?;
            Ok(())
        })
        .await
    }

    pub(crate) async fn put_check(&self, repository_id: u64, row: CheckRow) -> Result<(), StoreError> {
        self.transact(move |db| {
            let CheckRow { key, external_id, run_id, phase, reruns, basis, errors, retry_at } = row;
            let retry_at = retry_at.map(Timestamp::as_second);
            let values = params![
                repository_id,
                key.head.as_str(),
                key.name,
                external_id,
                run_id,
                phase.name(),
                reruns,
                basis.as_deref(),
                errors,
                retry_at
            ];
            db.prepare_cached("INSERT OR REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(values)?;
            Ok(())
        })
        .await
    }
}
