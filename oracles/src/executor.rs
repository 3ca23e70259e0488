use std::time::Instant;

use async_trait::async_trait;
use mergegate_core::Solution;
use mergegate_git::Source;
use mergegate_policy::Job;
use mergegate_sandbox::LiveLog;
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
    /// These two are latches: cancelled means that it has happened.
    started: CancellationToken,
    confirmed: Option<CancellationToken>,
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
            started: CancellationToken::new(),
            confirmed: None,
            log: LiveLog::default(),
        }
    }

    /// Says that the job has left the queue. Its deadline counts from here.
    pub fn report_start(&self) {
        self.started.cancel();
    }

    /// For the one who gave the assignment, on a clone of it.
    pub async fn started(&self) {
        self.started.cancelled().await;
    }

    /// For a job that may never be needed. Until it is confirmed, it gets only a slot that no other job wants.
    pub(crate) fn unconfirmed(self) -> Self {
        Self { confirmed: Some(CancellationToken::new()), ..self }
    }

    pub(crate) fn confirm(&self) {
        self.confirmed.iter().for_each(CancellationToken::cancel);
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.confirmed.iter().all(CancellationToken::is_cancelled)
    }

    /// Ends once the job is certain to be needed, as most are from the start.
    pub async fn confirmed(&self) {
        if let Some(confirmed) = &self.confirmed {
            confirmed.cancelled().await;
        }
    }
}
