//! Heads are fetched beside the pass. Anyone can open a pull request with a huge one, and it must not
//! delay a stop or a revoked approval.

use std::collections::BTreeMap;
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
const MOST_AT_ONCE: usize = 4;

/// By commit.
#[derive(Default)]
pub(super) struct HeadFetches(BTreeMap<String, Fetch>);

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
        self.0.values().filter(|fetch| fetch.result.borrow().is_none()).count()
    }

    /// For a head that is here by now.
    pub(super) fn forget(&mut self, head: &str) {
        self.0.remove(head);
    }

    pub(super) fn keep_only(&mut self, snapshot: &Snapshot) {
        self.0.retain(|head, _| snapshot.subjects.keys().any(|key| key.head == *head));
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
        if !self.0.contains_key(&pull.head) && self.under_way() < MOST_AT_ONCE {
            let trust = snapshot.trust_in(Some(pull));
            let fetch = start(fetcher, Arc::clone(parts), Arc::clone(inbox), pull.clone(), trust);
            self.0.insert(pull.head.clone(), fetch);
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
        if !self.0.contains_key(&pull.head) && fetcher.has_all_of(pull).await {
            return true;
        }
        self.begin(fetcher, parts, inbox, snapshot, pull);
        if let Some(fetch) = self.0.get_mut(&pull.head).filter(|fetch| !fetch.was_awaited) {
            fetch.was_awaited = true;
            tokio::select! {
                _ = fetch.result.changed() => {}
                () = parts.clock.sleep(LONGEST_WAIT) => {}
            }
        }
        let Some(result) = self.0.get(&pull.head).and_then(|fetch| fetch.result.borrow().clone()) else {
            return false;
        };
        self.0.remove(&pull.head);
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
