//! Runs a plan's jobs side by side, each as soon as those it needs have passed, and those that their results call for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use mergegate_policy::{Job, JobId};
use mergegate_sandbox::LiveLog;
use tokio_util::sync::CancellationToken;

use crate::decide::{decide, due, first_failure};
use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};
use crate::prepare::Prepared;
use crate::record::ResultRecord;
use crate::request::Request;
use crate::verdict::Verdict;

/// Time for an executor to write the tree and to report, beyond the job's own limits.
const GRACE: Duration = Duration::from_secs(10 * 60);
/// A run that ends sooner gains nothing from another beside it.
const HEAD_START: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started(&'a JobId, &'a LiveLog),
    Finished(&'a JobId),
    /// The first, while other jobs still run. They may yet excuse it.
    Failed(&'a ResultRecord),
}

/// Watches an evaluation, and can change nothing in it.
pub type Observer<'a> = &'a (dyn Fn(Event<'_>) + Send + Sync);

/// The only way to a passing [`Verdict`]. Cancelling, or dropping the future, stops every job.
pub async fn evaluate(
    prepared: &Prepared,
    executor: &dyn Executor,
    cancel: &CancellationToken,
    observer: Observer<'_>,
) -> Verdict {
    let (evidence, _) = Schedule { prepared, executor, cancel, observer }.run(false).await;
    crate::expectations::shown(decide(&prepared.plan, &evidence), prepared).await
}

pub(crate) struct Schedule<'a> {
    pub(crate) prepared: &'a Prepared,
    pub(crate) executor: &'a dyn Executor,
    pub(crate) cancel: &'a CancellationToken,
    pub(crate) observer: Observer<'a>,
}

impl Schedule<'_> {
    /// With `fails_fast`, it may end early, and then gives the failure.
    pub(crate) async fn run(&self, fails_fast: bool) -> (BTreeMap<JobId, Evidence>, Option<ResultRecord>) {
        let (plan, mut evidence) = (&self.prepared.plan, BTreeMap::new());
        let (mut started, mut running, mut latest) = (BTreeSet::new(), FuturesUnordered::new(), None);
        // Jobs that have been begun in case they are needed. Their evidence counts only once they are.
        let mut early: BTreeMap<JobId, Assignment> = BTreeMap::new();
        let (mut failure, mut has_failed) = (None, false);
        loop {
            for job in due(plan, &evidence, &started, latest.as_ref()) {
                if !started.insert(job.id.clone()) {
                    continue;
                } else if let Some(begun) = early.remove(&job.id) {
                    begun.confirm();
                    continue;
                }
                let assignment = self.assignment(job);
                for beside in plan.beside(&assignment.job.id).filter(|it| !started.contains(&it.id)) {
                    let beside = self.assignment(beside.clone()).unconfirmed();
                    early.insert(beside.job.id.clone(), beside.clone());
                    // Boxed, or every job would take the room of this larger kind.
                    running.push(Box::pin(self.run_early(beside, assignment.clone())).left_future());
                }
                running.push(self.run_job(assignment).right_future());
            }
            if running.len() == early.len() {
                return (evidence, None);
            }
            match failure.take() {
                Some(failure) if fails_fast => return (evidence, Some(failure)),
                Some(failure) => (self.observer)(Event::Failed(&failure)),
                None => {}
            }
            let Some((job, reported)) = running.next().await else { return (evidence, None) };
            evidence.extend(reported.map(|reported| (job.clone(), reported)));
            failure = (!has_failed).then(|| first_failure(plan, &evidence, &job)).flatten();
            (has_failed, latest) = (has_failed || failure.is_some(), Some(job));
        }
    }

    fn assignment(&self, job: Job) -> Assignment {
        let Request { fresh, cold, .. } = *self.prepared.request();
        let mut assignment = Assignment::new(job, self.prepared.source.clone(), self.cancel.child_token());
        (assignment.fresh, assignment.cold) = (fresh, cold);
        assignment
    }

    /// Ends only once it is confirmed. If its slot was taken back, it then runs as any other.
    async fn run_early(&self, assignment: Assignment, beside: Assignment) -> (JobId, Option<Evidence>) {
        let head_start = async {
            beside.started().await;
            tokio::time::sleep(HEAD_START).await;
        };
        let ended = tokio::select! {
            biased;
            () = assignment.confirmed() => None,
            () = head_start => Some(self.run_job(assignment.clone()).await),
        };
        assignment.confirmed().await;
        match ended {
            Some((job, Some(evidence))) if evidence.ran() => (job, Some(evidence)),
            _ => self.run_job(self.assignment(assignment.job)).await,
        }
    }

    async fn run_job(&self, assignment: Assignment) -> (JobId, Option<Evidence>) {
        let given = assignment.clone();
        let _stop_when_left = given.cancel.clone().drop_guard();
        let overdue = async {
            given.started().await;
            (self.observer)(Event::Started(&given.job.id, &given.log));
            // Twice, because it may first wait for another run that builds the same layer.
            tokio::time::sleep(given.job.longest_run() * 2 + GRACE).await;
        };
        let evidence = tokio::select! {
            biased;
            () = overdue => None,
            evidence = self.executor.run(assignment) => evidence,
        };
        (self.observer)(Event::Finished(&given.job.id));
        (given.job.id, evidence)
    }
}
