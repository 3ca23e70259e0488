//! The open database, and how a query reaches it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use mergegate_core::CommitId;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Row, Transaction};

use super::error::StoreError;
use super::file::OpenFiles;
use super::news::Waiting;
use crate::lock;

pub(super) const IN_DOUBT: &str = "checks-in-doubt";

#[derive(Clone)]
pub struct Store {
    pub(super) connection: Arc<Mutex<Connection>>,
    pub(super) reading: Arc<Mutex<Connection>>,
    pub(super) data_dir: PathBuf,
    pub(super) waiting: Arc<Mutex<Waiting>>,
    pub(super) files: Arc<OpenFiles>,
    /// The first damage that a query has met.
    pub(super) damage: Arc<OnceLock<String>>,
    pub(super) _only_server: Arc<File>,
}

impl Store {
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

    pub(super) async fn transact<T: Send + 'static>(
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

/// A commit id, as a column holds it.
pub(super) fn commit(row: &Row<'_>, column: &str) -> rusqlite::Result<CommitId> {
    Ok(row.get_ref(column)?.as_str()?.parse().map_err(FromSqlError::other)?)
}

pub(super) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}
