//! Reads one job's result out of the evidence.

use std::collections::BTreeMap;

use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{JobId, Need, Plan, Step, Until};
use mergegate_reports::{Outcome, Sign};

use crate::evidence::Evidence;
use crate::record::{FailedTest, ResultRecord};

const MOST_FAILURES_LISTED: usize = 200;

pub(super) struct Facts<'a> {
    pub(super) plan: &'a Plan,
    pub(super) evidence: &'a BTreeMap<JobId, Evidence>,
}

pub(crate) fn is_met(need: &Need, evidence: Option<&Evidence>) -> bool {
    evidence.is_some_and(|evidence| match need.until {
        Until::Passed => evidence.passed(),
        Until::Ended => evidence.ran(),
        Until::Failed => evidence.failed(),
        Until::Excused => evidence.passed() && !evidence.quarantined_failures().is_empty(),
        Until::FailedToCompile => {
            evidence.shows(Sign::FailedToCompile) && evidence.deciding(Outcome::Failed).is_empty()
        }
    })
}

impl Facts<'_> {
    /// Evidence counts only for the very job that it came from.
    pub(super) fn evidence(&self, id: &JobId) -> Option<&Evidence> {
        let planned = self.plan.job(id)?;
        self.evidence.get(id).filter(|evidence| evidence.is_of(&planned.job))
    }

    /// The result of a job that has to pass.
    pub(super) fn result(&self, id: &str, rule: RuleId, job: &JobId) -> ResultRecord {
        let (status, cause) = self.status(job);
        self.with_evidence(ResultRecord::new(id, rule, status, &cause), job)
    }

    pub(super) fn status(&self, job: &JobId) -> (Status, Cause) {
        let Some(evidence) = self.evidence(job) else { return self.status_without_evidence(job) };
        let Some(cause) = evidence.why_not_passed() else {
            let passed = evidence.readable_tests().map(|tests| tests.with(Outcome::Passed).count());
            return (Status::Pass, passed.map_or(Cause::Passed, Cause::TestsPassed));
        };
        let JobId::Setup(environment) = job else {
            return (if evidence.ran() { Status::Fail } else { Status::Error }, cause);
        };
        match self.setup_blame(environment) {
            _ if !evidence.ran() => (Status::Error, cause),
            Status::Hold if matches!(cause, Cause::Unready(_)) => (Status::Error, cause),
            Status::Hold => (Status::Hold, Cause::ForkNeedsApproval),
            Status::Error if matches!(cause, Cause::Unready(_)) => (Status::Error, cause),
            Status::Error => (Status::Error, Cause::SetupInputsUntouched(cause.into())),
            // The change is at fault only if `setup` works on the base, now.
            _ => match self.status(&JobId::SetupControl(environment.clone())) {
                (Status::Pass, _) => (Status::Fail, cause),
                (Status::Fail, _) if matches!(cause, Cause::Unready(_)) => (Status::Error, cause),
                (Status::Fail, _) => (Status::Error, Cause::SetupFailsOnBase(cause.into())),
                (_, base) => (Status::Error, Cause::SetupUntriedOnBase(cause.into(), base.into())),
            },
        }
    }

    /// A job that waited in vain shares the status of the one that it waited for.
    fn status_without_evidence(&self, job: &JobId) -> (Status, Cause) {
        let mut needs = self.plan.job(job).into_iter().flat_map(|planned| &planned.needs);
        match needs.find(|need| !is_met(need, self.evidence(&need.job))) {
            Some(need) => (self.status(&need.job).0.max(Status::Hold), Cause::Waited(need.job.to_string())),
            None => (Status::Error, Cause::NoResult(job.to_string())),
        }
    }

    fn setup_blame(&self, name: &str) -> Status {
        let blame = |step: &Step| match step {
            Step::Setup { environment, on_failure, .. } if environment == name => Some(*on_failure),
            _ => None,
        };
        self.plan.steps.iter().find_map(blame).unwrap_or(Status::Error)
    }

    /// Of the jobs that make the environments of `job` ready, the first that did not pass, or else the first.
    pub(super) fn setup_of(&self, job: &JobId) -> Option<&JobId> {
        let failed =
            self.plan.setups_of(job).find(|setup| !self.evidence(setup).is_some_and(Evidence::passed));
        failed.or(self.plan.setups_of(job).next())
    }

    /// Adds the job's time, and shows its log and failed tests in place of any other's.
    pub(super) fn with_evidence(&self, mut result: ResultRecord, job: &JobId) -> ResultRecord {
        let Some(evidence) = self.evidence(job) else { return result };
        result.duration_ms += u64::try_from(evidence.duration.as_millis()).unwrap_or_default();
        result.reused = evidence.reused && (result.reused || result.log.is_none());
        result.log = Some(job.log_name());
        result.flaky |= evidence.flaky;
        (result.output, result.failures) = (None, Vec::new());
        if result.status.blocks() && !evidence.is_sealed() {
            result.output = Some(evidence.log.excerpt()).filter(|output| !output.is_empty());
            let failures = evidence.deciding(Outcome::Failed).into_iter().take(MOST_FAILURES_LISTED);
            result.failures = failures.map(|(id, test)| FailedTest::new(id, test)).collect();
        }
        result
    }
}
