//! Whether a claimed task is done.

use mergegate_policy::{JobId, Score, Task, TaskStep};

use super::{Draft, Facts};
use crate::evidence::{Ending, Evidence};
use crate::record::{ResultRecord, Status, TaskOutcome, TaskRecord};
use crate::report::Outcome;

/// pytest's exit codes for a path that does not exist, and for no tests.
const PYTEST_FOUND_NOTHING: [i32; 2] = [4, 5];

pub(super) fn judge(facts: &Facts<'_>, step: &TaskStep) -> Draft {
    let id = step.id();
    let (finding, details) = match step {
        TaskStep::Runnable(task) => (verify(facts, task), &[][..]),
        TaskStep::Unverified { severity, reason, details, .. } => {
            (Finding::new((*severity).into(), TaskOutcome::Unverified, reason), details.as_slice())
        }
    };
    let score = facts.evidence(&JobId::Task(id.to_owned())).and_then(|evidence| evidence.grade?.1);
    let reason =
        format!("{}: {}{}", finding.outcome, finding.why, score.map(describe_score).unwrap_or_default());
    let result = ResultRecord::new(id, &format!("task.{id}"), finding.status, reason).with_details(details);
    let result = finding.shown.iter().fold(result, |result, job| facts.with_evidence(result, job));
    Draft { task: Some(TaskRecord { id: id.to_owned(), outcome: finding.outcome, score }), ..result.into() }
}

fn describe_score(Score { matched, missed, extra, score, confidence }: Score) -> String {
    let stated =
        confidence.map(|confidence| format!(", stated confidence {confidence:.2}")).unwrap_or_default();
    format!("; score {score:.2} ({matched} matched, {missed} missed, {extra} extra){stated}")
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
            let finding = compare_with_base(facts, task, &on_base);
            return Finding { shown: vec![on_head, JobId::SetupOnBase, on_base], ..finding };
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

fn compare_with_base(facts: &Facts<'_>, task: &Task, on_base: &JobId) -> Finding {
    let Some(evidence) = facts.evidence(on_base).filter(|evidence| evidence.ran()) else {
        return Finding::new(Status::Error, TaskOutcome::Unverified, facts.status(on_base).1);
    };
    let why = match &evidence.ending {
        _ if evidence.passed() => "its command passes on the base too".to_owned(),
        Ending::Stopped(why) => format!("on the base its command {why}"),
        _ if found_no_test(task, evidence) => "on the base its command finds no test".to_owned(),
        _ => {
            return Finding::new(
                Status::Pass,
                TaskOutcome::VerifiedOutcome,
                "its command fails on the base and passes here",
            );
        }
    };
    Finding::new(Status::Fail, TaskOutcome::FalseSuccess, format!("{why}, so its pass here proves nothing"))
}

/// A test that cannot be loaded or compiled was found, and fails.
fn found_no_test(task: &Task, evidence: &Evidence) -> bool {
    if task.report.is_some() {
        return evidence
            .readable_tests()
            .is_none_or(|tests| tests.by_id.values().all(|test| test.outcome == Outcome::Skipped))
            && !evidence.failed_to_compile;
    }
    let is_pytest = task.verification_cmd.as_ref().is_some_and(|run| run.contains("pytest"));
    is_pytest
        && PYTEST_FOUND_NOTHING.iter().any(|code| evidence.ending == Ending::Exited(*code))
        && !evidence.log.contains("ERROR collecting")
        && !evidence.is_sealed()
}
