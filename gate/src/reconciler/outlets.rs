//! What keepers show of their work. Nothing here is read back into a verdict.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use mergegate_oracles::Watch;
use tokio::sync::broadcast;

use crate::bulletin::{Bulletin, Standing};
use crate::metrics::Metrics;

const BULLETINS_KEPT: usize = 1024;

pub(crate) struct Outlets {
    pub(crate) metrics: Metrics,
    bulletins: broadcast::Sender<Bulletin>,
    /// By repository.
    standings: Mutex<HashMap<u64, Arc<Standing>>>,
    watches: Mutex<Vec<Weak<Watch>>>,
}

impl Default for Outlets {
    fn default() -> Self {
        Self {
            metrics: Metrics::default(),
            bulletins: broadcast::Sender::new(BULLETINS_KEPT),
            standings: Mutex::default(),
            watches: Mutex::default(),
        }
    }
}

impl Outlets {
    pub(super) fn listen(&self) -> broadcast::Receiver<Bulletin> {
        self.bulletins.subscribe()
    }

    pub(crate) fn tell(&self, bulletin: Bulletin) {
        if let Bulletin::Standing(standing) = &bulletin {
            self.standings
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(standing.repo.id, Arc::clone(standing));
        }
        // It fails only where nobody listens.
        let _ = self.bulletins.send(bulletin);
    }

    pub(crate) fn standing(&self, repository_id: u64) -> Option<Arc<Standing>> {
        self.standings.lock().unwrap_or_else(PoisonError::into_inner).get(&repository_id).cloned()
    }

    pub(super) fn forget(&self, repository_id: u64) {
        self.standings.lock().unwrap_or_else(PoisonError::into_inner).remove(&repository_id);
    }

    pub(super) fn show(&self, watch: &Arc<Watch>) {
        let mut watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(watch));
    }

    /// The runs that are queued or under way, newest first.
    pub(crate) fn running(&self) -> Vec<Arc<Watch>> {
        self.watches
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .rev()
            .filter_map(Weak::upgrade)
            .collect()
    }
}
