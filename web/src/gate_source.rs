//! A running gate as the pages' source.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_advisory::{Round, Service, StoreError};
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, Gate, RunFilter, TaskStatus};
use mergegate_oracles::SavedRun;

use crate::cache::Cache;
use crate::page::Refusal;
use crate::source::{Kept, Repo, Running, Source, from_github};

pub struct GateSource {
    gate: Gate,
    advice: Service,
    tasks: Cache<u64, Result<Arc<Vec<TaskStatus>>, Refusal>>,
    briefs: Cache<(u64, u16), Result<Arc<Brief>, Refusal>>,
}

impl GateSource {
    pub fn new(gate: Gate, advice: Service) -> Self {
        Self { gate, advice, tasks: Cache::new(), briefs: Cache::new() }
    }
}

#[async_trait]
impl Source for GateSource {
    async fn repositories(&self) -> Result<Vec<Repo>, Refusal> {
        let known = self.gate.repositories().await?.into_iter();
        Ok(known.map(|known| Repo { at: known.repo, private: known.private }).collect())
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>, Refusal> {
        Ok(self.gate.runs(filter).await?)
    }

    async fn log_names(&self, run: &str) -> Vec<String> {
        self.gate.log_names(run).await
    }

    async fn log(&self, run: &str, name: &str) -> Option<String> {
        self.gate.log(run, name).await
    }

    async fn tasks(&self, repo: &RepoRef, max_age: Duration) -> Kept<Vec<TaskStatus>> {
        self.tasks.get(repo.id, max_age, async { Ok(from_github(self.gate.tasks(repo)).await?.into()) }).await
    }

    async fn brief(&self, repo: &RepoRef, days: u16, max_age: Duration) -> Kept<Brief> {
        let make = async { Ok(from_github(self.gate.brief(repo, days)).await?.into()) };
        self.briefs.get((repo.id, days), max_age, make).await
    }

    fn running(&self) -> Vec<Running> {
        self.gate
            .running()
            .iter()
            .map(|watch| Running { run: watch.run().clone(), jobs: watch.jobs() })
            .collect()
    }

    async fn advice(&self, repository_id: u64, head: &str) -> Result<Option<Round>, StoreError> {
        self.advice.round(repository_id, head).await
    }

    fn gate(&self) -> Option<&Gate> {
        Some(&self.gate)
    }
}
