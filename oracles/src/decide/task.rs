//! Whether a claimed task is done.

use mergegate_policy::{JobId, Task, TaskStep};

use super::Facts;
use crate::evidence::Ending;
use crate::record::{ResultRecord, Status, TaskOutcome, TaskRecord};

pub(super) fn judge(facts: &Facts<'_>, step: &TaskStep) -> (ResultRecord, TaskRecord) {
    let (id, finding) = match step {
        TaskStep::Runnable(task) => (&task.id, verify(facts, task)),
        TaskStep::Unusable { id, reason, .. } => {
            (id, Finding::new(Status::Fail, TaskOutcome::Unverified, reason))
        }
    };
    let reason = format!("{}: {}", finding.outcome, finding.why);
    let mut result = ResultRecord::new(id, &format!("task.{id}"), finding.status, reason);
    if let TaskStep::Unusable { details, .. } = step {
        result = result.with_details(details);
    }
    let result = finding.shown.iter().fold(result, |result, job| facts.with_evidence(result, job));
    (result, TaskRecord { id: id.clone(), outcome: finding.outcome })
}

struct Finding {
    status: Status,
    outcome: TaskOutcome,
    why: String,
    /// The jobs whose time counts. The last one that ran gives the output.
    shown: Vec<JobId>,
}

impl Finding {
    fn new(status: Status, outcome: TaskOutcome, why: impl Into<String>) -> Self {
        Self { status, outcome, why: why.into(), shown: Vec::new() }
    }
}

fn verify(facts: &Facts<'_>, task: &Task) -> Finding {
    if task.verification_cmd.is_none() {
        return Finding::new(
            Status::NotApplicable,
            TaskOutcome::SelfAsserted,
            "the task has no `verification_cmd`",
        );
    }
    let on_head = JobId::Task(task.id.clone());
    let on_base = JobId::TaskOnBase(task.id.clone());
    let finding = match facts.status(&on_head) {
        (Status::Pass, _) if task.fails_on_base => {
            return Finding {
                shown: vec![on_head, JobId::SetupOnBase, on_base.clone()],
                ..compare_with_base(facts, &on_base)
            };
        }
        (Status::Pass, _) => Finding::new(Status::Pass, TaskOutcome::VerifiedOutcome, "its command passes"),
        (Status::Fail, why) if facts.evidence(&on_head).is_some() => Finding::new(
            Status::Fail,
            TaskOutcome::FalseSuccess,
            format!("claimed, but its command fails ({why})"),
        ),
        (status, why) => Finding::new(status, TaskOutcome::Unverified, why),
    };
    Finding { shown: vec![on_head], ..finding }
}

fn compare_with_base(facts: &Facts<'_>, on_base: &JobId) -> Finding {
    let proves_nothing = |why: &str| {
        Finding::new(
            Status::Fail,
            TaskOutcome::FalseSuccess,
            format!("{why}, so its pass here proves nothing"),
        )
    };
    match facts.evidence(on_base).map(|evidence| &evidence.ending) {
        Some(Ending::Exited(0)) => proves_nothing("its command passes on the base too"),
        Some(Ending::Exited(_)) => Finding::new(
            Status::Pass,
            TaskOutcome::VerifiedOutcome,
            "its command fails on the base and passes here",
        ),
        Some(Ending::Stopped(why)) => proves_nothing(&format!("on the base its command {why}")),
        Some(Ending::NotRun(_)) | None => {
            Finding::new(Status::Error, TaskOutcome::Unverified, facts.status(on_base).1)
        }
    }
}
