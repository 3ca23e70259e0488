//! The gate's SQLite file. A write is on disk when its call returns.

mod checks;
mod decisions;
mod deliveries;
mod ledger;
mod repositories;
mod runs;
mod tasks;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, Transaction};

pub(crate) use self::checks::{CheckRow, Phase};
pub use self::decisions::Via;
pub(crate) use self::decisions::{Decision, DecisionKind};
pub(crate) use self::deliveries::{Delivery, News};
pub(crate) use self::ledger::Maturing;
pub use self::repositories::KnownRepository;
pub use self::runs::RunFilter;
pub(crate) use self::tasks::PullResult;

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[Migration] = &[
    |db| Ok(db.execute_batch(include_str!("store/format_1.sql"))?),
    |db| {
        db.execute_batch(include_str!("store/format_2.sql"))
            .map_err(Into::into)
            .and_then(|()| ledger::fill(db))
    },
];

const FILE: &str = "gate.sqlite";
const IN_DOUBT: &str = "checks-in-doubt";

type Migration = fn(&Transaction<'_>) -> Result<(), StoreError>;

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    reading: Arc<Mutex<Connection>>,
    data_dir: PathBuf,
    waiting: Arc<Mutex<deliveries::Waiting>>,
    _only_server: Arc<File>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another `mergegate serve` is using {}", .0.display())]
    InUse(PathBuf),
    #[error("the database has format {0}, from a newer mergegate; upgrade, or use another data folder")]
    TooNew(u32),
    #[error("the database: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the database holds a value that cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the data folder: {0}")]
    Io(#[from] std::io::Error),
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Self, StoreError> {
        mergegate_oracles::create_private_dir(data_dir)?;
        let only_server = File::create(data_dir.join("serve.lock"))?;
        only_server.try_lock().map_err(|_| StoreError::InUse(data_dir.to_owned()))?;
        let mut connection = Connection::open(data_dir.join(FILE))?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        migrate(&mut connection)?;
        if data_dir.join(IN_DOUBT).exists() {
            connection.execute("UPDATE checks SET basis = NULL", [])?;
            std::fs::remove_file(data_dir.join(IN_DOUBT))?;
        }
        let reading = Connection::open_with_flags(data_dir.join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let [connection, reading] = [connection, reading].map(|connection| Arc::new(Mutex::new(connection)));
        Ok(Self {
            connection,
            reading,
            data_dir: data_dir.to_owned(),
            waiting: Arc::default(),
            _only_server: Arc::new(only_server),
        })
    }

    /// Writes one moment of the store in `data_dir` to the folder `to`, also while a server runs.
    pub fn back_up(data_dir: &Path, to: &Path) -> Result<(), StoreError> {
        copy_database(&data_dir.join(FILE), &to.join(FILE))?;
        // By the time of a restore GitHub may show other checks. With none on record, every open head gets a new one.
        Ok(Connection::open(to.join(FILE))?.execute("DELETE FROM checks", []).map(drop)?)
    }

    /// Tells the next start that checks were withdrawn off the record. An empty file fits on a full disk.
    pub(crate) fn doubt_checks(&self) {
        if let Err(error) = File::create(self.data_dir.join(IN_DOUBT)) {
            tracing::warn!(%error, "after a restart, a withdrawn check will need a Re-run");
        }
    }

    /// A read-only store with a connection of its own, so that no slow search holds up a verdict.
    pub(crate) fn aside(&self) -> Self {
        Self { connection: Arc::clone(&self.reading), ..self.clone() }
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let connection = Arc::clone(&self.connection);
        let done = tokio::task::spawn_blocking(move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction = connection.transaction()?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        });
        done.await.map_err(std::io::Error::other)?
    }
}

/// Copies one moment of any SQLite file that may be in use.
pub fn copy_database(from: &Path, to: &Path) -> Result<(), StoreError> {
    let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_encoded_bytes()])?;
    Ok(File::open(to)?.sync_all()?)
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

fn migrate(connection: &mut Connection) -> Result<(), StoreError> {
    let transaction = connection.transaction()?;
    let format: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for migration in MIGRATIONS.get(format as usize..).ok_or(StoreError::TooNew(format))? {
        migration(&transaction)?;
    }
    // Only then, so that a gate can start on a full disk.
    if format as usize != MIGRATIONS.len() {
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    }
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests;
