//! The gate's SQLite file. A write is on disk when its call returns.

mod checks;
mod decisions;
mod deliveries;
mod file;
mod ledger;
mod repositories;
mod reviews;
mod runs;
mod tasks;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_sandbox::folders::create_private_dir;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, Transaction};

pub(crate) use self::checks::{CheckRow, Phase};
pub use self::decisions::Via;
pub(crate) use self::decisions::{Decision, DecisionKind};
pub(crate) use self::deliveries::{Delivery, News};
pub use self::file::copy_database;
use self::file::{FILE, OpenFiles, Origin};
pub(crate) use self::ledger::Maturing;
pub use self::repositories::KnownRepository;
pub use self::runs::RunFilter;
pub(crate) use self::tasks::{PullClaims, PullResult};
use crate::lock;

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[Migration] = &[
    |db| Ok(db.execute_batch(include_str!("store/format_1.sql"))?),
    |db| {
        db.execute_batch(include_str!("store/format_2.sql"))
            .map_err(Into::into)
            .and_then(|()| ledger::fill(db))
    },
    |db| Ok(db.execute_batch(include_str!("store/format_3.sql"))?),
];

const IN_DOUBT: &str = "checks-in-doubt";

type Migration = fn(&Transaction<'_>) -> Result<(), StoreError>;

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    reading: Arc<Mutex<Connection>>,
    data_dir: PathBuf,
    waiting: Arc<Mutex<deliveries::Waiting>>,
    files: Arc<OpenFiles>,
    /// The first damage that a query has met.
    damage: Arc<OnceLock<String>>,
    _only_server: Arc<File>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another `mergegate serve` is using {}", .0.display())]
    InUse(PathBuf),
    #[error("the database has format {0}, from a newer mergegate; upgrade, or use another data folder")]
    TooNew(u32),
    #[error(
        "gate.sqlite is damaged: {0}. To restore, end `serve`, move the data folder away, and put a copy of \
         the newest `mergegate backup` in its place. With no backup, an empty folder starts afresh"
    )]
    Damaged(String),
    #[error(
        "gate.sqlite was removed, emptied or replaced while the gate ran, so nothing can be stored. End \
         `serve`, put a copy of the newest `mergegate backup` in the data folder's place, and start it again"
    )]
    Gone,
    #[error("the database: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the database holds a value that cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the data folder: {0}")]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Self, StoreError> {
        create_private_dir(data_dir)?;
        let only_server = File::create(data_dir.join("serve.lock"))?;
        only_server.try_lock().map_err(|_| StoreError::InUse(data_dir.to_owned()))?;
        let origin = file::prepare(data_dir)?;
        let mut connection = Connection::open(data_dir.join(FILE))?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        file::verify(&connection)?;
        migrate(&mut connection)?;
        match origin {
            Origin::Own => {}
            Origin::Backup => start_stopped(&mut connection, "The gate was restored from a backup")?,
            Origin::Replacement => start_stopped(&mut connection, "The gate's database was lost")?,
        }
        // Only now, since this takes away the sign of a backup. The read makes SQLite open its log.
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.query_row("PRAGMA user_version", [], |_| Ok(()))?;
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
            files: Arc::new(OpenFiles::note(data_dir)?),
            damage: Arc::default(),
            _only_server: Arc::new(only_server),
        })
    }

    /// Writes one moment of the store in `data_dir` to the folder `to`, also while a server runs.
    pub fn back_up(data_dir: &Path, to: &Path) -> Result<(), StoreError> {
        file::header(data_dir)?;
        copy_database(&data_dir.join(FILE), &to.join(FILE))?;
        file::verify(&Connection::open(to.join(FILE))?)
    }

    /// Fails once a write could not be relied on to last.
    pub fn check_health(&self) -> Result<(), StoreError> {
        self.files.check()?;
        self.damage.get().map_or(Ok(()), |damage| Err(StoreError::Damaged(damage.clone())))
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
        let (connection, files) = (Arc::clone(&self.connection), Arc::clone(&self.files));
        let done = tokio::task::spawn_blocking(move || {
            let mut connection = lock(&connection);
            let transaction = connection.transaction()?;
            let changes_before = transaction.total_changes();
            let value = work(&transaction)?;
            // Reads go on, as on a full disk, so that a check whose facts change is still withdrawn.
            if transaction.total_changes() != changes_before {
                files.check()?;
            }
            transaction.commit()?;
            Ok(value)
        });
        let done = done.await.map_err(std::io::Error::other)?;
        if let Err(StoreError::Damaged(damage)) = &done {
            self.damage.get_or_init(|| damage.clone());
        }
        done
    }
}

/// A stop may be among what the database lacks, and only the operator can know.
fn start_stopped(connection: &mut Connection, cause: &str) -> Result<(), StoreError> {
    let db = connection.transaction()?;
    let mut why = format!(
        "{cause}, so stops may be missing. Repeat those that still apply, then run `mergegate resume --all`"
    );
    if let Some(earlier) = decisions::stop_in_force(&db, None)? {
        why += &format!(". {} had stopped it already: {}", earlier.who, earlier.why);
    }
    let stop = Decision::new(DecisionKind::Stop, Via::Restore, "mergegate", &why);
    decisions::add(&db, None, &stop, Timestamp::now())?;
    // By now GitHub may show other checks. With none on record, every open head gets a new one.
    db.execute("DELETE FROM checks", [])?;
    Ok(db.commit()?)
}

/// A commit id, as a column holds it.
fn commit(row: &Row<'_>, column: &str) -> rusqlite::Result<CommitId> {
    Ok(row.get_ref(column)?.as_str()?.parse().map_err(FromSqlError::other)?)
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
