//! What a pull request's body claims, leaving out the edits of bots other than its author.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_policy::{Claim, digest, find_claims};

use super::{Parts, Trouble};
use crate::github::{Pull, RepoRef};

/// The API can show an edit before the webhook that says who made it has arrived.
const WAIT_FOR_WEBHOOK: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The claims of each open pull request at the last read.
#[derive(Default)]
pub(super) struct Bodies(BTreeMap<u64, BTreeSet<Claim>>);

impl Bodies {
    pub(super) async fn read(
        &mut self,
        parts: &Parts,
        repo: &RepoRef,
        pulls: &[Pull],
    ) -> Result<(), Trouble> {
        let deadline = parts.clock.after(WAIT_FOR_WEBHOOK);
        let mut read = BTreeMap::new();
        for pull in pulls {
            let (body, written) = (digest(&pull.body), find_claims(&pull.body, Some(&repo.full_name)));
            let claims = loop {
                let is_explained = parts.store.has_heard_of_edit(repo.id, pull.number, body.clone()).await?;
                let before_bots = parts.store.claims_before_bots(repo.id, pull.number, body.clone()).await?;
                let claims = before_bots.unwrap_or_else(|| written.clone());
                if is_explained
                    || self.0.get(&pull.number).is_none_or(|last| *last == claims)
                    || parts.clock.now() >= deadline
                {
                    break claims;
                }
                parts.clock.sleep(LOOK_EVERY).await;
            };
            read.insert(pull.number, claims);
        }
        self.0 = read;
        Ok(())
    }

    pub(super) fn claims(&self, pull: u64) -> BTreeSet<Claim> {
        self.0.get(&pull).cloned().unwrap_or_default()
    }
}
