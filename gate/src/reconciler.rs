//! Reads GitHub's live state, works out which check each open head should have, and does what is missing.
//!
//! Each repository has one keeper, which makes all the writes for it, one after another. Webhooks and
//! the sweep only wake keepers.

mod bodies;
mod check_runs;
mod chores;
mod conversation;
mod fetcher;
mod group;
mod head_fetches;
mod inbox;
mod keeper;
mod merges;
mod modes;
mod outcomes;
mod outlets;
mod pass;
mod publishing;
mod reviews;
mod subject;
mod submodules;
mod work;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mergegate_oracles::Executor;
use mergegate_policy::RepoConfig;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, broadcast};
use tokio_util::task::AbortOnDropHandle;

use self::fetcher::{ExamCache, Fetcher};
use self::inbox::Inbox;
pub(crate) use self::inbox::{Announced, Cue};
use self::keeper::Keeper;
pub(crate) use self::outlets::Outlets;
use self::subject::Branch;
use crate::clock::{Clock, backoff};
use crate::github::{GitHub, GitHubError, RepoRef};
use crate::notification::Notification;
use crate::store::{Store, StoreError};

/// Longer than GitHub lets anyone redeliver.
const DELIVERIES_KEPT_FOR: Duration = Duration::from_secs(8 * 24 * 60 * 60);
const FIRST_RETRY: Duration = Duration::from_secs(1);

/// All that the reconciler touches is handed to it.
pub struct Parts {
    pub github: Arc<dyn GitHub>,
    pub executor: Arc<dyn Executor>,
    pub clock: Arc<dyn Clock>,
    pub store: Store,
    pub data_dir: PathBuf,
    pub sweep_interval: Duration,
    /// How long a merge has to last for its outcome to be `held`.
    pub matures_after: Duration,
    /// Where people reach the pages, for each check's Details link. It has no trailing slash.
    pub public_url: Option<String>,
}

impl Parts {
    pub(crate) fn run_url(&self, run: &str) -> Option<String> {
        self.public_url.as_ref().map(|url| format!("{url}/runs/{run}"))
    }

    pub(crate) fn runs_dir(&self) -> PathBuf {
        self.data_dir.join("runs")
    }
}

#[derive(Clone)]
pub struct Reconciler(Arc<Shared>);

struct Shared {
    parts: Arc<Parts>,
    outlets: Arc<Outlets>,
    keepers: Mutex<HashMap<u64, RunningKeeper>>,
    sweep_now: Notify,
}

struct RunningKeeper {
    repo: RepoRef,
    inbox: Arc<Inbox>,
    task: AbortOnDropHandle<()>,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    GitHub(#[from] GitHubError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Reconciler {
    pub fn new(parts: Parts) -> Self {
        Self(Arc::new(Shared {
            parts: Arc::new(parts),
            outlets: Arc::default(),
            keepers: Mutex::default(),
            sweep_now: Notify::new(),
        }))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    pub(crate) fn outlets(&self) -> &Outlets {
        &self.0.outlets
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Notification> {
        self.0.outlets.listen()
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.outlets().metrics.register(registry);
    }

    /// Whether the repository has no open pull request, as far as is known.
    pub fn is_idle(&self, repository_id: u64) -> bool {
        match self.outlets().status(repository_id) {
            Some(standing) => standing.pulls.is_empty(),
            None => {
                self.outlets().metrics.last_sweep.get() > 0 && !self.keepers().contains_key(&repository_id)
            }
        }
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

    async fn sweep(&self) -> Result<(), Trouble> {
        let parts = self.parts();
        let mut unlisted: HashMap<u64, u64> =
            self.keepers().iter().map(|(id, keeper)| (*id, keeper.repo.installation)).collect();
        let mut listed = HashSet::new();
        for installation in parts.github.installations().await? {
            match parts.github.repositories(installation).await {
                Ok(repos) => {
                    listed.extend(repos.iter().map(|repo| repo.id));
                    repos.into_iter().for_each(|repo| self.look_at(repo, Cue::Sweep));
                }
                Err(error) => {
                    tracing::warn!(installation, %error, "the sweep skips an installation");
                    unlisted.retain(|_, of| *of != installation);
                }
            }
        }
        // Suspended, removed or archived: its jobs stop. If it comes back, so does a keeper, as after a crash.
        unlisted.retain(|id, _| !listed.contains(id));
        self.keepers().retain(|id, _| !unlisted.contains_key(id));
        unlisted.into_keys().for_each(|id| self.outlets().forget(id));
        self.outlets().metrics.last_sweep.set(parts.clock.now().as_second());
        parts.store.hide_all_but(listed.into_iter().collect()).await?;
        let oldest = parts.clock.now().checked_sub(DELIVERIES_KEPT_FOR).unwrap_or_default();
        Ok(parts.store.forget_deliveries_before(oldest).await?)
    }

    pub(crate) fn sweep_now(&self) {
        self.0.sweep_now.notify_one();
    }

    fn keepers(&self) -> MutexGuard<'_, HashMap<u64, RunningKeeper>> {
        self.0.keepers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for a pass over `repo`.
    pub(crate) fn look_at(&self, repo: RepoRef, cue: Cue) {
        let mut keepers = self.keepers();
        // A keeper ends only by a panic. Its successor starts from the store, as after a crash.
        if keepers.get(&repo.id).is_some_and(|keeper| keeper.task.is_finished()) {
            keepers.remove(&repo.id);
        }
        let keeper = keepers.entry(repo.id).or_insert_with(|| {
            let inbox = Arc::new(Inbox::default());
            let keeper = Keeper::new(
                Arc::clone(&self.0.parts),
                Arc::clone(&self.0.outlets),
                repo.clone(),
                Arc::clone(&inbox),
            );
            RunningKeeper {
                repo: repo.clone(),
                inbox,
                task: AbortOnDropHandle::new(tokio::spawn(keeper.run())),
            }
        });
        keeper.repo = repo.clone();
        keeper.inbox.post(|mail| mail.add(repo, cue));
    }

    pub(crate) fn look_at_all(&self) {
        let known: Vec<RepoRef> = self.keepers().values().map(|keeper| keeper.repo.clone()).collect();
        known.into_iter().for_each(|repo| self.look_at(repo, Cue::Changed));
        self.sweep_now();
    }

    /// Asks GitHub only about a name that it has not met, so that a stop works while GitHub is down.
    pub(crate) async fn find_repository(&self, full_name: &str) -> Result<Option<RepoRef>, GitHubError> {
        let is_named = |repo: &RepoRef| repo.full_name.eq_ignore_ascii_case(full_name);
        // A deleted repository keeps its keeper. One made again under its name has a higher id.
        let known = self
            .keepers()
            .values()
            .map(|keeper| keeper.repo.clone())
            .filter(is_named)
            .max_by_key(|repo| repo.id);
        if known.is_some() {
            return Ok(known);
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
    pub(crate) async fn trusted_exam(
        &self,
        repo: &RepoRef,
        target: Option<&str>,
    ) -> Result<Option<Trusted>, String> {
        let github = &self.parts().github;
        let repository = github.repository(repo).await.map_err(|error| error.to_string())?;
        let branch = async |name: &str| {
            let tip = github.branch_tip(repo, name).await.map_err(|error| error.to_string())?;
            Ok::<_, String>(Branch { name: name.to_owned(), tip })
        };
        let mut trusted = branch(&repository.default_branch).await?;
        if trusted.tip.is_none() {
            return Ok(None);
        }
        let mut fetcher = Fetcher::new(self.parts(), repo, &repository.clone_url, ExamCache::default());
        if let Some(target) = target.filter(|target| !target.is_empty() && *target != trusted.name) {
            trusted = fetcher.trusted_for(&trusted, &branch(target).await?).await?.clone();
        }
        Ok(fetcher.config(&trusted).await?.zip(trusted.tip).map(|(config, tip)| Trusted { tip, config }))
    }
}

/// A branch's tip that has a valid policy.
pub(crate) struct Trusted {
    pub(crate) tip: String,
    pub(crate) config: Arc<RepoConfig>,
}
