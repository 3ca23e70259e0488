//! Reads GitHub's live state, works out which check each open head should have, and does what is missing.
//!
//! Each repository has one keeper, which makes all the writes for it, one after another. Webhooks and
//! the sweep only wake keepers.

mod check_runs;
mod inbox;
mod keeper;
mod pass;
mod subject;
mod work;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mergegate_oracles::Executor;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use self::inbox::Inbox;
use self::keeper::Keeper;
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
                Ok(repos) => repos.into_iter().for_each(|repo| self.look_at(repo, None)),
                Err(error) => tracing::warn!(installation, %error, "the sweep skips an installation"),
            }
        }
        let oldest = parts.clock.now().checked_sub(DELIVERIES_KEPT_FOR).unwrap_or_default();
        Ok(parts.store.forget_deliveries_before(oldest).await?)
    }

    pub(crate) fn sweep_now(&self) {
        self.0.sweep_now.notify_one();
    }

    /// Asks for a pass over `repo`, and for more until the API shows `new_head`.
    pub(crate) fn look_at(&self, repo: RepoRef, new_head: Option<String>) {
        let mut keepers = self.0.keepers.lock().unwrap_or_else(PoisonError::into_inner);
        // A keeper ends only by a panic. Its successor starts from the store, as after a crash.
        if keepers.get(&repo.id).is_some_and(|keeper| keeper.task.is_finished()) {
            keepers.remove(&repo.id);
        }
        let keeper = keepers.entry(repo.id).or_insert_with(|| {
            let inbox = Arc::new(Inbox::default());
            let keeper = Keeper::new(Arc::clone(&self.0.parts), repo.clone(), Arc::clone(&inbox));
            RunningKeeper { inbox, task: AbortOnDropHandle::new(tokio::spawn(keeper.run())) }
        });
        keeper.inbox.post(|mail| {
            mail.repo = Some(repo);
            mail.new_heads.extend(new_head);
            mail.wants_pass = true;
        });
    }
}
