use jiff::Timestamp;
use mergegate_oracles::Record;
use rusqlite::params;
use serde::Serialize;

use super::{Store, StoreError};

/// A published verdict, as the admin API shows it.
#[derive(Debug, Serialize)]
pub(crate) struct RunRow {
    pub(crate) repository: String,
    pub(crate) check: String,
    pub(crate) finished_at: Timestamp,
    /// Where its logs are, below the data folder.
    pub(crate) folder: Option<String>,
    #[serde(flatten)]
    pub(crate) record: Record,
}

impl Store {
    pub(crate) async fn add_run(&self, repository_id: u64, run: RunRow) -> Result<(), StoreError> {
        self.transact(move |db| {
            let record = serde_json::to_string(&run.record)?;
            let values = params![
                repository_id,
                run.repository,
                run.record.head,
                run.check,
                run.finished_at.as_second(),
                run.folder,
                record
            ];
            db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)?;
            Ok(())
        })
        .await
    }

    /// The newest hundred, newest first.
    pub(crate) async fn runs(&self, head: Option<String>) -> Result<Vec<RunRow>, StoreError> {
        self.transact(move |db| {
            let filter = if head.is_some() { "head = ?" } else { "? IS NULL" };
            let mut query =
                db.prepare(&format!("SELECT * FROM runs WHERE {filter} ORDER BY id DESC LIMIT 100"))?;
            let runs = query.query_and_then([head], |row| {
                Ok(RunRow {
                    repository: row.get("repository")?,
                    check: row.get("name")?,
                    finished_at: Timestamp::from_second(row.get("finished_at")?).unwrap_or_default(),
                    folder: row.get("folder")?,
                    record: serde_json::from_str(&row.get::<_, String>("record")?)?,
                })
            });
            runs?.collect()
        })
        .await
    }
}
