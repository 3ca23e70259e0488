//! The limits of age and size. Whole traces go, those that have been quiet longest first.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::fault::Result;
use crate::redact::Content;

/// Other processes get the lock in between, and a command that exits keeps its progress.
const TRACES_PER_TRANSACTION: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
    pub content: Content,
}

/// Spares what arrived at `now_ns`, which a sender is about to be told is stored.
pub(super) fn prune(db: &mut Connection, retention: Retention, now_ns: i64) -> Result<()> {
    while next_to_go(db, retention, now_ns)?.is_some() {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for _ in 0..TRACES_PER_TRANSACTION {
            let Some(trace) = next_to_go(&transaction, retention, now_ns)? else { break };
            transaction.prepare_cached("DELETE FROM traces WHERE id = ?")?.execute([trace])?;
        }
        transaction.commit()?;
    }
    Ok(())
}

fn next_to_go(db: &Connection, retention: Retention, now_ns: i64) -> Result<Option<i64>> {
    let pragma = |name: &str| db.pragma_query_value(None, name, |row| row.get::<_, u64>(0));
    let used = pragma("page_count")?.saturating_sub(pragma("freelist_count")?) * pragma("page_size")?;
    let age_ns = retention.age.as_nanos().try_into().unwrap_or(i64::MAX);
    let before = if used > retention.bytes { now_ns } else { now_ns.saturating_sub(age_ns) };
    let mut oldest =
        db.prepare_cached("SELECT id FROM traces WHERE received_ns < ? ORDER BY received_ns LIMIT 1")?;
    Ok(oldest.query_row([before], |row| row.get(0)).optional()?)
}
