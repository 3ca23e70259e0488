use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::Row;

use super::connection::{Store, time};
use super::error::Result;
use crate::github::RepoRef;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownRepository {
    pub repo: RepoRef,
    /// As GitHub last showed it. One that the App can no longer read counts as private.
    pub private: bool,
}

fn read_row(row: &Row<'_>) -> Result<KnownRepository> {
    let (id, installation, full_name, private) = row.try_into()?;
    Ok(KnownRepository { repo: RepoRef { installation, id, full_name }, private })
}

impl Store {
    pub(crate) async fn put_repository(&self, repo: RepoRef, private: bool, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO repositories VALUES (?1, ?2, ?3, ?4, ?5, ?5)
                   ON CONFLICT DO UPDATE SET installation = ?2, full_name = ?3, private = ?4
                   WHERE (installation, full_name, private) != (?2, ?3, ?4)";
        self.execute(sql, (repo.id, repo.installation, repo.full_name, private, now.as_second())).await
    }

    /// Makes every repository private but these.
    pub(crate) async fn hide_all_but(&self, readable: Vec<u64>) -> Result<()> {
        let sql = "UPDATE repositories SET private = 1 WHERE NOT private AND id NOT IN (SELECT value FROM json_each(?))";
        self.execute(sql, [serde_json::to_string(&readable)?]).await
    }

    pub(crate) async fn repositories(&self) -> Result<Vec<KnownRepository>> {
        let sql = "SELECT id, installation, full_name, private FROM repositories ORDER BY lower(full_name), id DESC";
        self.select(sql, (), read_row).await
    }

    /// When the gate first saw the repository, and up to when it has read its closed pull requests.
    pub(crate) async fn merges_read(&self, repository: u64) -> Result<(Timestamp, Timestamp)> {
        let sql = "SELECT first_seen_at, merges_read_to FROM repositories WHERE id = ?";
        let seconds = self.transact(move |db| Ok(db.query_row(sql, [repository], |row| row.try_into())?));
        seconds.await.map(|(first_seen, read_to)| (time(first_seen), time(read_to)))
    }

    pub(crate) async fn set_merges_read(&self, repository: u64, to: Timestamp) -> Result<()> {
        let sql = "UPDATE repositories SET merges_read_to = ?2 WHERE id = ?1 AND merges_read_to < ?2";
        self.execute(sql, (repository, to.as_second())).await
    }

    /// For each branch, whether changes to it were last judged in shadow mode.
    pub(crate) async fn modes(&self, repository: u64) -> Result<BTreeMap<String, bool>> {
        let sql = "SELECT branch, shadow FROM modes WHERE repository_id = ?";
        self.select(sql, [repository], |row| Ok(row.try_into()?)).await
    }

    /// `None` forgets the branch.
    pub(crate) async fn set_mode(&self, repository: u64, branch: String, shadow: Option<bool>) -> Result<()> {
        let Some(shadow) = shadow else {
            let sql = "DELETE FROM modes WHERE repository_id = ? AND branch = ?";
            return self.execute(sql, (repository, branch)).await;
        };
        self.execute("INSERT OR REPLACE INTO modes VALUES (?, ?, ?)", (repository, branch, shadow)).await
    }
}
