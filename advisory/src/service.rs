//! Advice beside a running gate. It is told what the gate has published, and tells the gate nothing.

mod desk;
mod round;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use self::desk::Desk;
use crate::forge::Forge;
use crate::panel::Panel;
use crate::store::{Round, StoreError};
use crate::subject::Subject;

#[derive(Debug, Clone)]
pub struct Repository {
    pub id: u64,
    /// `owner/name`.
    pub name: String,
}

/// A repository as it is now. Newer news replaces it whole.
pub struct News {
    pub repository: Repository,
    pub forge: Arc<dyn Forge>,
    /// All that are open.
    pub pulls: Vec<Pull>,
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    pub head: String,
    /// The branch that it would merge into.
    pub target: String,
    pub draft: bool,
    /// Anyone else's pull request gets a round only when a writer asks.
    pub by_writer: bool,
    /// Given once the head has a verdict.
    pub subject: Option<Subject>,
    /// The id of the newest `/mergegate review` by a writer, or 0.
    pub asked: u64,
}

#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    panel: Panel,
    /// Rounds wait here in the order that they came, whatever their repository.
    turns: Semaphore,
    desks: Mutex<HashMap<u64, watch::Sender<Arc<News>>>>,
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
        Self(Arc::new(Shared {
            turns: Semaphore::new(panel.settings.rounds),
            panel,
            desks: Mutex::default(),
        }))
    }

    /// Returns at once.
    pub fn hear(&self, news: News) {
        let (id, news) = (news.repository.id, Arc::new(news));
        let mut desks = self.0.desks.lock().unwrap_or_else(PoisonError::into_inner);
        if desks.get(&id).is_none_or(|desk| desk.send(Arc::clone(&news)).is_err()) {
            let (sender, receiver) = watch::channel(news);
            tokio::spawn(Desk::new(Arc::clone(&self.0), receiver).run());
            desks.insert(id, sender);
        }
    }

    /// The rounds on one head, newest first.
    pub async fn rounds(&self, repository_id: u64, head: &str) -> Result<Vec<Round>, StoreError> {
        self.0.panel.store.rounds(repository_id, head).await
    }
}

impl News {
    fn pull_at(&self, number: u64, head: &str) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.number == number && pull.head == head)
    }
}
