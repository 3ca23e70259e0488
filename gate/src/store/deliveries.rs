use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Store, StoreError};

pub(crate) struct Delivery {
    pub(crate) id: String,
    pub(crate) event: String,
    pub(crate) action: Option<String>,
    pub(crate) repository_id: Option<u64>,
    /// The head whose check it asks to run again.
    pub(crate) rerun_of: Option<String>,
    pub(crate) received_at: Timestamp,
}

impl Store {
    /// A redelivery has the same id, and changes nothing.
    pub(crate) async fn add_delivery(&self, delivery: Delivery) -> Result<(), StoreError> {
        self.transact(move |db| {
            let Delivery { id, event, action, repository_id, rerun_of, received_at } = delivery;
            let values = params![id, event, action, repository_id, received_at.as_second()];
            let is_new = db
                .prepare_cached("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, ?)")?
                .execute(values)?
                == 1;
            if is_new && let (Some(repository_id), Some(head)) = (repository_id, rerun_of) {
                let count = "INSERT INTO reruns VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1";
                db.execute(count, params![repository_id, head])?;
            }
            Ok(())
        })
        .await
    }

    pub(crate) async fn reruns(&self, repository_id: u64, head: String) -> Result<u32, StoreError> {
        self.transact(move |db| {
            let mut query =
                db.prepare_cached("SELECT count FROM reruns WHERE repository_id = ? AND head = ?")?;
            Ok(query.query_row(params![repository_id, head], |row| row.get(0)).optional()?.unwrap_or(0))
        })
        .await
    }

    pub(crate) async fn forget_deliveries_before(&self, time: Timestamp) -> Result<(), StoreError> {
        self.transact(move |db| {
            Ok(db.execute("DELETE FROM deliveries WHERE received_at < ?", [time.as_second()]).map(drop)?)
        })
        .await
    }
}
