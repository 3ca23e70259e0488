use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use mergegate_core::Digest;
use mergegate_git::missing_pins;
use parking_lot::Mutex;

use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};
use crate::local::today;

/// An executor that runs each job once a day. An approval, a waiver or a second pull request on the same
/// head then changes the verdict without running everything again.
pub struct Memo {
    executor: Arc<dyn Executor>,
    by_job: Mutex<HashMap<Digest, Evidence>>,
}

impl Memo {
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        Self { executor, by_job: Mutex::default() }
    }
}

#[async_trait]
impl Executor for Memo {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        let key = key_of(&assignment).await?;
        if let Some(evidence) = self.by_job.lock().get(&key) {
            let mut evidence = evidence.clone();
            evidence.reused = true;
            return Some(evidence);
        }
        // `setup` depends on a network, so its failure says nothing about the next try.
        let is_repeatable = assignment.job.command.is_some();
        let evidence = self.executor.run(assignment.clone()).await?;
        if is_repeatable && evidence.ran() && key_of(&assignment).await? == key {
            self.by_job.lock().insert(key, evidence.clone());
        }
        Some(evidence)
    }
}

/// A job names commits, whose submodules may or may not have been fetched. And a test can depend on the date.
async fn key_of(assignment: &Assignment) -> Option<Digest> {
    let mut missing = None;
    if assignment.source.has_submodules() {
        let Assignment { job, source, .. } = assignment.clone();
        let look = move || {
            let pins = job.commits().into_iter().map(|commit| missing_pins(&source, commit).ok());
            format!("{:?}", pins.collect::<Vec<_>>())
        };
        missing = Some(tokio::task::spawn_blocking(look).await.ok()?);
    }
    Some(Digest::of(&(&assignment.job, missing, today())))
}
