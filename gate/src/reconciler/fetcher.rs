//! Brings the commits that GitHub's API names into the mirror. Every fetch goes through here.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mergegate_core::CommitId;
use mergegate_git::{Mirror, Remote, Source, Wanted};
use mergegate_oracles::{PrepareError, config_at};
use mergegate_policy::RepoConfig;
use tokio::sync::{Mutex as AsyncMutex, OnceCell, Semaphore};
use tokio::task::spawn_blocking;

use super::error::FactError;
use super::parts::Parts;
use super::subject::{Branch, Claimant};
use crate::github::RepoRef;
use crate::lock;

const FETCHES_AT_ONCE: usize = 4;
const READS_AT_ONCE: usize = 4;
/// So many missing heads, as after an installation or an outage, are fetched together.
const SMALLEST_BATCH: usize = 10;
const LARGEST_BATCH: usize = 100;
/// One huge head may hold a batch up.
const LONGEST_BATCH: Duration = Duration::from_secs(10);
const CONFIGS_KEPT: usize = 16;

/// `None` where the branch has no valid policy.
pub(super) type TrustedConfig = Option<Arc<RepoConfig>>;

/// What the fetchers of one repository share.
pub(super) struct Fetches {
    /// By git folder and commit.
    under_way: Mutex<BTreeMap<(PathBuf, CommitId), Weak<Fetch>>>,
    slots: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    batch: AsyncMutex<()>,
    /// Those of the trusted tips that were read last, oldest first.
    configs: Mutex<VecDeque<(CommitId, Arc<OnceCell<TrustedConfig>>)>>,
}

impl Default for Fetches {
    fn default() -> Self {
        Self {
            under_way: Mutex::default(),
            slots: Semaphore::new(FETCHES_AT_ONCE).into(),
            readers: Semaphore::new(READS_AT_ONCE).into(),
            batch: AsyncMutex::default(),
            configs: Mutex::default(),
        }
    }
}

/// All who want one commit at the same time share a fetch, and its result.
struct Fetch {
    wanted: Wanted,
    /// No head is in two batches, so that none can slow them all.
    may_join_a_batch: AtomicBool,
    result: Arc<AsyncMutex<Option<Result<(), FactError>>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Anyone can open a pull request with a huge head, so a branch's tip waits behind none.
    Tip,
    Head,
    Submodule,
}

/// It serves one read of GitHub, since a commit that was here can be lost to damage.
pub(super) struct Fetcher {
    pub(super) parts: Arc<Parts>,
    pub(super) repo: RepoRef,
    pub(super) clone_url: String,
    pub(super) mirror: Mirror,
    shared: Arc<Fetches>,
    present: Mutex<BTreeSet<CommitId>>,
}

impl Fetcher {
    pub(super) fn new(parts: &Arc<Parts>, repo: &RepoRef, clone_url: &str, shared: &Arc<Fetches>) -> Self {
        Self {
            parts: Arc::clone(parts),
            repo: repo.clone(),
            clone_url: clone_url.to_owned(),
            mirror: parts.mirror(repo),
            shared: Arc::clone(shared),
            present: Mutex::default(),
        }
    }

    /// Does work on the mirror, on one of a few threads.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Source) -> T + Send + 'static,
    ) -> Result<T, FactError> {
        let (permit, source) =
            (Arc::clone(&self.shared.readers).acquire_owned().await, self.mirror.source().clone());
        // The thread goes on if this future is dropped, so the permit is the thread's.
        Ok(spawn_blocking(move || (work(&source), permit).0).await?)
    }

    pub(super) async fn tip(&self, branch: &Branch) -> Result<CommitId, FactError> {
        let commit = branch.tip.ok_or_else(|| FactError::NoBranch(branch.name.clone()))?;
        self.own(Wanted { commit, reference: format!("refs/heads/{}", branch.name) }, Kind::Tip).await
    }

    pub(super) async fn head(&self, pull: &Claimant) -> Result<CommitId, FactError> {
        self.own(pull.wanted(), Kind::Head).await
    }

    /// The branch whose policy judges changes to `target`.
    pub(super) async fn trusted_for<'b>(
        &self,
        default: &'b Branch,
        target: &'b Branch,
    ) -> Result<&'b Branch, FactError> {
        let is_listed =
            self.config(default).await?.is_some_and(|config| config.policy.branches.matches(&target.name));
        Ok(if is_listed { target } else { default })
    }

    pub(super) async fn config(&self, trusted: &Branch) -> Result<TrustedConfig, FactError> {
        let cell = trusted.tip.map(|tip| self.shared.config_cell(tip)).unwrap_or_default();
        // Before any fetch, so that an idle repository needs no mirror.
        if let Some(config) = cell.get() {
            return Ok(config.clone());
        }
        let tip = self.tip(trusted).await?;
        let read = async || match self.read(move |source| config_at(source, tip)).await? {
            Err(PrepareError::Git(error)) => Err(FactError::from(error)),
            config => Ok(config.ok().map(Arc::new)),
        };
        cell.get_or_try_init(read).await.cloned()
    }

    async fn own(&self, wanted: Wanted, kind: Kind) -> Result<CommitId, FactError> {
        let commit = wanted.commit;
        if !lock(&self.present).contains(&commit) {
            self.fetch(&self.mirror, wanted, kind, self.remote()).await?;
            lock(&self.present).insert(commit);
        }
        Ok(commit)
    }

    async fn remote(&self) -> Result<Remote, FactError> {
        Ok(self.parts.github.git_remote(&self.repo, &self.clone_url).await?)
    }

    /// `remote` is awaited only if the commit is missing.
    pub(super) async fn fetch(
        &self,
        into: &Mirror,
        wanted: Wanted,
        kind: Kind,
        remote: impl Future<Output = Result<Remote, FactError>>,
    ) -> Result<(), FactError> {
        let fetch = self.shared.join(into, wanted);
        let mut result = Arc::clone(&fetch.result).lock_owned().await;
        if let Some(result) = &*result {
            return result.clone();
        }
        let is_here = || {
            let (mirror, commit) = (into.clone(), fetch.wanted.commit);
            self.read(move |_| mirror.has(commit))
        };
        let mut slot = None;
        let mut is_missing = !is_here().await?;
        if is_missing && kind != Kind::Tip {
            fetch.may_join_a_batch.store(kind == Kind::Head, Ordering::Relaxed);
            slot = Some(Arc::clone(&self.shared.slots).acquire_owned().await);
            self.fetch_a_batch().await;
            fetch.may_join_a_batch.store(false, Ordering::Relaxed);
            is_missing = !is_here().await?;
        }
        if !is_missing {
            return result.insert(Ok(())).clone();
        }
        let (remote, mirror) = (remote.await, into.clone());
        let run = move || {
            let (fetch, _slot) = (fetch, slot);
            result.insert(remote.and_then(|remote| Ok(mirror.fetch(&remote, &fetch.wanted)?))).clone()
        };
        spawn_blocking(run).await?
    }

    /// Saves each of many waiting heads a fetch of its own. A failure is no head's verdict.
    async fn fetch_a_batch(&self) {
        let _only_batch = self.shared.batch.lock().await;
        let all = self.shared.take_batch();
        if all.is_empty() {
            return;
        }
        let (Ok(remote), mirror) = (self.remote().await, self.mirror.clone()) else { return };
        if let Ok(Err(why)) =
            spawn_blocking(move || mirror.fetch_together(&remote, &all, LONGEST_BATCH)).await
        {
            tracing::info!(repository = self.repo.full_name, %why, "fetching heads one by one");
        }
    }
}

impl Fetches {
    fn join(&self, into: &Mirror, wanted: Wanted) -> Arc<Fetch> {
        let mut under_way = lock(&self.under_way);
        under_way.retain(|_, fetch| fetch.strong_count() > 0);
        let place = under_way.entry((into.source().git_dir.clone(), wanted.commit)).or_default();
        place.upgrade().unwrap_or_else(|| {
            let fetch = Arc::new(Fetch { wanted, may_join_a_batch: false.into(), result: Arc::default() });
            *place = Arc::downgrade(&fetch);
            fetch
        })
    }

    fn take_batch(&self) -> Vec<Wanted> {
        let mut waiting: Vec<Arc<Fetch>> = lock(&self.under_way).values().filter_map(Weak::upgrade).collect();
        waiting.retain(|fetch| fetch.may_join_a_batch.load(Ordering::Relaxed));
        waiting.truncate(if waiting.len() < SMALLEST_BATCH { 0 } else { LARGEST_BATCH });
        waiting.iter().for_each(|fetch| fetch.may_join_a_batch.store(false, Ordering::Relaxed));
        waiting.iter().map(|fetch| fetch.wanted.clone()).collect()
    }

    fn config_cell(&self, tip: CommitId) -> Arc<OnceCell<TrustedConfig>> {
        let mut configs = lock(&self.configs);
        if let Some((_, cell)) = configs.iter().find(|(kept, _)| *kept == tip) {
            return Arc::clone(cell);
        }
        if configs.len() == CONFIGS_KEPT {
            configs.pop_front();
        }
        Arc::clone(&configs.push_back_mut((tip, Arc::default())).1)
    }
}
