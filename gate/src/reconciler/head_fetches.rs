//! Heads are fetched beside the pass. Anyone can open a pull request with a huge one, so a pass waits
//! only a bounded time for all of them together: a stop or a revoked approval may be next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Parts;
use super::fetcher::{ExamCache, Fetcher};
use super::inbox::Inbox;
use super::subject::{Claimant, Snapshot};
use super::submodules::Trust;

/// Most fetches end sooner, and so cost no second pass.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A pass that has waited so long in all begins no further wait.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_AT_ONCE: usize = 4;
/// So many missing heads, as after an installation or an outage, are fetched together.
const SMALLEST_BATCH: usize = 10;
pub(super) const LARGEST_BATCH: usize = 100;
/// The pass waits for a batch, which one huge head may hold up.
const LONGEST_BATCH: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct HeadFetches {
    by_head: BTreeMap<String, Fetch>,
    /// No head is in two batches, so that none can slow every pass.
    batched: BTreeSet<String>,
    /// In this pass.
    waited: Duration,
}

struct Fetch {
    result: watch::Receiver<Option<Result<(), String>>>,
    was_awaited: bool,
    _task: AbortOnDropHandle<()>,
}

impl HeadFetches {
    pub(super) fn is_idle(&self) -> bool {
        self.under_way() == 0
    }

    fn under_way(&self) -> usize {
        self.by_head.values().filter(|fetch| fetch.result.borrow().is_none()).count()
    }

    /// For a head that is here by now.
    pub(super) fn forget(&mut self, head: &str) {
        self.by_head.remove(head);
    }

    pub(super) fn start_pass(&mut self, open: &BTreeSet<&str>) {
        self.waited = Duration::ZERO;
        self.by_head.retain(|head, _| open.contains(head.as_str()));
        self.batched.retain(|head| open.contains(head.as_str()));
    }

    /// Saves each of many heads a fetch of its own, where that works.
    pub(super) async fn batch(&mut self, fetcher: &Fetcher<'_>, pulls: impl Iterator<Item = &Claimant>) {
        let is_new =
            |pull: &&Claimant| !self.by_head.contains_key(&pull.head) && !self.batched.contains(&pull.head);
        let new: Vec<&Claimant> = pulls.filter(is_new).collect();
        if new.len() >= SMALLEST_BATCH && self.waited < PATIENCE {
            let started = fetcher.parts.clock.now();
            self.batched.extend(new.iter().map(|pull| pull.head.clone()));
            if let Err(why) = fetcher.heads_together(&new, LONGEST_BATCH).await {
                tracing::info!(repository = fetcher.repo.full_name, why, "fetching heads one by one");
            }
            self.waited += fetcher.parts.clock.since(started);
        }
    }

    /// Starts to fetch the head, unless that is under way or too many others are.
    pub(super) fn begin(
        &mut self,
        fetcher: &Fetcher<'_>,
        parts: &Arc<Parts>,
        inbox: &Arc<Inbox>,
        snapshot: &Snapshot,
        pull: &Claimant,
    ) {
        if !self.by_head.contains_key(&pull.head) && self.under_way() < MOST_AT_ONCE {
            let trust = snapshot.trust_in(Some(pull));
            let fetch = start(fetcher, Arc::clone(parts), Arc::clone(inbox), pull.clone(), trust);
            self.by_head.insert(pull.head.clone(), fetch);
        }
    }

    /// Whether `fetcher` now knows how fetching the head went. If not, `inbox` will hear when it could.
    pub(super) async fn settle(
        &mut self,
        fetcher: &mut Fetcher<'_>,
        parts: &Arc<Parts>,
        inbox: &Arc<Inbox>,
        snapshot: &Snapshot,
        pull: &Claimant,
    ) -> bool {
        if !self.by_head.contains_key(&pull.head) && fetcher.has_all_of(pull).await {
            return true;
        }
        self.begin(fetcher, parts, inbox, snapshot, pull);
        if let Some(fetch) = self.by_head.get_mut(&pull.head).filter(|fetch| !fetch.was_awaited)
            && self.waited < PATIENCE
        {
            fetch.was_awaited = true;
            let started = parts.clock.now();
            tokio::select! {
                _ = fetch.result.changed() => {}
                () = parts.clock.sleep(LONGEST_WAIT) => {}
            }
            self.waited += parts.clock.since(started);
        }
        let Some(result) = self.by_head.get(&pull.head).and_then(|fetch| fetch.result.borrow().clone())
        else {
            return false;
        };
        self.by_head.remove(&pull.head);
        fetcher.remember(&pull.head, result);
        true
    }
}

fn start(fetcher: &Fetcher<'_>, parts: Arc<Parts>, inbox: Arc<Inbox>, pull: Claimant, trust: Trust) -> Fetch {
    let (sender, result) = watch::channel(None);
    let (repo, clone_url) = (fetcher.repo.clone(), fetcher.clone_url.to_owned());
    let task = tokio::spawn(async move {
        let mut fetcher = Fetcher::new(&parts, &repo, &clone_url, ExamCache::default());
        let fetched = match fetcher.head(&pull).await {
            Ok(_) => fetcher.fetch_submodules(&pull.head, pull.target.tip.as_deref(), &trust).await,
            Err(why) => Err(why),
        };
        sender.send_replace(Some(fetched));
        // A pass that is still waiting takes the result, and ends this task, before the pause is over.
        parts.clock.sleep(Duration::from_millis(100)).await;
        inbox.post(|mail| mail.wants_pass = true);
    });
    Fetch { result, was_awaited: false, _task: AbortOnDropHandle::new(task) }
}
