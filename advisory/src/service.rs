//! Advice beside a running gate. It is told what the gate has published, and tells the gate nothing.

mod round;
mod scheduler;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use self::scheduler::Scheduler;
use crate::panel::Panel;
use crate::snapshot::Snapshot;
use crate::store::{Round, StoreError};

#[derive(Clone)]
pub struct Service {
    panel: Arc<Panel>,
    /// By repository id.
    schedulers: Arc<Mutex<HashMap<u64, watch::Sender<Arc<Snapshot>>>>>,
}

impl Service {
    pub fn start(panel: Panel) -> Self {
        let store = panel.store.clone();
        tokio::spawn(async move {
            loop {
                if let Err(error) = store.forget_old().await {
                    tracing::warn!("{error}");
                }
                tokio::time::sleep(Duration::from_secs(24 * 60 * 60)).await;
            }
        });
        Self { panel: Arc::new(panel), schedulers: Arc::default() }
    }

    /// Returns at once.
    pub fn update(&self, snapshot: Snapshot) {
        let (id, snapshot) = (snapshot.repository.id, Arc::new(snapshot));
        let mut schedulers = self.schedulers.lock();
        if schedulers.get(&id).is_none_or(|scheduler| scheduler.send(Arc::clone(&snapshot)).is_err()) {
            let (sender, receiver) = watch::channel(snapshot);
            tokio::spawn(Scheduler::new(Arc::clone(&self.panel), receiver).run());
            schedulers.insert(id, sender);
        }
    }

    /// The newest round on a head.
    pub async fn round(&self, repository_id: u64, head: &str) -> Result<Option<Round>, StoreError> {
        self.panel.store.round(repository_id, head).await
    }
}
