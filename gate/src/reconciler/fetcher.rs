//! Brings the commits that GitHub's API names into the mirror. Every fetch goes through here.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use mergegate_core::CommitId;
use mergegate_git::{GitError, Mirror, Remote, Source, Wanted};
use mergegate_oracles::{PrepareError, config_at};
use mergegate_policy::RepoConfig;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OnceCell, Semaphore};
use tokio::task::spawn_blocking;

use super::error::{Fact, FactError};
use super::parts::Parts;
use super::subject::{Branch, Claimant, RepoView};
use crate::github::RepoRef;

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
    /// The open heads that have had their chance of a batch. None has two, so that none can slow them all.
    batched: AsyncMutex<BTreeSet<CommitId>>,
    /// Those of the trusted tips that were read last, oldest first.
    configs: Mutex<VecDeque<(CommitId, Arc<OnceCell<TrustedConfig>>)>>,
}

impl Default for Fetches {
    fn default() -> Self {
        let (under_way, batched, configs) = Default::default();
        let [slots, readers] = [FETCHES_AT_ONCE, READS_AT_ONCE].map(|most| Semaphore::new(most).into());
        Self { under_way, slots, readers, batched, configs }
    }
}

/// All who want one commit at the same time share a fetch, and its result.
type Fetch = AsyncMutex<Option<Fact<()>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Anyone can open a pull request with a huge head, so a branch's tip waits behind none.
    Tip,
    Head,
    Submodule {
        is_private: bool,
    },
}

/// It serves one read of GitHub, since a commit that was here can be lost to damage.
pub(super) struct Fetcher {
    pub(super) parts: Arc<Parts>,
    pub(super) repo: RepoRef,
    pub(super) clone_url: String,
    pub(super) mirror: Mirror,
    shared: Arc<Fetches>,
    present: Mutex<BTreeSet<CommitId>>,
    /// Every open head, for fetching many at once.
    heads: Vec<Wanted>,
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
            heads: Vec::new(),
        }
    }

    pub(super) fn for_view(parts: &Arc<Parts>, view: &RepoView, shared: &Arc<Fetches>) -> Self {
        let heads =
            view.subjects.values().filter_map(|subject| subject.claimant()).map(Claimant::wanted).collect();
        Self { heads, ..Self::new(parts, &view.repo, &view.clone_url, shared) }
    }

    /// Does work on the mirror, on one of a few threads.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Source) -> T + Send + 'static,
    ) -> Fact<T> {
        let (permit, source) =
            (Arc::clone(&self.shared.readers).acquire_owned().await, self.mirror.source().clone());
        // The thread goes on if this future is dropped, so the permit is the thread's.
        Ok(spawn_blocking(move || (work(&source), permit).0).await?)
    }

    pub(super) async fn tip(&self, branch: &Branch) -> Fact<CommitId> {
        let commit = branch.tip.ok_or_else(|| FactError::NoBranch(branch.name.clone()))?;
        self.own(Wanted { commit, reference: format!("refs/heads/{}", branch.name) }, Kind::Tip).await
    }

    pub(super) async fn head(&self, pull: &Claimant) -> Fact<CommitId> {
        self.own(pull.wanted(), Kind::Head).await
    }

    /// The branch whose policy judges changes to `target`.
    pub(super) async fn trusted_for<'b>(&self, default: &'b Branch, target: &'b Branch) -> Fact<&'b Branch> {
        let is_listed =
            self.config(default).await?.is_some_and(|config| config.policy.branches.matches(&target.name));
        Ok(if is_listed { target } else { default })
    }

    pub(super) async fn config(&self, trusted: &Branch) -> Fact<TrustedConfig> {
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

    async fn own(&self, wanted: Wanted, kind: Kind) -> Fact<CommitId> {
        let commit = wanted.commit;
        if !self.present.lock().contains(&commit) {
            self.fetch(&self.mirror, wanted, kind, self.remote()).await?;
            self.present.lock().insert(commit);
        }
        Ok(commit)
    }

    async fn remote(&self) -> Fact<Remote> {
        Ok(self.parts.github.git_remote(&self.repo, &self.clone_url).await?)
    }

    /// `remote` is awaited only if the commit is missing.
    pub(super) async fn fetch(
        &self,
        into: &Mirror,
        wanted: Wanted,
        kind: Kind,
        remote: impl Future<Output = Fact<Remote>>,
    ) -> Fact<()> {
        let commit = wanted.commit;
        let mut result = self.shared.join(into, commit).lock_owned().await;
        if let Some(result) = &*result {
            return result.clone();
        }
        let is_here = || {
            let mirror = into.clone();
            self.read(move |_| mirror.has(commit))
        };
        if is_here().await? || (kind == Kind::Head && self.fetch_in_batches().await? && is_here().await?) {
            return result.insert(Ok(())).clone();
        }
        let slot =
            if kind == Kind::Tip { None } else { Some(Arc::clone(&self.shared.slots).acquire_owned().await) };
        let (remote, mirror) = (remote.await, into.clone());
        let run = move || {
            let _slot = slot;
            result.insert(remote.and_then(|remote| Ok(fetch_now(&mirror, &remote, &wanted, kind)?))).clone()
        };
        spawn_blocking(run).await?
    }

    /// Saves each of many missing heads a fetch of its own. Returns whether any may have come.
    async fn fetch_in_batches(&self) -> Fact<bool> {
        if self.heads.len() < SMALLEST_BATCH {
            return Ok(false);
        }
        let mut batched = self.shared.batched.lock().await;
        let before = std::mem::replace(&mut *batched, self.heads.iter().map(|head| head.commit).collect());
        let (new, mirror) =
            (self.heads.iter().filter(|head| !before.contains(&head.commit)), self.mirror.clone());
        let mut missing: Vec<Wanted> = new.cloned().collect();
        if missing.len() >= SMALLEST_BATCH {
            let lacking = move |_: &_| missing.into_iter().filter(|head| !mirror.has(head.commit)).collect();
            missing = self.read(lacking).await?;
        }
        for batch in missing.chunks(LARGEST_BATCH).filter(|batch| batch.len() >= SMALLEST_BATCH) {
            let (remote, mirror, batch) = (self.remote().await?, self.mirror.clone(), batch.to_vec());
            // A failure is no head's verdict.
            let fetched = spawn_blocking(move || mirror.fetch_together(&remote, &batch, LONGEST_BATCH));
            if let Err(why) = fetched.await? {
                tracing::info!(repository = self.repo.full_name, %why, "fetching heads one by one");
            }
        }
        Ok(true)
    }
}

fn fetch_now(mirror: &Mirror, remote: &Remote, wanted: &Wanted, kind: Kind) -> Result<(), GitError> {
    let mark = || if kind == (Kind::Submodule { is_private: true }) { mirror.mark_private() } else { Ok(()) };
    mark()?;
    let fetched = mirror.fetch(remote, wanted);
    // If the repository has gone public meanwhile, the first mark was removed with the folder.
    mark()?;
    fetched
}

impl Fetches {
    fn join(&self, into: &Mirror, commit: CommitId) -> Arc<Fetch> {
        let mut under_way = self.under_way.lock();
        under_way.retain(|_, fetch| fetch.strong_count() > 0);
        let place = under_way.entry((into.source().git_dir.clone(), commit)).or_default();
        let fetch = place.upgrade().unwrap_or_default();
        *place = Arc::downgrade(&fetch);
        fetch
    }

    fn config_cell(&self, tip: CommitId) -> Arc<OnceCell<TrustedConfig>> {
        let mut configs = self.configs.lock();
        if let Some((_, cell)) = configs.iter().find(|(kept, _)| *kept == tip) {
            return Arc::clone(cell);
        }
        if configs.len() == CONFIGS_KEPT {
            configs.pop_front();
        }
        Arc::clone(&configs.push_back_mut((tip, Arc::default())).1)
    }
}
