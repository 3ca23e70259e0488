//! Runs a plan's jobs side by side, each as soon as those it needs have passed, and those that their results call for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use mergegate_policy::{Job, JobId};
use mergegate_sandbox::LiveLog;
use tokio_util::sync::CancellationToken;

use crate::decide::{decide, due};
use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};
use crate::prepare::Prepared;
use crate::request::Request;
use crate::verdict::Verdict;

/// Time for an executor to write the tree and to report, beyond the job's own limits.
const GRACE: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started(&'a JobId, &'a LiveLog),
    Finished(&'a JobId),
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
    let mut evidence: BTreeMap<JobId, Evidence> = BTreeMap::new();
    let (mut started, mut running, mut latest) = (BTreeSet::new(), FuturesUnordered::new(), None);
    loop {
        for job in due(&prepared.plan, &evidence, &started, latest.as_ref()) {
            if started.insert(job.id.clone()) {
                running.push(run_job(job, prepared, executor, cancel, observer));
            }
        }
        let Some((job, reported)) = running.next().await else { break };
        evidence.extend(reported.map(|reported| (job.clone(), reported)));
        latest = Some(job);
    }
    crate::expectations::shown(decide(&prepared.plan, &evidence), prepared).await
}

async fn run_job(
    job: Job,
    prepared: &Prepared,
    executor: &dyn Executor,
    cancel: &CancellationToken,
    observer: Observer<'_>,
) -> (JobId, Option<Evidence>) {
    let cancel = cancel.child_token();
    let _stop_when_left = cancel.clone().drop_guard();
    let Request { fresh, cold, .. } = *prepared.request();
    let mut assignment = Assignment::new(job.clone(), prepared.source.clone(), cancel);
    (assignment.fresh, assignment.cold) = (fresh, cold);
    let given = assignment.clone();
    let overdue = async {
        given.started().await;
        observer(Event::Started(&job.id, &given.log));
        // Twice, because it may first wait for another run that builds the same layer.
        tokio::time::sleep(job.longest_run() * 2 + GRACE).await;
    };
    let evidence = tokio::select! {
        biased;
        () = overdue => None,
        evidence = executor.run(assignment) => evidence,
    };
    observer(Event::Finished(&job.id));
    (job.id, evidence)
}
