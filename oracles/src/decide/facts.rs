//! Reads one job's result out of the evidence.

use std::collections::BTreeMap;

use mergegate_core::words::count;
use mergegate_policy::{JobId, Need, Plan, Severity, Step, Until};

use crate::evidence::Evidence;
use crate::log::excerpt;
use crate::record::{FailedTest, NOT_RUN, ResultRecord, Status};
use crate::report::Outcome;

const MOST_FAILURES_LISTED: usize = 200;
const FORK_NEEDS_APPROVAL: &str =
    "it would run this fork's files with a network, which needs a person's approval";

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
            evidence.signs.failed_to_compile && evidence.deciding(Outcome::Failed).is_empty()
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
    pub(super) fn result(&self, id: &str, rule: &str, job: &JobId) -> ResultRecord {
        let (status, reason) = self.status(job);
        self.with_evidence(ResultRecord::new(id, rule, status, reason), job)
    }

    pub(super) fn status(&self, job: &JobId) -> (Status, String) {
        let Some(evidence) = self.evidence(job) else { return self.status_without_evidence(job) };
        let Some(why) = evidence.shortfall() else {
            let passed =
                evidence.readable_tests().map(|tests| count(tests.with(Outcome::Passed).count(), "test"));
            return (Status::Pass, passed.map_or("passed".into(), |tests| format!("{tests} passed")));
        };
        match (job, self.setup_blame()) {
            _ if !evidence.ran() => (Status::Error, why),
            (JobId::Setup, Severity::Hold) => (Status::Hold, FORK_NEEDS_APPROVAL.into()),
            (JobId::Setup, Severity::Error) => {
                (Status::Error, format!("{why}, with inputs that this change does not touch"))
            }
            (JobId::Setup, _) => self.blame_for_setup(why),
            _ => (Status::Fail, why),
        }
    }

    /// The change is at fault only if `setup` works on the base, now.
    fn blame_for_setup(&self, why: String) -> (Status, String) {
        match self.status(&JobId::SetupControl) {
            (Status::Pass, _) => (Status::Fail, why),
            (Status::Fail, _) => (Status::Error, format!("{why}, and it fails on the base too")),
            (_, base) => (Status::Error, format!("{why}, and it could not be tried on the base: {base}")),
        }
    }

    /// A job that waited in vain shares the status of the one that it waited for.
    fn status_without_evidence(&self, job: &JobId) -> (Status, String) {
        let mut needs = self.plan.job(job).into_iter().flat_map(|planned| &planned.needs);
        match needs.find(|need| !is_met(need, self.evidence(&need.job))) {
            Some(Need { job: needed, .. }) => {
                (self.status(needed).0.max(Status::Hold), format!("{NOT_RUN} `{needed}`, which did not pass"))
            }
            None => (Status::Error, format!("`{job}` never reported a result")),
        }
    }

    fn setup_blame(&self) -> Severity {
        let blame =
            |step: &Step| if let Step::Setup { on_failure, .. } = step { Some(*on_failure) } else { None };
        self.plan.steps.iter().find_map(blame).unwrap_or(Severity::Error)
    }

    /// Adds the job's time, and shows its log and failed tests in place of any other's.
    pub(super) fn with_evidence(&self, mut result: ResultRecord, job: &JobId) -> ResultRecord {
        let Some(evidence) = self.evidence(job) else { return result };
        result.duration_ms += u64::try_from(evidence.duration.as_millis()).unwrap_or_default();
        result.reused = evidence.reused && (result.reused || result.log.is_none());
        result.log = Some(log_name(job));
        result.flaky |= evidence.flaky;
        (result.output, result.failures) = (None, Vec::new());
        if result.status.blocks() && !evidence.is_sealed() {
            result.output = Some(excerpt(&evidence.log.plain)).filter(|output| !output.is_empty());
            let failures = evidence.deciding(Outcome::Failed).into_iter().take(MOST_FAILURES_LISTED);
            result.failures = failures.map(|(id, test)| FailedTest::new(id, test)).collect();
        }
        result
    }
}

pub(crate) fn log_name(job: &JobId) -> String {
    let (kind, id) = match job {
        JobId::Setup => return "setup.log".into(),
        JobId::SetupOnBase => return "base-setup.log".into(),
        JobId::SetupControl => return "base-setup-anew.log".into(),
        JobId::Oracle(id) => ("oracle", id),
        JobId::Baseline(id) => ("base-oracle", id),
        JobId::BaseTests(id) => ("base-tests", id),
        JobId::BaseTestFiles(id) => ("base-files", id),
        JobId::BaseLinkedTests(id) => ("base-links", id),
        JobId::Task(id) => ("task", id),
        JobId::TaskOnBase(id) => ("base-task", id),
    };
    format!("{kind}-{id}.log")
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Pass => Self::Pass,
            Severity::Hold => Self::Hold,
            Severity::Error => Self::Error,
            Severity::Fail => Self::Fail,
        }
    }
}
