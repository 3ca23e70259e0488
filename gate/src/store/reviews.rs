use jiff::Timestamp;
use mergegate_core::CommitId;
use rusqlite::{OptionalExtension, Transaction, params};

use super::connection::{Store, commit, time};
use super::error::StoreError;

/// The first word on a review stands.
pub(super) fn add_commit(db: &Transaction<'_>, review: u64, head: CommitId) -> rusqlite::Result<usize> {
    db.execute("INSERT OR IGNORE INTO review_commits VALUES (?, ?)", params![review, head.as_str()])
}

impl Store {
    /// The commit that the review is known to have been given on.
    pub(crate) async fn review_commit(&self, review: u64) -> Result<Option<CommitId>, StoreError> {
        self.transact(move |db| {
            let mut query = db.prepare_cached("SELECT head FROM review_commits WHERE review = ?")?;
            Ok(query.query_row([review], |row| commit(row, "head")).optional()?)
        })
        .await
    }

    pub(crate) async fn add_review_commit(&self, review: u64, head: CommitId) -> Result<(), StoreError> {
        self.transact(move |db| Ok(add_commit(db, review, head).map(drop)?)).await
    }

    /// Notes that the pull request had this head at that time. Returns the earliest such time since it was
    /// last seen with another.
    pub(crate) async fn head_since(
        &self,
        repository_id: u64,
        pull: u64,
        head: CommitId,
        at: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        self.transact(move |db| {
            let note = "INSERT INTO head_sightings VALUES (?1, ?2, ?3, ?4)
                        ON CONFLICT DO UPDATE SET head = ?3, since = ?4 WHERE head != ?3 AND since <= ?4";
            db.prepare_cached(note)?.execute(params![repository_id, pull, head.as_str(), at.as_second()])?;
            let query = "SELECT since FROM head_sightings WHERE repository_id = ? AND pull = ? AND head = ?";
            let since = db
                .prepare_cached(query)?
                .query_row(params![repository_id, pull, head.as_str()], |row| row.get(0));
            Ok(since.optional()?.map_or(at, time))
        })
        .await
    }
}
