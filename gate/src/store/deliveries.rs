use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::{CommitId, Digest};
use mergegate_policy::Claim;
use rusqlite::{Connection, OptionalExtension};
use tokio::sync::oneshot;

use super::connection::{Store, execute, parsed, time};
use super::error::{Result, StoreError};
use super::news::{Delivery, News};
use crate::github::Pull;

const LONGEST_RUN_OF_BOT_EDITS: usize = 1000;

fn add_news(db: &Connection, repository: u64, news: News) -> Result<()> {
    match news {
        News::Rerun { head } => {
            let sql = "INSERT INTO reruns VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1";
            execute(db, sql, (repository, &*head))
        }
        News::CommentEdited { id } => execute(db, "INSERT OR IGNORE INTO edited_comments VALUES (?)", [id]),
        // The first word on a review stands.
        News::Reviewed { review, head } => {
            execute(db, "INSERT OR IGNORE INTO review_commits VALUES (?, ?)", (review, &*head))
        }
        News::BodyEditedByBot { pull, body, earlier_body, earlier_claims } => {
            // A body that bots have only put back keeps the standing that it had.
            if bot_edits(db, repository, pull, &earlier_body)?.iter().any(|(older, _)| *older == *body) {
                return Ok(());
            }
            let row = (repository, pull, &*body, &*earlier_body, serde_json::to_string(&earlier_claims)?);
            execute(db, "INSERT OR REPLACE INTO body_edits VALUES (?, ?, ?, ?, ?)", row)
        }
        // Earlier bodies are forgotten, since a bot could put one back unheard.
        News::BodyWrittenByOwner { pull, body } => {
            execute(db, "DELETE FROM body_edits WHERE repository_id = ? AND pull = ?", [repository, pull])?;
            execute(db, "INSERT INTO body_edits VALUES (?, ?, ?, NULL, NULL)", (repository, pull, &*body))
        }
    }
}

/// The bodies and claims from which bots got to `body`, newest first.
fn bot_edits(db: &Connection, repository: u64, pull: u64, body: &str) -> Result<Vec<(String, String)>> {
    let mut query = db.prepare_cached(
        "SELECT earlier_body, earlier_claims FROM body_edits
         WHERE repository_id = ? AND pull = ? AND body = ? AND earlier_body IS NOT NULL",
    )?;
    let mut edits: Vec<(String, String)> = Vec::new();
    while edits.len() < LONGEST_RUN_OF_BOT_EDITS {
        let values = (repository, pull, edits.last().map_or(body, |(earlier, _)| earlier));
        let Some(edit) = query.query_row(values, |row| row.try_into()).optional()? else { break };
        edits.push(edit);
    }
    Ok(edits)
}

fn add_all(db: &Connection, deliveries: Vec<Delivery>) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, ?)")?;
    for Delivery { id, event, action, repository_id, news, received_at } in deliveries {
        let is_new = insert.execute((id, event, action, repository_id, received_at.as_second()))? == 1;
        if is_new && let (Some(repository), Some(news)) = (repository_id, news) {
            add_news(db, repository, news)?;
        }
    }
    Ok(())
}

impl Store {
    /// A redelivery has the same id, and changes nothing.
    pub(crate) async fn add_delivery(&self, delivery: Delivery) -> Result<(), Arc<StoreError>> {
        let (sender, stored) = oneshot::channel();
        let has_writer = {
            let mut waiting = self.waiting.lock();
            waiting.deliveries.push((delivery, sender));
            std::mem::replace(&mut waiting.has_writer, true)
        };
        if !has_writer {
            tokio::spawn(self.clone().write_deliveries());
        }
        stored.await.map_err(|_| StoreError::Io(std::io::Error::other("the gate is stopping")))?
    }

    async fn write_deliveries(self) {
        loop {
            let (deliveries, senders): (Vec<_>, Vec<_>) = {
                let mut waiting = self.waiting.lock();
                waiting.has_writer = !waiting.deliveries.is_empty();
                waiting.deliveries.drain(..).unzip()
            };
            if deliveries.is_empty() {
                return;
            }
            let stored = self.transact(move |db| add_all(db, deliveries)).await.map_err(Arc::new);
            // A sender may have hung up.
            senders.into_iter().for_each(|sender| drop(sender.send(stored.clone())));
        }
    }

    pub(crate) async fn add_news(&self, repository: u64, news: Vec<News>) -> Result<()> {
        self.transact(move |db| news.into_iter().try_for_each(|news| add_news(db, repository, news))).await
    }

    pub(crate) async fn reruns(&self, repository: u64, head: CommitId) -> Result<u32> {
        let sql = "SELECT count FROM reruns WHERE repository_id = ? AND head = ?";
        let found = self.select(sql, (repository, head.to_string()), |row| Ok(row.get(0)?));
        found.await.map(|mut found: Vec<u32>| found.pop().unwrap_or(0))
    }

    pub(crate) async fn was_edited(&self, comment: u64) -> Result<bool> {
        self.exists("SELECT 1 FROM edited_comments WHERE id = ?", [comment]).await
    }

    /// The commit that the review is known to have been given on.
    pub(crate) async fn review_commit(&self, review: u64) -> Result<Option<CommitId>> {
        let sql = "SELECT head FROM review_commits WHERE review = ?";
        self.select(sql, [review], |row| parsed(row, "head")).await.map(|mut found: Vec<_>| found.pop())
    }

    /// Notes that the pull request had its head at that time. Returns the earliest such time since it was
    /// last seen with another.
    pub(crate) async fn head_since(&self, repository: u64, pull: &Pull, at: Timestamp) -> Result<Timestamp> {
        let (pull, head) = (pull.number, pull.head);
        self.transact(move |db| {
            let note = "INSERT INTO head_sightings VALUES (?1, ?2, ?3, ?4)
                        ON CONFLICT DO UPDATE SET head = ?3, since = ?4 WHERE head != ?3 AND since <= ?4";
            execute(db, note, (repository, pull, &*head, at.as_second()))?;
            let sql = "SELECT since FROM head_sightings WHERE repository_id = ? AND pull = ? AND head = ?";
            let since = db.prepare_cached(sql)?.query_row((repository, pull, &*head), |row| row.get(0));
            Ok(since.optional()?.map_or(at, time))
        })
        .await
    }

    /// The claims of the last body that no other bot wrote, which are `written` if that is `body` itself.
    /// `None` unless every edit since is known.
    pub(crate) async fn owners_claims(
        &self,
        repository: u64,
        pull: u64,
        body: Digest,
        written: BTreeSet<Claim>,
    ) -> Result<Option<BTreeSet<Claim>>> {
        self.transact(move |db| {
            let (body, claims) = match bot_edits(db, repository, pull, &body)?.pop() {
                Some((earlier, claims)) => (earlier, serde_json::from_str(&claims)?),
                None => (body.to_string(), written),
            };
            let query =
                "SELECT 1 FROM body_edits WHERE repository_id = ? AND pull = ? AND body = ? AND earlier_body IS NULL";
            Ok(db.prepare_cached(query)?.exists((repository, pull, body))?.then_some(claims))
        })
        .await
    }

    pub(crate) async fn forget_deliveries_before(&self, time: Timestamp) -> Result<()> {
        self.execute("DELETE FROM deliveries WHERE received_at < ?", [time.as_second()]).await
    }
}
