//! The spans' own SQLite file. It is opened on use, so one that is out of order fails calls, never a start.

mod fault;
mod links;
mod load;
mod prune;
mod search;
#[cfg(test)]
pub(crate) mod tests;
mod write;

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use self::fault::{Fault, Result};
pub use self::prune::Retention;
pub use self::search::{Found, Query};
use crate::redact::{Batch, redact};
use crate::span::Origin;
use crate::trace::{Summary, Trace};

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[&str] = &[include_str!("store/format_1.sql"), include_str!("store/format_2.sql")];
/// Enough for other processes' writes, and all that a lock can add to a command's exit.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Store {
    path: Arc<Path>,
    retention: Retention,
    /// With the inode of its file.
    writer: Arc<Mutex<Option<(Connection, u64)>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the span store {file} {fault}")]
pub struct StoreError {
    /// Not the whole path, since senders see this.
    file: String,
    fault: Fault,
}

impl Store {
    pub fn new(path: PathBuf, retention: Retention) -> Self {
        Self { path: path.into(), retention, writer: Arc::default() }
    }

    pub async fn search(&self, query: Query) -> Result<Found, StoreError> {
        self.read(move |db| search::search(db, &query)).await
    }

    /// The trace with all that is linked to it, whether the id is the agent's or a run's.
    pub async fn trace(&self, trace_id: &str) -> Result<Option<Trace>, StoreError> {
        let trace_id = trace_id.to_ascii_lowercase();
        self.read(move |db| load::trace(db, &trace_id)).await
    }

    /// Its figures alone, which costs little however large it is.
    pub async fn summary(&self, trace_id: &str) -> Result<Option<Summary>, StoreError> {
        let trace_id = trace_id.to_ascii_lowercase();
        self.read(move |db| load::find(db, &trace_id)?.map(|trace| load::summary(db, trace)).transpose())
            .await
    }

    pub async fn trace_of_run(&self, run_id: &str) -> Result<Option<String>, StoreError> {
        let run_id = run_id.to_owned();
        self.read(move |db| load::trace_of_run(db, &run_id)).await
    }

    /// Blocks. What it returns tells which spans were rejected.
    pub(crate) fn add(
        &self,
        sent: Vec<ResourceSpans>,
        origin: Origin,
        repositories: BTreeSet<u64>,
    ) -> Result<Batch, StoreError> {
        let batch = Batch { repositories, ..redact(&sent, origin, self.retention.content) };
        drop(sent);
        self.insert(batch, origin)
    }

    fn insert(&self, mut batch: Batch, origin: Origin) -> Result<Batch, StoreError> {
        self.write(|db| {
            let now = now_ns();
            // A sender is promised that its spans are on disk. The gate's own are not worth a wait.
            let synchronous = if origin == Origin::Reported { "FULL" } else { "NORMAL" };
            db.pragma_update(None, "synchronous", synchronous)?;
            write::insert(db, &mut batch, now)?;
            // The spans are stored, so a failure here is for the next pruning to report.
            let _ = prune::prune(db, self.retention, now);
            Ok(batch)
        })
    }

    /// Blocks.
    pub(crate) fn prune(&self) -> Result<(), StoreError> {
        self.write(|db| prune::prune(db, self.retention, now_ns()))
    }

    fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T, StoreError> {
        let mut writer = self.writer.lock();
        // The connection is kept only while it works and its file has not been deleted or replaced.
        let inode = || self.path.metadata().ok().map(|file| file.ino());
        let kept = writer.take().filter(|(_, opened)| inode() == Some(*opened));
        let done = kept.map_or_else(|| open(&self.path), |(db, _)| Ok(db)).and_then(|mut db| {
            let opened = inode();
            let value = work(&mut db)?;
            *writer = opened.map(|opened| (db, opened));
            Ok(value)
        });
        done.map_err(|fault| self.error(fault))
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let path = Arc::clone(&self.path);
        let done = tokio::task::spawn_blocking(move || work(&open(&path)?.transaction()?)).await;
        done.unwrap_or_else(|error| Err(Fault::Other(error.into()))).map_err(|fault| self.error(fault))
    }

    fn error(&self, fault: Fault) -> StoreError {
        StoreError { file: self.path.file_name().unwrap_or_default().to_string_lossy().into(), fault }
    }
}

fn open(path: &Path) -> Result<Connection> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(LOCK_PATIENCE)?;
    db.execute_batch(
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304",
    )?;
    let started = Instant::now();
    while !missing_migrations(&db)?.is_empty() {
        match migrate(&mut db) {
            // SQLite does not wait when two processes turn on the write-ahead log at once.
            Err(Fault::Locked) if started.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(5))
            }
            migrated => migrated?,
        }
    }
    Ok(db)
}

fn missing_migrations(db: &Connection) -> Result<&'static [&'static str]> {
    let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    MIGRATIONS.get(format as usize..).ok_or(Fault::TooNew(format))
}

fn migrate(db: &mut Connection) -> Result<()> {
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&missing_migrations(&transaction)?.concat())?;
    let traces: Vec<i64> = transaction
        .prepare("SELECT id FROM traces")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for trace in traces {
        transaction.prepare_cached(write::SUM_UP)?.execute([trace])?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

fn now_ns() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX)
}
