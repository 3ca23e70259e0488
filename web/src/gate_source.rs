//! A running gate as the pages' source.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_advisory::{Round, Service, StoreError};
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, Gate, GateError, RunFilter, TaskStatus};
use mergegate_oracles::SavedRun;
use parking_lot::Mutex;

use crate::page::Result;
use crate::source::{Dated, Kept, Repo, Running, Source, from_github};

pub struct GateSource {
    gate: Gate,
    advice: Service,
    tasks: Cache<u64, Vec<TaskStatus>>,
    briefs: Cache<(u64, u16), Brief>,
}

impl GateSource {
    pub fn new(gate: Gate, advice: Service) -> Self {
        Self { gate, advice, tasks: Cache(Mutex::default()), briefs: Cache(Mutex::default()) }
    }
}

#[async_trait]
impl Source for GateSource {
    async fn repositories(&self) -> Result<Vec<Repo>> {
        let known = self.gate.repositories().await?.into_iter();
        Ok(known.map(|known| Repo { at: known.repo, private: known.private }).collect())
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>> {
        Ok(self.gate.runs(filter).await?)
    }

    async fn log_names(&self, run: &str) -> Vec<String> {
        self.gate.log_names(run).await
    }

    async fn log(&self, run: &str, name: &str) -> Option<String> {
        self.gate.log(run, name).await
    }

    async fn artifacts(&self, run: &str, name: &str) -> Option<Vec<u8>> {
        self.gate.artifacts(run, name).await
    }

    async fn tasks(&self, repo: &RepoRef, max_age: Duration) -> Kept<Vec<TaskStatus>> {
        self.tasks.get(repo.id, max_age, self.gate.tasks(repo)).await
    }

    async fn brief(&self, repo: &RepoRef, days: u16, max_age: Duration) -> Kept<Brief> {
        self.briefs.get((repo.id, days), max_age, self.gate.brief(repo, days)).await
    }

    fn running(&self) -> Vec<Running> {
        let watches = self.gate.running().into_iter();
        watches
            .map(|watch| Running { run: watch.run().clone(), jobs: watch.jobs(), claims: watch.claims() })
            .collect()
    }

    async fn advice(&self, repository_id: u64, head: &str) -> Result<Option<Round>, StoreError> {
        self.advice.round(repository_id, head).await
    }

    fn gate(&self) -> Option<&Gate> {
        Some(&self.gate)
    }
}

/// Remembers what costs calls to GitHub, failures too. Those who ask at once share one answer.
/// Nothing is evicted, so visitors must not be able to make up keys.
struct Cache<K, T>(Mutex<HashMap<K, Slot<T>>>);

type Slot<T> = Arc<tokio::sync::Mutex<Option<Kept<T>>>>;

impl<K: Eq + Hash, T> Cache<K, T> {
    async fn get(
        &self,
        key: K,
        max_age: Duration,
        ask: impl Future<Output = Result<T, GateError>>,
    ) -> Kept<T> {
        let slot = Arc::clone(self.0.lock().entry(key).or_default());
        let mut slot = slot.lock().await;
        match slot.as_ref().filter(|kept| kept.at.duration_until(Timestamp::now()).unsigned_abs() < max_age) {
            Some(kept) => kept.clone(),
            None => slot.insert(Dated::now(from_github(ask).await.map(Arc::new).map_err(Into::into))).clone(),
        }
    }
}
