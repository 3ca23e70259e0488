use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use mergegate_core::Solution;
use mergegate_git::Source;
use mergegate_policy::Job;
use mergegate_sandbox::LiveLog;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::evidence::Evidence;

/// Where jobs go to be run.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Returns `None` if the job was cancelled or lost.
    async fn run(&self, assignment: Assignment) -> Option<Evidence>;
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Assignment {
    pub job: Job,
    pub source: Source,
    pub cancel: CancellationToken,
    /// As in a [`Request`](crate::Request).
    pub fresh: bool,
    pub cold: bool,
    /// The gate's packages for tools that no lock file has. Without them, the executor solves those itself.
    pub solutions: Vec<Solution>,
    pub log: LiveLog,
    pub(crate) asked_at: Instant,
    started: Arc<Notify>,
}

impl Assignment {
    pub fn new(job: Job, source: Source, cancel: CancellationToken) -> Self {
        Self {
            job,
            source,
            cancel,
            fresh: false,
            cold: false,
            solutions: Vec::new(),
            asked_at: Instant::now(),
            started: Arc::default(),
            log: LiveLog::default(),
        }
    }

    /// Says that the job has left the queue. Its deadline counts from here.
    pub fn report_start(&self) {
        self.started.notify_one();
    }

    /// For the one who gave the assignment, on a clone of it.
    pub async fn started(&self) {
        self.started.notified().await;
    }
}
