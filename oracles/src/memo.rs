use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;

use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};

/// An executor that runs each job once. An approval, a waiver or a second pull request on the same
/// head then changes the verdict without running everything again.
pub struct Memo {
    executor: Arc<dyn Executor>,
    by_job: Mutex<HashMap<String, Evidence>>,
}

impl Memo {
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        Self { executor, by_job: Mutex::default() }
    }
}

#[async_trait]
impl Executor for Memo {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        let by_job = || self.by_job.lock().unwrap_or_else(PoisonError::into_inner);
        let job = assignment.job.digest();
        if let Some(evidence) = by_job().get(&job) {
            let mut evidence = evidence.clone();
            evidence.reused = true;
            return Some(evidence);
        }
        // `setup` depends on a network, so its failure says nothing about the next try.
        let is_repeatable = assignment.job.command.is_some();
        let evidence = self.executor.run(assignment).await?;
        if is_repeatable && evidence.ran() {
            by_job().insert(job, evidence.clone());
        }
        Some(evidence)
    }
}
