use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::{CommitId, Digest};
use mergegate_policy::Claim;
use rusqlite::{OptionalExtension, Transaction, params};
use tokio::sync::oneshot;

use super::connection::Store;
use super::error::StoreError;
use super::news::{Delivery, News};
use super::reviews;
use crate::lock;

const LONGEST_RUN_OF_BOT_EDITS: usize = 1000;

fn add_news(db: &Transaction<'_>, repository_id: u64, news: News) -> Result<usize, StoreError> {
    Ok(match news {
        News::Rerun { head } => db.execute(
            "INSERT INTO reruns VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1",
            params![repository_id, head.as_str()],
        ),
        News::CommentEdited { id } => db.execute("INSERT OR IGNORE INTO edited_comments VALUES (?)", [id]),
        News::Reviewed { review, head } => reviews::add_commit(db, review, head),
        // A body that bots have only put back keeps the standing that it had.
        News::BodyEditedByBot { pull, body, earlier_body, .. }
            if bot_edits(db, repository_id, pull, &earlier_body)?
                .iter()
                .any(|(older, _)| *older == *body) =>
        {
            Ok(0)
        }
        News::BodyEditedByBot { pull, body, earlier_body, earlier_claims } => {
            let values =
                params![repository_id, pull, &*body, &*earlier_body, serde_json::to_string(&earlier_claims)?];
            db.execute("INSERT OR REPLACE INTO body_edits VALUES (?, ?, ?, ?, ?)", values)
        }
        // Earlier bodies are forgotten, since a bot could put one back unheard.
        News::BodyWrittenByOwner { pull, body } => {
            db.execute("DELETE FROM body_edits WHERE repository_id = ? AND pull = ?", [repository_id, pull])?;
            db.execute(
                "INSERT INTO body_edits VALUES (?, ?, ?, NULL, NULL)",
                params![repository_id, pull, &*body],
            )
        }
    }?)
}

/// The bodies and claims from which bots got to `body`, newest first.
fn bot_edits(
    db: &Transaction<'_>,
    repository_id: u64,
    pull: u64,
    body: &str,
) -> Result<Vec<(String, String)>, StoreError> {
    let mut query = db.prepare_cached(
        "SELECT earlier_body, earlier_claims FROM body_edits
         WHERE repository_id = ? AND pull = ? AND body = ? AND earlier_body IS NOT NULL",
    )?;
    let mut edits: Vec<(String, String)> = Vec::new();
    while edits.len() < LONGEST_RUN_OF_BOT_EDITS {
        let values = params![repository_id, pull, edits.last().map_or(body, |(earlier, _)| earlier)];
        let Some(edit) = query.query_row(values, |row| Ok((row.get(0)?, row.get(1)?))).optional()? else {
            break;
        };
        edits.push(edit);
    }
    Ok(edits)
}

fn add_all(db: &Transaction<'_>, deliveries: Vec<Delivery>) -> Result<(), StoreError> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, ?, ?)")?;
    for Delivery { id, event, action, repository_id, news, received_at } in deliveries {
        let is_new = insert.execute(params![id, event, action, repository_id, received_at.as_second()])? == 1;
        if is_new && let (Some(repository_id), Some(news)) = (repository_id, news) {
            add_news(db, repository_id, news)?;
        }
    }
    Ok(())
}

impl Store {
    /// A redelivery has the same id, and changes nothing.
    pub(crate) async fn add_delivery(&self, delivery: Delivery) -> Result<(), Arc<StoreError>> {
        let (sender, stored) = oneshot::channel();
        let has_writer = {
            let mut waiting = lock(&self.waiting);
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
                let mut waiting = lock(&self.waiting);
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

    pub(crate) async fn reruns(&self, repository_id: u64, head: CommitId) -> Result<u32, StoreError> {
        self.transact(move |db| {
            let mut query =
                db.prepare_cached("SELECT count FROM reruns WHERE repository_id = ? AND head = ?")?;
            Ok(query
                .query_row(params![repository_id, head.as_str()], |row| row.get(0))
                .optional()?
                .unwrap_or(0))
        })
        .await
    }

    pub(crate) async fn was_edited(&self, comment: u64) -> Result<bool, StoreError> {
        self.transact(move |db| {
            Ok(db.prepare_cached("SELECT 1 FROM edited_comments WHERE id = ?")?.exists([comment])?)
        })
        .await
    }

    pub(crate) async fn add_news(&self, repository_id: u64, news: Vec<News>) -> Result<(), StoreError> {
        self.transact(move |db| {
            news.into_iter().try_for_each(|news| add_news(db, repository_id, news).map(drop))
        })
        .await
    }

    /// The claims of the last body that no other bot wrote, which are `written` if that is `body` itself.
    /// `None` unless every edit since is known.
    pub(crate) async fn owners_claims(
        &self,
        repository_id: u64,
        pull: u64,
        body: Digest,
        written: BTreeSet<Claim>,
    ) -> Result<Option<BTreeSet<Claim>>, StoreError> {
        self.transact(move |db| {
            let (body, claims) = match bot_edits(db, repository_id, pull, &body)?.pop() {
                Some((earlier, claims)) => (earlier, serde_json::from_str(&claims)?),
                None => (body.to_string(), written),
            };
            let query =
                "SELECT 1 FROM body_edits WHERE repository_id = ? AND pull = ? AND body = ? AND earlier_body IS NULL";
            Ok(db.prepare_cached(query)?.exists(params![repository_id, pull, body])?.then_some(claims))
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
