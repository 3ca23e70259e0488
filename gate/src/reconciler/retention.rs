//! GitHub deletes old check runs. A pull request would then wait for its required check for ever.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::error::Result;
use super::parts::Parts;
use super::subject::RepoView;
use crate::github::CheckKey;
use crate::store::Phase;

const CONFIRMED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// When each check was last known to be on GitHub.
#[derive(Default)]
pub(super) struct Retention(BTreeMap<CheckKey, Timestamp>);

impl Retention {
    /// The next read finds that a lost check is missing, and has its head judged again.
    pub(super) async fn confirm(&mut self, parts: &Parts, view: &RepoView) -> Result<()> {
        let (repo, now) = (&view.repo, parts.clock.now());
        self.0.retain(|key, _| view.subjects.contains_key(key));
        for key in view.subjects.keys() {
            let seen_at = match self.0.get(key) {
                Some(at) => *at,
                None => parts.store.latest_run(repo.id, key).await?.map_or(now, |run| run.finished_at),
            };
            let is_due = parts.clock.since(seen_at) >= CONFIRMED_FOR;
            if is_due
                && let Some(row) = parts.store.check(repo.id, key.clone()).await?
                && row.phase == Phase::Completed
                && parts.github.find_own_check(repo, key, &row.external_id).await?.is_none()
            {
                parts.store.forget_check(row.external_id).await?;
            }
            self.0.insert(key.clone(), if is_due { now } else { seen_at });
        }
        Ok(())
    }
}
