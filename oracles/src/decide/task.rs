//! Whether a claimed task is done.

use mergegate_core::words::some_of;
use mergegate_policy::{HeldItem, JobId, Score, Task, TaskStep};

use super::{Draft, Facts};
use crate::evidence::{Ending, Evidence};
use crate::record::{ResultRecord, Status, TaskOutcome, TaskRecord};
use crate::report::Outcome;

pub(super) fn judge(facts: &Facts<'_>, step: &TaskStep) -> Draft {
    let id = step.id();
    let (finding, details) = match step {
        TaskStep::Runnable { task, has_new_test_modules, own_script, .. } => {
            let mut finding = verify(facts, task, *has_new_test_modules);
            if let Some(script) = own_script.as_ref().filter(|_| finding.status == Status::Pass) {
                let why = format!("it runs {}, which this change itself brings or edits", some_of(&[script]));
                finding = Finding { shown: finding.shown, ..Finding::unproven(&why) };
            }
            (finding, &[][..])
        }
        TaskStep::Unverified { severity, reason, details, .. } => {
            (Finding::new((*severity).into(), TaskOutcome::Unverified, reason), details.as_slice())
        }
    };
    let score = facts.evidence(&JobId::Task(id.to_owned())).and_then(|evidence| evidence.grade?.1);
    let reason =
        format!("{}: {}{}", finding.outcome, finding.why, score.map(describe_score).unwrap_or_default());
    let result = ResultRecord::new(id, &format!("task.{id}"), finding.status, reason).with_details(details);
    let result = finding.shown.iter().fold(result, |result, job| facts.with_evidence(result, job));
    // Where the base cannot be asked, a person can accept the pass on the head by itself.
    let item = match step {
        TaskStep::Runnable { diffs, .. } if finding.is_unproven => Some(HeldItem::new(
            format!("claims `{id}`, whose command cannot be shown to fail on the base"),
            &("unproven", id, diffs),
        )),
        _ => None,
    };
    Draft {
        items: item.into_iter().collect(),
        task: Some(TaskRecord { id: id.to_owned(), outcome: finding.outcome, score }),
        ..result.into()
    }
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
    is_unproven: bool,
    /// The jobs whose time counts. The last one that ran gives the output.
    shown: Vec<JobId>,
}

impl Finding {
    fn new(status: Status, outcome: TaskOutcome, why: impl Into<String>) -> Self {
        Self { status, outcome, why: why.into(), is_unproven: false, shown: Vec::new() }
    }

    fn unproven(why: &str) -> Self {
        Self {
            is_unproven: true,
            ..Self::new(Status::Hold, TaskOutcome::Unverified, format!("its command passes, but {why}"))
        }
    }
}

fn verify(facts: &Facts<'_>, task: &Task, has_new_test_modules: bool) -> Finding {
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
        (Status::Pass, _)
            if facts.evidence(&on_head).is_some_and(|evidence| evidence.signs.found_no_test) =>
        {
            Finding::new(Status::Fail, TaskOutcome::FalseSuccess, "claimed, but its command runs no test")
        }
        (Status::Pass, _) if task.fails_on_base => {
            let finding = compare_with_base(facts, &on_base, has_new_test_modules);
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

fn compare_with_base(facts: &Facts<'_>, on_base: &JobId, has_new_test_modules: bool) -> Finding {
    let Some(evidence) = facts.evidence(on_base).filter(|evidence| evidence.ran()) else {
        return match facts.status(on_base) {
            (Status::Fail, _) => Finding::unproven("`setup` fails on the base"),
            (_, why) => Finding::new(Status::Error, TaskOutcome::Unverified, why),
        };
    };
    let why = match &evidence.ending {
        Ending::Stopped(why) => format!("on the base its command {why}"),
        _ if has_new_test_modules && (evidence.passed() || found_no_test(evidence)) => {
            return Finding::unproven("its tests may be in a new Rust file, which the base cannot run");
        }
        _ if evidence.signs.found_no_recipe => {
            return Finding::unproven(
                "the base lacks the script that it runs, which this change itself brings",
            );
        }
        _ if evidence.passed() => "its command passes on the base too".to_owned(),
        _ if found_no_test(evidence) => "on the base its command finds no test".to_owned(),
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

/// A test that crashes, or cannot be loaded or compiled, was found and fails.
fn found_no_test(evidence: &Evidence) -> bool {
    match &evidence.tests {
        _ if evidence.signs.failed_to_compile => false,
        Some(Ok(tests)) => tests.by_id.values().all(|test| test.outcome == Outcome::Skipped),
        Some(Err(_)) => !evidence.signs.crashed,
        None => evidence.signs.found_no_test,
    }
}
