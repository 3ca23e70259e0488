//! Reads GitHub's live state, works out which check each open head should have, and does what is missing.
//!
//! Each repository has one keeper, which makes all the writes for it, one after another. Webhooks and
//! the sweep only wake keepers.

mod bodies;
mod check_runs;
mod chores;
mod conversation;
mod fetcher;
mod head_fetches;
mod inbox;
mod keeper;
mod pass;
mod subject;
mod work;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mergegate_oracles::Executor;
use mergegate_policy::Exam;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use self::fetcher::{ExamCache, Fetcher};
use self::inbox::Inbox;
pub(crate) use self::inbox::{Announced, Cue};
use self::keeper::Keeper;
use self::subject::Branch;
use crate::clock::{Clock, backoff};
use crate::github::{GitHub, GitHubError, RepoRef};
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
}

#[derive(Clone)]
pub struct Reconciler(Arc<Shared>);

struct Shared {
    parts: Arc<Parts>,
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
        Self(Arc::new(Shared { parts: Arc::new(parts), keepers: Mutex::default(), sweep_now: Notify::new() }))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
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
        for installation in parts.github.installations().await? {
            match parts.github.repositories(installation).await {
                Ok(repos) => repos.into_iter().for_each(|repo| self.look_at(repo, Cue::Sweep)),
                Err(error) => tracing::warn!(installation, %error, "the sweep skips an installation"),
            }
        }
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
            let keeper = Keeper::new(Arc::clone(&self.0.parts), repo.clone(), Arc::clone(&inbox));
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

    /// The live exam of the default branch; `None` if it has no valid policy.
    pub(crate) async fn trusted_exam(&self, repo: &RepoRef) -> Result<Option<Arc<Exam>>, String> {
        let github = &self.parts().github;
        let repository = github.repository(repo).await.map_err(|error| error.to_string())?;
        let tip =
            github.branch_tip(repo, &repository.default_branch).await.map_err(|error| error.to_string())?;
        if tip.is_none() {
            return Ok(None);
        }
        let mut fetcher = Fetcher::new(self.parts(), repo, &repository.clone_url, ExamCache::default());
        fetcher.exam(&Branch { name: repository.default_branch.clone(), tip }).await
    }
}
