//! The open database, and how a query reaches it.

use std::error::Error;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Params, Row, Transaction};
use serde::de::DeserializeOwned;

use super::error::{Result, StoreError};
use super::file::OpenFiles;
use super::news::Waiting;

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
    pub fn check_health(&self) -> Result<()> {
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
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (connection, files) = (Arc::clone(&self.connection), Arc::clone(&self.files));
        let done = tokio::task::spawn_blocking(move || {
            let mut connection = connection.lock();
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

    pub(super) async fn execute(&self, sql: &'static str, values: impl Values) -> Result<()> {
        self.transact(move |db| execute(db, sql, values)).await
    }

    pub(super) async fn exists(&self, sql: &'static str, values: impl Values) -> Result<bool> {
        self.transact(move |db| Ok(db.prepare_cached(sql)?.exists(values)?)).await
    }

    pub(super) async fn select<T: 'static, All: FromIterator<T> + Send + 'static>(
        &self,
        sql: &'static str,
        values: impl Values,
        read: fn(&Row<'_>) -> Result<T>,
    ) -> Result<All> {
        self.transact(move |db| db.prepare_cached(sql)?.query_and_then(values, read)?.collect()).await
    }
}

/// A statement's parameters, which can go to the thread that runs it.
pub(super) trait Values: Params + Send + 'static {}

impl<T: Params + Send + 'static> Values for T {}

pub(super) fn execute(db: &Connection, sql: &str, values: impl Params) -> Result<()> {
    Ok(db.prepare_cached(sql)?.execute(values).map(drop)?)
}

/// A value that a column holds as text, such as a commit id.
pub(super) fn parsed<T: FromStr<Err: Error + Send + Sync + 'static>>(
    row: &Row<'_>,
    column: &str,
) -> Result<T> {
    let text: String = row.get(column)?;
    Ok(text.parse().map_err(FromSqlError::other).map_err(rusqlite::Error::from)?)
}

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

pub(super) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}
