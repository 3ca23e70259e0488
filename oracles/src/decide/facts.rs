//! A plan with its evidence, and the further runs that deciding asks for.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use mergegate_core::Cause;
use mergegate_policy::{Job, JobId, Plan, Step, Tolerance};
use mergegate_reports::Outcome;

use crate::evidence::Evidence;
use crate::record::{FailedTest, ResultRecord};

pub(super) const MOST_TESTS_LISTED: usize = 200;

pub(super) struct Facts<'a> {
    pub(super) plan: &'a Plan,
    evidence: &'a BTreeMap<JobId, Evidence>,
    /// The jobs that were asked for, and have no evidence.
    wanted: RefCell<Vec<Job>>,
    /// Why a run that could have lifted a failure gave no result.
    doubt: RefCell<Option<Cause>>,
    /// How long each run took that was asked for, and was not reused.
    times: RefCell<BTreeMap<JobId, Duration>>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(plan: &'a Plan, evidence: &'a BTreeMap<JobId, Evidence>) -> Self {
        Self {
            plan,
            evidence,
            wanted: RefCell::default(),
            doubt: RefCell::default(),
            times: RefCell::default(),
        }
    }

    /// Evidence counts only for the very job that it came from.
    pub(super) fn evidence(&self, id: &JobId) -> Option<&'a Evidence> {
        let planned = self.plan.job(id)?;
        self.evidence.get(id).filter(|evidence| evidence.is_of(&planned.job))
    }

    /// For a job that runs only when it is asked for. `None` while it runs, and if it is lost.
    pub(super) fn ask(&self, job: Job) -> Option<&'a Evidence> {
        let found = self.evidence.get(&job.id).filter(|evidence| evidence.is_of(&job));
        // A base that cannot run only leaves a failure as it is.
        if !found.is_some_and(Evidence::ran) && !matches!(job.id, JobId::Baseline(_)) {
            self.doubt.replace(Some(
                found.map_or_else(|| Cause::NoResult(job.id.to_string()), |run| run.status().1),
            ));
        }
        self.times
            .borrow_mut()
            .extend(found.filter(|run| !run.reused).map(|run| (job.id.clone(), run.duration)));
        self.wanted.borrow_mut().extend(found.is_none().then_some(job));
        found
    }

    /// For a job that the plan has, or keeps as a spare.
    pub(super) fn ask_for(&self, id: &JobId) -> Option<&'a Evidence> {
        self.plan.spare(id).map_or_else(|| self.evidence(id), |spare| self.ask(spare.clone()))
    }

    pub(super) fn take_doubt(&self) -> Option<Cause> {
        self.doubt.take()
    }

    /// In milliseconds, since it was last taken.
    pub(super) fn take_time(&self) -> u64 {
        u64::try_from(self.times.take().values().sum::<Duration>().as_millis()).unwrap_or_default()
    }

    pub(super) fn into_wanted(self) -> Vec<Job> {
        self.wanted.into_inner()
    }

    pub(super) fn tolerance(&self, oracle: &str) -> Option<&'a Tolerance> {
        self.plan.steps.iter().find_map(|step| match step {
            Step::Oracle { id, tolerance, .. } if id == oracle => Some(tolerance),
            _ => None,
        })
    }

    /// Of the jobs that make the environments of `job` ready, the first that did not pass, or else the first.
    pub(super) fn setup_of(&self, job: &JobId) -> Option<&JobId> {
        let failed =
            self.plan.setups_of(job).find(|setup| !self.evidence(setup).is_some_and(Evidence::passed));
        failed.or(self.plan.setups_of(job).next())
    }

    pub(super) fn with_evidence(&self, result: ResultRecord, job: &JobId) -> ResultRecord {
        self.evidence(job).into_iter().fold(result, with_run)
    }
}

/// Adds the run's time, and shows its log and failed tests in place of any other's.
pub(super) fn with_run(mut result: ResultRecord, evidence: &Evidence) -> ResultRecord {
    if !evidence.reused {
        result.duration_ms += u64::try_from(evidence.duration.as_millis()).unwrap_or_default();
    }
    result.reused = evidence.reused && (result.reused || result.log.is_none());
    result.log = Some(evidence.job().id.log_name());
    result.flaky |= evidence.flaky;
    (result.output, result.failures) = (None, Vec::new());
    if result.status.blocks() && !evidence.is_sealed() {
        result.output = Some(evidence.log.excerpt()).filter(|output| !output.is_empty());
        let failures = evidence.deciding(Outcome::Failed).into_iter().take(MOST_TESTS_LISTED);
        result.failures = failures.map(|(id, test)| FailedTest::new(id, test)).collect();
    }
    result
}
