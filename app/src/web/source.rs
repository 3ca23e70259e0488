//! Where pages get their facts. A source checks nobody's right to read: `Visit` does.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_advisory::Round;
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, Gate, GateError, RunFilter, TaskStatus};
use mergegate_oracles::{JobProgress, SavedRun, Watched};
use tokio::time::timeout;

use super::cache::{Cache, Dated};
use super::layout::Refusal;
use crate::advice::Advice;

const PATIENCE_WITH_GITHUB: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Repo {
    /// A local repository has the id 0.
    pub at: RepoRef,
    pub private: bool,
}

/// A moment of a run that has no verdict yet.
pub struct Running {
    pub run: Watched,
    pub jobs: Vec<JobProgress>,
}

pub type Kept<T> = Dated<Result<Arc<T>, Refusal>>;

#[async_trait]
pub trait Source: Send + Sync {
    async fn repositories(&self) -> Result<Vec<Repo>, Refusal>;
    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>, Refusal>;
    async fn log_names(&self, run: &str) -> Vec<String>;
    async fn log(&self, run: &str, name: &str) -> Option<String>;
    async fn tasks(&self, repo: &RepoRef, max_age: Duration) -> Kept<Vec<TaskStatus>>;
    async fn brief(&self, repo: &RepoRef, days: u16, max_age: Duration) -> Kept<Brief>;

    fn running(&self) -> Vec<Running> {
        Vec::new()
    }

    /// Newest first.
    async fn advice(&self, _repository_id: u64, _head: &str) -> Result<Vec<Round>, String> {
        Ok(Vec::new())
    }

    /// What takes approvals.
    fn gate(&self) -> Option<&Gate> {
        None
    }
}

pub struct GateSource {
    gate: Gate,
    advice: Advice,
    tasks: Cache<u64, Result<Arc<Vec<TaskStatus>>, Refusal>>,
    briefs: Cache<(u64, u16), Result<Arc<Brief>, Refusal>>,
}

impl GateSource {
    pub fn new(gate: Gate, advice: &Advice) -> Self {
        Self { gate, advice: advice.clone(), tasks: Cache::new(), briefs: Cache::new() }
    }
}

pub async fn from_github<T>(call: impl Future<Output = Result<T, GateError>>) -> Result<T, GateError> {
    let too_slow = |_| GateError::Unavailable("GitHub took too long".into());
    timeout(PATIENCE_WITH_GITHUB, call).await.map_err(too_slow)?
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

    async fn advice(&self, repository_id: u64, head: &str) -> Result<Vec<Round>, String> {
        self.advice.rounds(repository_id, head).await.map_err(|error| error.to_string())
    }

    fn gate(&self) -> Option<&Gate> {
        Some(&self.gate)
    }
}
