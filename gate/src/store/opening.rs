//! Opens the database: its lock, its migrations, and the stop after a restore.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use mergegate_sandbox::folders::create_private_dir;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, Transaction};

use super::connection::{IN_DOUBT, Store, time};
use super::error::{Result, StoreError};
use super::file::{self, FILE, OpenFiles, Origin, copy_database};
use super::ledger::append;
use super::{decisions, runs};
use crate::decision::{Decision, DecisionKind, Via};
use crate::ledger::Event;

/// The file's format is the number of these that it has had. Never edit one that was released.
const MIGRATIONS: &[Migration] = &[
    |db| Ok(db.execute_batch(include_str!("format_1.sql"))?),
    |db| db.execute_batch(include_str!("format_2.sql")).map_err(Into::into).and_then(|()| fill_ledger(db)),
    |db| Ok(db.execute_batch(include_str!("format_3.sql"))?),
];

/// More than the store has, so that none is prepared twice.
const STATEMENTS_KEPT: usize = 100;

type Migration = fn(&Transaction<'_>) -> Result<()>;

impl Store {
    pub fn open(data_dir: &Path) -> Result<Self> {
        create_private_dir(data_dir)?;
        let only_server = File::create(data_dir.join("serve.lock"))?;
        only_server.try_lock().map_err(|_| StoreError::InUse(data_dir.to_owned()))?;
        let origin = file::prepare(data_dir, migrate)?;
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
        runs::add_search(&reading)?;
        connection.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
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
    pub fn back_up(data_dir: &Path, to: &Path) -> Result<()> {
        file::header(data_dir)?;
        copy_database(&data_dir.join(FILE), &to.join(FILE))?;
        file::verify(&Connection::open(to.join(FILE))?)
    }
}

/// A stop may be among what the database lacks, and only the operator can know.
fn start_stopped(connection: &mut Connection, cause: &str) -> Result<()> {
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

fn migrate(connection: &mut Connection) -> Result<()> {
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

/// Enters what was stored before there was a ledger, oldest first.
fn fill_ledger(db: &Transaction<'_>) -> Result<()> {
    let mut query = db.prepare(
        "SELECT 0 AS is_decision, id, finished_at AS at, repository_id, NULL FROM runs
         UNION ALL SELECT 1, id, decided_at, repository_id, decision FROM decisions ORDER BY at, is_decision, id",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let (id, at, repository_id): (u64, _, _) = (row.get(1)?, time(row.get(2)?), row.get(3)?);
        match row.get::<_, Option<String>>(4)? {
            Some(decision) => decisions::enter(db, repository_id, &serde_json::from_str(&decision)?, at)?,
            None => {
                let run = db.query_row_and_then("SELECT * FROM runs WHERE id = ?", [id], runs::read_row)?;
                append(db, repository_id, &format!("verdict {}", run.id), at, &Event::verdict(&run, None))?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
