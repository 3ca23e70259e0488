//! Where pages get their facts. A source checks nobody's right to read: `Visit` does.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_advisory::{Round, StoreError};
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, Gate, GateError, RunFilter, TaskStatus};
use mergegate_oracles::{About, JobProgress, SavedRun, Watched};
use tokio::time::timeout;

use crate::page::Result;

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
    pub claims: Vec<String>,
}

pub enum Found {
    Finished(SavedRun),
    Running(Running),
}

impl Found {
    pub fn about(&self) -> &About {
        match self {
            Self::Finished(run) => &run.about,
            Self::Running(live) => &live.run.about,
        }
    }
}

/// An answer, and when it was had.
#[derive(Clone)]
pub struct Dated<T> {
    pub value: T,
    pub at: Timestamp,
}

impl<T> Dated<T> {
    pub fn now(value: T) -> Self {
        Self { value, at: Timestamp::now() }
    }
}

pub type Kept<T> = Dated<Result<Arc<T>>>;

#[async_trait]
pub trait Source: Send + Sync {
    async fn repositories(&self) -> Result<Vec<Repo>>;
    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>>;
    async fn log_names(&self, run: &str) -> Vec<String>;
    async fn log(&self, run: &str, name: &str) -> Option<String>;
    async fn artifacts(&self, run: &str, name: &str) -> Option<Vec<u8>>;
    async fn tasks(&self, repo: &RepoRef, max_age: Duration) -> Kept<Vec<TaskStatus>>;
    async fn brief(&self, repo: &RepoRef, days: u16, max_age: Duration) -> Kept<Brief>;

    fn running(&self) -> Vec<Running> {
        Vec::new()
    }

    /// The newest round.
    async fn advice(&self, _repository_id: u64, _head: &str) -> Result<Option<Round>, StoreError> {
        Ok(None)
    }

    /// What takes approvals.
    fn gate(&self) -> Option<&Gate> {
        None
    }
}

pub async fn from_github<T>(call: impl Future<Output = Result<T, GateError>>) -> Result<T, GateError> {
    let too_slow =
        |_| GateError::Unavailable { cause: "GitHub took too long", why: "no answer in time".into() };
    timeout(PATIENCE_WITH_GITHUB, call).await.map_err(too_slow)?
}
