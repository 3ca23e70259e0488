//! What drivers show of their work. Nothing here is read back into a verdict.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use mergegate_oracles::Watch;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::metrics::Metrics;
use crate::notification::{Notification, RepoStatus};

const NOTIFICATIONS_KEPT: usize = 1024;

pub(crate) struct Outlets {
    pub(crate) metrics: Metrics,
    pub(super) notifications: broadcast::Sender<Notification>,
    /// By repository.
    standings: Mutex<HashMap<u64, Arc<RepoStatus>>>,
    watches: Mutex<Vec<Weak<Watch>>>,
    /// Held while a job runs for a proof that is only shown.
    pub(super) proving: tokio::sync::Mutex<()>,
}

impl Default for Outlets {
    fn default() -> Self {
        let (metrics, standings, watches, proving) = Default::default();
        Self {
            metrics,
            notifications: broadcast::Sender::new(NOTIFICATIONS_KEPT),
            standings,
            watches,
            proving,
        }
    }
}

impl Outlets {
    pub(crate) fn tell(&self, notification: Notification) {
        if let Notification::Status(standing) = &notification {
            self.standings.lock().insert(standing.repo.id, Arc::clone(standing));
        }
        // It fails only where nobody listens.
        let _ = self.notifications.send(notification);
    }

    pub(crate) fn status(&self, repository_id: u64) -> Option<Arc<RepoStatus>> {
        self.standings.lock().get(&repository_id).cloned()
    }

    pub(super) fn forget(&self, repository_id: u64) {
        self.standings.lock().remove(&repository_id);
    }

    pub(super) fn show(&self, watch: &Arc<Watch>) {
        let mut watches = self.watches.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(watch));
    }

    /// The runs that are queued or under way, newest first.
    pub(crate) fn running(&self) -> Vec<Arc<Watch>> {
        self.watches.lock().iter().rev().filter_map(Weak::upgrade).collect()
    }
}
