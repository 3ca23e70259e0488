//! Whether what a job needs is met, and the job's status, be it with evidence or without.

use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{JobId, Need, Step, Until};
use mergegate_reports::{Outcome, Sign};

use super::facts::Facts;
use super::standing::Standing;
use super::touched::touched_run;
use crate::record::ResultRecord;

impl Facts<'_> {
    pub(super) fn is_met(&self, need: &Need) -> bool {
        let Some(evidence) = self.evidence(&need.job) else { return false };
        let has_failure = || {
            evidence.readable_tests().is_some_and(|it| it.with(Outcome::Failed).next().is_some())
                || (evidence.failed() && evidence.shows(Sign::FailedToCompile))
        };
        match (need.until, &need.job) {
            (Until::Passed, JobId::Oracle(id)) => Standing::of(self, id).is_some_and(|it| it.run.passed()),
            (Until::Passed, _) => evidence.passed(),
            (Until::LeftDoubt, _) => touched_run(self, &need.job).is_some_and(|run| run.is_none()),
            (Until::Ended, _) => evidence.ran(),
            (Until::Failed, _) => evidence.failed(),
            (Until::TestFailed, _) => has_failure(),
            (Until::PassedOrTestFailed, _) => evidence.passed() || has_failure(),
            (Until::FailedToCompile, _) => {
                evidence.shows(Sign::FailedToCompile) && evidence.failures().is_empty()
            }
        }
    }

    /// The result of a job that has to pass.
    pub(super) fn result(&self, id: &str, rule: RuleId, job: &JobId) -> ResultRecord {
        let (status, cause) = self.status(job);
        self.with_evidence(ResultRecord::new(id, rule, status, &cause), job)
    }

    pub(super) fn status(&self, job: &JobId) -> (Status, Cause) {
        let Some(evidence) = self.evidence(job) else { return self.status_without_evidence(job) };
        let (JobId::Setup(environment), Some(cause)) = (job, evidence.why_not_passed()) else {
            return evidence.status();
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
        match needs.find(|need| !self.is_met(need)) {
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
}
