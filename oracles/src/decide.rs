//! The one function that computes a verdict. It is pure: plan and evidence in, verdict out.

mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use mergegate_policy::{JobId, Plan, Severity, Step};

use crate::evidence::{Ending, Evidence};
use crate::log::excerpt;
use crate::record::{NOT_RUN, Record, ResultRecord, Status};
use crate::verdict::Verdict;

pub(crate) fn decide(plan: &Plan, evidence: &BTreeMap<JobId, Evidence>) -> Verdict {
    let facts = Facts { plan, evidence };
    let mut record = Record::empty(&plan.head);
    record.base = Some(plan.base.clone());
    record.policy = Some(plan.policy_version.clone());
    record.notes.clone_from(&plan.notes);

    for step in &plan.steps {
        let result = match step {
            Step::Finding(finding) => {
                let result =
                    ResultRecord::new(&finding.id, &finding.rule, finding.severity.into(), &finding.reason);
                result.with_details(&finding.details)
            }
            Step::Setup { .. } => facts.result("setup", "setup", &JobId::Setup),
            Step::Oracle { id, layer, applies } => {
                let rule = format!("oracle.{id}");
                let result = match applies {
                    true => facts.result(id, &rule, &JobId::Oracle(id.clone())),
                    false => {
                        ResultRecord::new(id, &rule, Status::NotApplicable, "no changed path calls for it")
                    }
                };
                ResultRecord { layer: Some(*layer), ..result }
            }
            Step::Task(step) => {
                let (result, task) = task::judge(&facts, step);
                record.tasks.push(task);
                result
            }
        };
        record.results.push(result);
    }

    for note in evidence.values().flat_map(|evidence| &evidence.notes) {
        if !record.notes.contains(note) {
            record.notes.push(note.clone());
        }
    }
    Verdict::of(record, evidence.iter().map(|(id, evidence)| (log_name(id), evidence.log.clone())).collect())
}

struct Facts<'a> {
    plan: &'a Plan,
    evidence: &'a BTreeMap<JobId, Evidence>,
}

impl Facts<'_> {
    /// Evidence counts only for the very job that it came from.
    fn evidence(&self, id: &JobId) -> Option<&Evidence> {
        let planned = self.plan.job(id)?;
        self.evidence.get(id).filter(|evidence| evidence.is_of(&planned.job))
    }

    /// The result of a job that has to pass.
    fn result(&self, id: &str, rule: &str, job: &JobId) -> ResultRecord {
        let (status, reason) = self.status(job);
        self.with_evidence(ResultRecord::new(id, rule, status, reason), job)
    }

    fn status(&self, job: &JobId) -> (Status, String) {
        let Some(evidence) = self.evidence(job) else { return self.status_without_evidence(job) };
        let failure = match &evidence.ending {
            Ending::Exited(0) => return (Status::Pass, "passed".into()),
            Ending::Exited(code) => describe_exit(*code),
            Ending::Stopped(why) => why.clone(),
            Ending::NotRun(why) => return (Status::Error, why.clone()),
        };
        match (job, self.setup_blame()) {
            (JobId::Setup, Severity::Hold) => (Status::Hold, FORK_NEEDS_APPROVAL.into()),
            (JobId::Setup, Severity::Error) => {
                (Status::Error, format!("{failure}, with inputs that this change does not touch"))
            }
            (JobId::SetupOnBase, _) => (Status::Error, failure),
            _ => (Status::Fail, failure),
        }
    }

    /// A job that waited in vain shares the status of the one that it waited for.
    fn status_without_evidence(&self, job: &JobId) -> (Status, String) {
        let needs = self.plan.job(job).into_iter().flat_map(|planned| &planned.needs);
        let unmet = needs.into_iter().find(|need| !self.evidence(need).is_some_and(Evidence::passed));
        match unmet {
            Some(need) => (self.status(need).0, format!("{NOT_RUN} `{need}`, which did not pass")),
            None => (Status::Error, format!("`{job}` never reported a result")),
        }
    }

    fn setup_blame(&self) -> Severity {
        let blame =
            |step: &Step| if let Step::Setup { on_failure } = step { Some(*on_failure) } else { None };
        self.plan.steps.iter().find_map(blame).unwrap_or(Severity::Error)
    }

    fn with_evidence(&self, mut result: ResultRecord, job: &JobId) -> ResultRecord {
        if let Some(evidence) = self.evidence(job) {
            result.duration_ms += u64::try_from(evidence.duration.as_millis()).unwrap_or_default();
            result.log = Some(log_name(job));
            result.output =
                result.status.blocks().then(|| excerpt(&evidence.log)).filter(|output| !output.is_empty());
        }
        result
    }
}

const FORK_NEEDS_APPROVAL: &str =
    "it would run this fork's files with a network, which needs a person's approval";

fn describe_exit(code: i32) -> String {
    match code {
        127 => "exit code 127: a command was not found in the sandbox".into(),
        _ => format!("exit code {code}"),
    }
}

fn log_name(job: &JobId) -> String {
    match job {
        JobId::Setup => "setup.log".into(),
        JobId::SetupOnBase => "base-setup.log".into(),
        JobId::Oracle(id) => format!("oracle-{id}.log"),
        JobId::Task(id) => format!("task-{id}.log"),
        JobId::TaskOnBase(id) => format!("base-task-{id}.log"),
    }
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Hold => Self::Hold,
            Severity::Error => Self::Error,
            Severity::Fail => Self::Fail,
        }
    }
}
