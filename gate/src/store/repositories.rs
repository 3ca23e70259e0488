use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::params;

use super::connection::{Store, time};
use super::error::StoreError;
use crate::github::RepoRef;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownRepository {
    pub repo: RepoRef,
    /// As GitHub last showed it. One that the App can no longer read counts as private.
    pub private: bool,
}

impl Store {
    pub(crate) async fn put_repository(
        &self,
        repo: RepoRef,
        private: bool,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            let query = "INSERT INTO repositories VALUES (?1, ?2, ?3, ?4, ?5, ?5)
                         ON CONFLICT DO UPDATE SET installation = ?2, full_name = ?3, private = ?4
                         WHERE (installation, full_name, private) != (?2, ?3, ?4)";
            let values = params![repo.id, repo.installation, repo.full_name, private, now.as_second()];
            Ok(db.prepare_cached(query)?.execute(values).map(drop)?)
        })
        .await
    }

    /// Makes every repository private but these.
    pub(crate) async fn hide_all_but(&self, readable: Vec<u64>) -> Result<(), StoreError> {
        self.transact(move |db| {
            let query = "UPDATE repositories SET private = 1 WHERE NOT private AND id NOT IN (SELECT value FROM json_each(?))";
            Ok(db.execute(query, [serde_json::to_string(&readable)?]).map(drop)?)
        })
        .await
    }

    pub(crate) async fn repositories(&self) -> Result<Vec<KnownRepository>, StoreError> {
        self.transact(move |db| {
            let mut query =
                db.prepare_cached("SELECT * FROM repositories ORDER BY lower(full_name), id DESC")?;
            let rows = query.query_and_then([], |row| {
                let repo = RepoRef {
                    installation: row.get("installation")?,
                    id: row.get("id")?,
                    full_name: row.get("full_name")?,
                };
                Ok(KnownRepository { repo, private: row.get("private")? })
            });
            rows?.collect()
        })
        .await
    }

    /// When the gate first saw the repository, and up to when it has read its closed pull requests.
    pub(crate) async fn merges_read(&self, repository_id: u64) -> Result<(Timestamp, Timestamp), StoreError> {
        self.transact(move |db| {
            let query = "SELECT first_seen_at, merges_read_to FROM repositories WHERE id = ?";
            Ok(db.query_row(query, [repository_id], |row| Ok((time(row.get(0)?), time(row.get(1)?))))?)
        })
        .await
    }

    pub(crate) async fn set_merges_read(&self, repository_id: u64, to: Timestamp) -> Result<(), StoreError> {
        self.transact(move |db| {
            let query = "UPDATE repositories SET merges_read_to = ?2 WHERE id = ?1 AND merges_read_to < ?2";
            Ok(db.execute(query, params![repository_id, to.as_second()]).map(drop)?)
        })
        .await
    }

    /// For each branch, whether changes to it were last judged in shadow mode.
    pub(crate) async fn modes(&self, repository_id: u64) -> Result<BTreeMap<String, bool>, StoreError> {
        self.transact(move |db| {
            let mut query = db.prepare_cached("SELECT branch, shadow FROM modes WHERE repository_id = ?")?;
            Ok(query
                .query_map([repository_id], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect::<Result<_, _>>()?)
        })
        .await
    }

    /// `None` forgets the branch.
    pub(crate) async fn set_mode(
        &self,
        repository_id: u64,
        branch: String,
        shadow: Option<bool>,
    ) -> Result<(), StoreError> {
        self.transact(move |db| {
            db.execute(
                "DELETE FROM modes WHERE repository_id = ? AND branch = ?",
                params![repository_id, branch],
            )?;
            let query = "INSERT INTO modes SELECT ?1, ?2, ?3 WHERE ?3 IS NOT NULL";
            Ok(db.execute(query, params![repository_id, branch, shadow]).map(drop)?)
        })
        .await
    }
}
