//! Reads GitHub's live state, works out which check each open head should have, and does what is missing.
//!
//! Each repository has one driver, a thin loop around the pure `machine::reconcile`. Webhooks and the sweep
//! only wake drivers.

mod bodies;
mod check_runs;
mod conversation;
mod driver;
mod error;
mod fetcher;
mod followups;
mod inbox;
mod inputs;
mod machine;
mod merges;
mod modes;
mod notices;
mod outcomes;
mod outlets;
mod parts;
mod planning;
mod proofs;
mod publisher;
mod queue;
mod reader;
mod retention;
mod schedule;
mod subject;
mod submodules;
mod tasks;
mod work;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mergegate_core::CommitId;
use mergegate_policy::RepoConfig;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, broadcast};
use tokio_util::task::AbortOnDropHandle;

use self::driver::Driver;
pub(crate) use self::error::FactError;
use self::error::{Fact, StepError};
use self::fetcher::Fetcher;
use self::inbox::Inbox;
pub(crate) use self::inbox::{Announced, Cue};
use self::outlets::Outlets;
pub use self::parts::Parts;
use self::schedule::FIRST_RETRY;
use self::subject::Branch;
use crate::clock::backoff;
use crate::github::{GitHubError, RepoRef};
use crate::notification::Notification;

/// Longer than GitHub lets anyone redeliver.
const DELIVERIES_KEPT_FOR: Duration = Duration::from_secs(8 * 24 * 60 * 60);

#[derive(Clone)]
pub struct Reconciler(Arc<Shared>);

struct Shared {
    parts: Arc<Parts>,
    outlets: Arc<Outlets>,
    drivers: Mutex<HashMap<u64, RunningDriver>>,
    sweep_now: Notify,
}

struct RunningDriver {
    repo: RepoRef,
    inbox: Arc<Inbox>,
    task: AbortOnDropHandle<()>,
}

impl Reconciler {
    pub fn new(parts: Parts) -> Self {
        let (outlets, drivers, sweep_now) = Default::default();
        Self(Arc::new(Shared { parts: Arc::new(parts), outlets, drivers, sweep_now }))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    pub(crate) fn outlets(&self) -> &Outlets {
        &self.0.outlets
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Notification> {
        self.outlets().notifications.subscribe()
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.outlets().metrics.register(registry);
    }

    /// Whether the repository has no open pull request, as far as is known.
    pub fn is_idle(&self, repository_id: u64) -> bool {
        let Some(standing) = self.outlets().status(repository_id) else {
            let has_swept = self.outlets().metrics.last_sweep.get() > 0;
            return has_swept && !self.0.drivers.lock().contains_key(&repository_id);
        };
        standing.pulls.is_empty()
    }

    /// Sweeps at once, which also resumes what a crash broke off, and then at every interval.
    pub async fn run(&self) {
        let parts = self.parts();
        let mut failures = 0;
        loop {
            let pause = match self.sweep().await {
                Ok(()) => {
                    failures = 0;
                    parts.sweep_interval
                }
                Err(error) => {
                    tracing::warn!(%error, "the sweep failed");
                    failures += 1;
                    backoff(FIRST_RETRY, failures, parts.sweep_interval)
                }
            };
            tokio::select! {
                () = parts.clock.sleep(pause) => {}
                () = self.0.sweep_now.notified() => {}
            }
        }
    }

    async fn sweep(&self) -> Result<(), StepError> {
        let parts = self.parts();
        let mut unlisted: HashMap<u64, u64> =
            self.driven().iter().map(|repo| (repo.id, repo.installation)).collect();
        let mut listed = HashSet::new();
        for installation in parts.github.installations().await? {
            match parts.github.repositories(installation).await {
                Ok(repos) => {
                    listed.extend(repos.iter().map(|repo| repo.id));
                    repos.into_iter().for_each(|repo| self.look_at(repo, Cue::Changed));
                }
                Err(error) => {
                    tracing::warn!(installation, %error, "the sweep skips an installation");
                    unlisted.retain(|_, of| *of != installation);
                }
            }
        }
        // Suspended, removed or archived: its jobs stop. If it comes back, so does a driver, as after a crash.
        unlisted.retain(|id, _| !listed.contains(id));
        self.0.drivers.lock().retain(|id, _| !unlisted.contains_key(id));
        unlisted.into_keys().for_each(|id| self.outlets().forget(id));
        self.outlets().metrics.last_sweep.set(parts.clock.now().as_second());
        parts.store.hide_all_but(listed.into_iter().collect()).await?;
        let oldest = parts.clock.now().checked_sub(DELIVERIES_KEPT_FOR).unwrap_or_default();
        Ok(parts.store.forget_deliveries_before(oldest).await?)
    }

    pub(crate) fn sweep_now(&self) {
        self.0.sweep_now.notify_one();
    }

    /// The repositories that have a driver.
    fn driven(&self) -> Vec<RepoRef> {
        self.0.drivers.lock().values().map(|driver| driver.repo.clone()).collect()
    }

    /// Asks for a read of `repo`.
    pub(crate) fn look_at(&self, repo: RepoRef, cue: Cue) {
        let mut drivers = self.0.drivers.lock();
        // A driver ends only by a panic. Its successor starts from the store, as after a crash.
        if drivers.get(&repo.id).is_some_and(|driver| driver.task.is_finished()) {
            drivers.remove(&repo.id);
        }
        let driver = drivers.entry(repo.id).or_insert_with(|| {
            let inbox = Arc::new(Inbox::default());
            let driver = Driver::new(&self.0.parts, &self.0.outlets, repo.clone(), &inbox);
            let task = AbortOnDropHandle::new(tokio::spawn(driver.run()));
            RunningDriver { repo: repo.clone(), inbox, task }
        });
        driver.repo = repo.clone();
        driver.inbox.look_at(repo, cue);
    }

    pub(crate) fn look_at_all(&self) {
        self.driven().into_iter().for_each(|repo| self.look_at(repo, Cue::Changed));
        self.sweep_now();
    }

    /// Asks GitHub only about a name that it has not met, so that a stop works while GitHub is down.
    pub(crate) async fn find_repository(&self, full_name: &str) -> Result<Option<RepoRef>, GitHubError> {
        let is_named = |repo: &RepoRef| repo.full_name.eq_ignore_ascii_case(full_name);
        // A deleted repository keeps its driver. One made again under its name has a higher id.
        if let Some(known) = self.driven().into_iter().filter(is_named).max_by_key(|repo| repo.id) {
            return Ok(Some(known));
        }
        let github = &self.parts().github;
        for installation in github.installations().await? {
            match github.repositories(installation).await.map(|repos| repos.into_iter().find(is_named)) {
                Ok(None) | Err(GitHubError::NoAccess(_)) => {}
                found => return found,
            }
        }
        Ok(None)
    }

    /// The live config that judges changes to `target`, or else to the default branch.
    pub(crate) async fn trusted_config(&self, repo: &RepoRef, target: Option<&str>) -> Fact<Option<Trusted>> {
        let github = &self.parts().github;
        let repository = github.repository(repo).await?;
        let branch = async |name: &str| {
            let tip = github.branch_tip(repo, name).await?;
            Fact::Ok(Branch { name: name.to_owned(), tip })
        };
        let mut trusted = branch(&repository.default_branch).await?;
        if trusted.tip.is_none() {
            return Ok(None);
        }
        let fetcher = Fetcher::new(&self.0.parts, repo, &repository.clone_url, &Arc::default());
        if let Some(target) = target.filter(|target| !target.is_empty() && *target != trusted.name) {
            trusted = fetcher.trusted_for(&trusted, &branch(target).await?).await?.clone();
        }
        Ok(fetcher.config(&trusted).await?.zip(trusted.tip).map(|(config, tip)| Trusted { tip, config }))
    }
}

/// A branch's tip that has a valid policy.
pub(crate) struct Trusted {
    pub(crate) tip: CommitId,
    pub(crate) config: Arc<RepoConfig>,
}
