use rusqlite::Row;

use super::connection::{Store, execute, parsed};
use super::error::Result;
use crate::github::MergeGroup;

fn read_row(row: &Row<'_>) -> Result<MergeGroup> {
    let (pull, reference, target) = (row.get("pull")?, row.get("reference")?, row.get("target")?);
    Ok(MergeGroup { head: parsed(row, "head")?, reference, target, pull })
}

impl Store {
    pub(crate) async fn queue_entries(&self, repository: u64) -> Result<Vec<MergeGroup>> {
        self.select("SELECT * FROM queue_entries WHERE repository_id = ?", [repository], read_row).await
    }

    pub(crate) async fn set_queue_entries(&self, repository: u64, entries: Vec<MergeGroup>) -> Result<()> {
        self.transact(move |db| {
            execute(db, "DELETE FROM queue_entries WHERE repository_id = ?", [repository])?;
            entries.iter().try_for_each(|MergeGroup { head, reference, target, pull }| {
                let row = (repository, pull, head.as_str(), reference, target);
                execute(db, "INSERT OR REPLACE INTO queue_entries VALUES (?, ?, ?, ?, ?)", row)
            })
        })
        .await
    }
}
