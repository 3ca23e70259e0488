//! Advice's own SQLite file. Each use opens it anew, so it can be mended or removed under a running gate.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mergegate_core::CommitId;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};
use serde::{Deserialize, Serialize};
use strum::Display;
use tokio::sync::Mutex;

use crate::finding::Advice;

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("store/format_1.sql")];
const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    turn: Arc<Mutex<()>>,
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the advice database has format {0}, from a newer mergegate; upgrade, or remove it")]
    TooNew(u32),
    #[error("the advice database: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the advice database holds a value that cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the advice database: {0}")]
    Lost(#[from] tokio::task::JoinError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RoundState {
    Judging,
    /// The advice is not on GitHub yet.
    Judged,
    Done,
    /// Its head went first. It does not count as the round of a writer's pull request.
    Superseded,
}

pub struct Round {
    pub state: RoundState,
    pub advice: Advice,
}

/// A round that is new, or taken up again after a restart or a failure.
pub(crate) struct Begun {
    pub(crate) id: u64,
    pub(crate) attempts: u32,
    pub(crate) advice: Option<Advice>,
}

/// The newest requests that a pull request's rounds were for. 0 stands for none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Served {
    /// `None` until a round is done.
    pub(crate) done: Option<u64>,
    /// Superseded rounds count too.
    pub(crate) ended: u64,
}

fn advice_of(json: Option<String>) -> Result<Option<Advice>> {
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

impl Store {
    /// Touches no file, and so cannot fail.
    pub fn at(path: PathBuf) -> Self {
        Self { path, turn: Arc::default() }
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, turn) = (self.path.clone(), Arc::clone(&self.turn).lock_owned().await);
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let mut connection = Connection::open(path)?;
            connection.busy_timeout(LOCK_WAIT)?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            migrate(&transaction)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        });
        done.await?
    }

    /// Whether the day's `limit` had room for `tokens`.
    pub(crate) async fn reserve(&self, day: String, tokens: u64, limit: u64) -> Result<bool> {
        self.transact(move |db| {
            db.execute("INSERT OR IGNORE INTO spending VALUES (?1, 0)", [&day])?;
            let add = "UPDATE spending SET tokens = tokens + ?2 WHERE day = ?1 AND tokens + ?2 <= ?3";
            Ok(db.execute(add, (day, tokens, limit))? == 1)
        })
        .await
    }

    pub(crate) async fn settle(&self, day: String, reserved: u64, spent: u64) -> Result<()> {
        let swap = "UPDATE spending SET tokens = max(0, tokens - ?2 + ?3) WHERE day = ?1";
        self.transact(move |db| Ok(db.execute(swap, (day, reserved, spent)).map(drop)?)).await
    }

    pub(crate) async fn has_check(&self, repository: u64, head: CommitId) -> Result<bool> {
        let find = "SELECT count(*) > 0 FROM checks WHERE repository = ?1 AND head = ?2";
        self.transact(move |db| Ok(db.query_row(find, (repository, head.as_str()), |row| row.get(0))?)).await
    }

    pub(crate) async fn note_check(&self, repository: u64, head: CommitId) -> Result<()> {
        let add = "INSERT OR IGNORE INTO checks (repository, head) VALUES (?1, ?2)";
        self.transact(move |db| Ok(db.execute(add, (repository, head.as_str())).map(drop)?)).await
    }

    /// By pull request.
    pub(crate) async fn served(&self, repository: u64) -> Result<HashMap<u64, Served>> {
        self.transact(move |db| {
            // A write that changes nothing, so that a file that cannot be written shows before any round starts.
            db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            let mut served = db.prepare(
                "SELECT pull, max(asked) FILTER (WHERE state = 'done'), max(asked) FROM rounds
                WHERE repository = ?1 AND state IN ('done', 'superseded') GROUP BY pull",
            )?;
            let read = |row: &Row| Ok((row.get(0)?, Served { done: row.get(1)?, ended: row.get(2)? }));
            served.query_and_then([repository], read)?.collect()
        })
        .await
    }

    pub(crate) async fn begin(
        &self,
        repository: u64,
        pull: u64,
        head: CommitId,
        asked: u64,
    ) -> Result<Begun> {
        self.transact(move |db| {
            const UNFINISHED: &str = "repository = ?1 AND pull = ?2 AND state IN ('judging', 'judged')";
            let key = (repository, pull, head.as_str(), asked);
            let supersede = format!(
                "UPDATE rounds SET state = 'superseded' WHERE {UNFINISHED} AND (head, asked) != (?3, ?4)"
            );
            db.execute(&supersede, key)?;
            let resume = format!(
                "UPDATE rounds SET attempts = attempts + 1 WHERE {UNFINISHED} RETURNING id, attempts, advice"
            );
            let start = "INSERT INTO rounds (repository, pull, head, asked, state, attempts)
                VALUES (?1, ?2, ?3, ?4, 'judging', 1) RETURNING id, attempts, advice";
            let resumed = db.query_row(&resume, (repository, pull), |row| row.try_into()).optional()?;
            let (id, attempts, advice) =
                resumed.map_or_else(|| db.query_row(start, key, |row| row.try_into()), Ok)?;
            Ok(Begun { id, attempts, advice: advice_of(advice)? })
        })
        .await
    }

    pub(crate) async fn advance(&self, round: u64, state: RoundState, advice: Option<&Advice>) -> Result<()> {
        let values = (round, state.to_string(), advice.map(serde_json::to_string).transpose()?);
        let set = "UPDATE rounds SET state = ?2, advice = coalesce(?3, advice) WHERE id = ?1";
        self.transact(move |db| Ok(db.execute(set, values).map(drop)?)).await
    }

    /// The newest on that head.
    pub(crate) async fn round(&self, repository: u64, head: &str) -> Result<Option<Round>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let key = (repository, head.to_owned());
        let newest = "SELECT state, advice FROM rounds WHERE repository = ?1 AND head = ?2 ORDER BY id DESC";
        let row = self.transact(move |db| Ok(db.query_row(newest, key, |row| row.try_into()).optional()?));
        let Some((state, advice)): Option<(String, _)> = row.await? else { return Ok(None) };
        let advice = advice_of(advice)?.unwrap_or_default();
        Ok(Some(Round { state: serde_json::from_value(state.into())?, advice }))
    }

    pub(crate) async fn forget_old(&self) -> Result<()> {
        let forget = |table| format!("DELETE FROM {table} WHERE at < unixepoch('now', '-180 days');");
        let all = ["rounds", "checks"].map(forget).concat();
        if self.path.exists() { self.transact(move |db| Ok(db.execute_batch(&all)?)).await } else { Ok(()) }
    }
}

fn migrate(db: &Connection) -> Result<()> {
    let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for migration in MIGRATIONS.get(format as usize..).ok_or(StoreError::TooNew(format))? {
        db.execute_batch(migration)?;
        db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn reservations_at_once_never_pass_the_limit_and_each_day_starts_afresh() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().join("advisory.sqlite"));
        let reserve = |day: &str| store.reserve(day.to_owned(), 30, 100);
        let granted = futures::future::try_join_all((0..6).map(|_| reserve("monday"))).await.unwrap();
        assert_eq!(granted.iter().filter(|granted| **granted).count(), 3);
        assert!(reserve("tuesday").await.unwrap());
        store.settle("monday".into(), 30, 10).await.unwrap();
        assert!(reserve("monday").await.unwrap());
    }

    #[tokio::test]
    async fn a_file_that_can_only_be_read_serves_no_round() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().join("advisory.sqlite"));
        store.served(1).await.unwrap();
        // No journal can be made through this link, even by root.
        std::os::unix::fs::symlink("missing/journal", dir.path().join("advisory.sqlite-journal")).unwrap();
        assert!(store.round(1, "head").await.is_ok());
        assert!(store.served(1).await.is_err());
    }

    #[tokio::test]
    async fn a_noted_check_is_known_after_a_restart() {
        let dir = tempfile::tempdir().unwrap();
        let store = || Store::at(dir.path().join("advisory.sqlite"));
        store().note_check(1, CommitId::NONE).await.unwrap();
        assert!(store().has_check(1, CommitId::NONE).await.unwrap());
        assert!(!store().has_check(2, CommitId::NONE).await.unwrap());
    }

    #[tokio::test]
    async fn a_newer_format_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Store::at(file.path().into()).served(1).await, Err(StoreError::TooNew(99))));
    }
}
