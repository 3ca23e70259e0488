//! Advice's own SQLite file. Each use opens it anew, so it can be mended or removed under a running gate.

pub(crate) mod rounds;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mergegate_core::CommitId;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::sync::Mutex;

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("store/format_1.sql")];
const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    turn: Arc<Mutex<()>>,
}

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

impl Store {
    /// Touches no file, and so cannot fail.
    pub fn at(path: PathBuf) -> Self {
        Self { path, turn: Arc::default() }
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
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
    pub(crate) async fn reserve(&self, day: String, tokens: u64, limit: u64) -> Result<bool, StoreError> {
        self.transact(move |db| {
            db.execute("INSERT OR IGNORE INTO spending VALUES (?1, 0)", [&day])?;
            let add = "UPDATE spending SET tokens = tokens + ?2 WHERE day = ?1 AND tokens + ?2 <= ?3";
            Ok(db.execute(add, (day, tokens, limit))? == 1)
        })
        .await
    }

    pub(crate) async fn settle(&self, day: String, reserved: u64, spent: u64) -> Result<(), StoreError> {
        let swap = "UPDATE spending SET tokens = max(0, tokens - ?2 + ?3) WHERE day = ?1";
        self.transact(move |db| Ok(db.execute(swap, (day, reserved, spent)).map(drop)?)).await
    }

    pub(crate) async fn has_check(&self, repository: u64, head: CommitId) -> Result<bool, StoreError> {
        let find = "SELECT count(*) > 0 FROM checks WHERE repository = ?1 AND head = ?2";
        self.transact(move |db| Ok(db.query_row(find, (repository, head.as_str()), |row| row.get(0))?)).await
    }

    pub(crate) async fn note_check(&self, repository: u64, head: CommitId) -> Result<(), StoreError> {
        let add = "INSERT OR IGNORE INTO checks (repository, head) VALUES (?1, ?2)";
        self.transact(move |db| Ok(db.execute(add, (repository, head.as_str())).map(drop)?)).await
    }

    pub(crate) async fn forget_old(&self) -> Result<(), StoreError> {
        let forget = |table| format!("DELETE FROM {table} WHERE at < unixepoch('now', '-180 days');");
        let all = ["rounds", "checks"].map(forget).concat();
        if self.path.exists() { self.transact(move |db| Ok(db.execute_batch(&all)?)).await } else { Ok(()) }
    }
}

fn migrate(db: &Transaction<'_>) -> Result<(), StoreError> {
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
