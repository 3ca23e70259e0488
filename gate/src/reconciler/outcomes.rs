//! Follows the default branch: what became of merges into it, and the run that keeps `cache` folders warm.
//! It works beside the checks, on one merge at a time.

use std::sync::Arc;

use mergegate_core::{CommitId, RuleId, Status};
use mergegate_git::Landing;
use mergegate_oracles::{PrepareError, Record, try_tip};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::error::Result;
use super::fetcher::Fetcher;
use super::submodules::{Trust, fetch_submodules};
use crate::ledger::{Matured, Outcome};
use crate::store::Maturing;

const MOST_ERRORS: u32 = 3;

/// The mirror has its commit.
#[derive(Clone)]
pub(super) struct Tip {
    pub(super) branch: String,
    pub(super) commit: CommitId,
    /// Whether its policy has `cache` folders.
    pub(super) warms: bool,
    pub(super) fetcher: Arc<Fetcher>,
    pub(super) trust: Trust,
}

#[derive(Default)]
pub(super) struct Outcomes(Option<(watch::Sender<Tip>, AbortOnDropHandle<()>)>);

impl Outcomes {
    pub(super) fn follow(&mut self, tip: Tip) {
        if self.0.as_ref().is_some_and(|(tips, _)| tips.send(tip.clone()).is_ok()) {
            return;
        }
        let (sender, mut tips) = watch::channel(tip);
        let task = tokio::spawn(async move {
            let mut searched = None;
            loop {
                let tip = tips.borrow_and_update().clone();
                match tip.mature_all(searched == Some(tip.commit)).await {
                    Ok(()) => searched = Some(tip.commit),
                    Err(error) => tracing::warn!(%error, "could not record the outcome of a merge"),
                }
                if tips.changed().await.is_err() {
                    return;
                }
            }
        });
        self.0 = Some((sender, AbortOnDropHandle::new(task)));
    }
}

impl Tip {
    /// `was_searched` says whether this tip has been searched for reverts before.
    async fn mature_all(&self, was_searched: bool) -> Result<()> {
        let Fetcher { parts, repo, .. } = &*self.fetcher;
        for maturing in parts.store.maturing(repo.id).await? {
            let due = maturing.merged.merged_at.checked_add(parts.matures_after);
            self.mature(maturing, due.is_ok_and(|due| due <= parts.clock.now()), was_searched).await?;
        }
        if self.warms && !was_searched {
            // A tip that fails leaves the folders of the last one that passed.
            let _ = self.run_oracles(self.commit).await;
        }
        Ok(())
    }

    async fn mature(&self, mut maturing: Maturing, is_due: bool, was_searched: bool) -> Result<()> {
        let is_untested = maturing.broke_base.is_none() && maturing.errors < MOST_ERRORS;
        if was_searched && !is_due && !is_untested {
            return Ok(());
        }
        let (merged, newest) = (maturing.merged.clone(), self.commit);
        let found = self.fetcher.read(move |source| {
            let commit = merged.commit.filter(|commit| source.has_landed(*commit, newest))?;
            let landing = Landing::of(source, commit, merged.head).ok()?;
            Some((landing.is_reverted_at(newest).ok()?, landing))
        });
        // The tip may be older than the merge, or the branch may have been rewritten.
        let Ok(Some((is_reverted, landing))) = found.await else {
            // A tip that was read just before the merge must not end it.
            let is_lost = is_due && was_searched;
            return if is_lost { self.end(maturing, Some(Outcome::Untested)).await } else { Ok(()) };
        };
        if is_untested {
            let broken = self.broken_oracles(&landing).await;
            maturing.broke_base = broken.as_ref().map(|rules| !rules.is_empty());
            maturing.errors += u32::from(broken.is_none());
            let outcome = broken.filter(|rules| !rules.is_empty()).map(|rules| (Outcome::BrokeBase, rules));
            self.note(&maturing, outcome).await?;
        }
        match maturing.broke_base {
            _ if is_reverted => self.end(maturing, Some(Outcome::Reverted)).await,
            _ if !is_due => Ok(()),
            Some(broke_base) => self.end(maturing, (!broke_base).then_some(Outcome::Survived)).await,
            None if maturing.errors >= MOST_ERRORS => self.end(maturing, Some(Outcome::Untested)).await,
            None => Ok(()),
        }
    }

    /// `None` if a submodule cannot be fetched.
    async fn run_oracles(&self, commit: CommitId) -> Option<Result<Record, PrepareError>> {
        fetch_submodules(&self.fetcher, commit, None, self.trust).await.ok()?;
        Some(try_tip(self.fetcher.mirror.source(), &self.branch, commit, &*self.fetcher.parts.executor).await)
    }

    /// Those that fail after the merge and did not before it. `None` if that cannot be established.
    async fn broken_oracles(&self, landing: &Landing) -> Option<Vec<RuleId>> {
        let failing = |record: &Record| -> Option<Vec<RuleId>> {
            let failed =
                record.results.iter().filter(|result| result.status == Status::Fail && !result.flaky);
            (record.verdict != Status::Error).then(|| failed.map(|result| result.rule.clone()).collect())
        };
        let mut broken = failing(&self.run_oracles(landing.after).await?.ok()?)?;
        if !broken.is_empty() {
            let before = match self.run_oracles(landing.before).await? {
                Err(PrepareError::NoPolicy { .. } | PrepareError::InvalidPolicy { .. }) => Vec::new(),
                before => failing(&before.ok()?)?,
            };
            broken.retain(|rule| !before.contains(rule));
        }
        Some(broken)
    }

    async fn note(&self, maturing: &Maturing, outcome: Option<(Outcome, Vec<RuleId>)>) -> Result<()> {
        let (pull, commit) = (maturing.merged.pull, maturing.merged.commit);
        let matured = outcome.map(|(outcome, rules)| Matured { pull, commit, outcome, rules });
        let Fetcher { parts, repo, .. } = &*self.fetcher;
        Ok(parts.store.mature(repo.id, maturing.clone(), matured, parts.clock.now()).await?)
    }

    async fn end(&self, maturing: Maturing, outcome: Option<Outcome>) -> Result<()> {
        self.note(&maturing, outcome.map(|outcome| (outcome, Vec::new()))).await?;
        Ok(self.fetcher.parts.store.end_maturing(self.fetcher.repo.id, maturing.merged.pull).await?)
    }
}
