//! Whether a claimed task is done.

use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{HeldItem, JobId, Score, Step, Task, TaskStep};
use mergegate_reports::{Outcome, Sign};
use mergegate_sandbox::Ending;

use super::draft::Draft;
use super::facts::Facts;
use super::proof::is_task_test_empty;
use crate::evidence::Evidence;
use crate::record::{ResultRecord, TaskOutcome, TaskRecord};

/// What the runs of a task's command show.
enum Verification {
    Verified(Cause),
    FalseSuccess(Cause),
    /// It passes, and the base cannot be asked. A person can accept the pass by itself.
    Unproven(Cause),
    NotTried(Status, Cause),
    NoCommand,
}

pub(super) fn judge(facts: &Facts<'_>, step: &TaskStep) -> Draft {
    let (id, mut item) = (step.id(), None);
    let (verification, details) = match step {
        TaskStep::Runnable { task, has_new_test_modules, own_script, diffs } => {
            let mut verification = verify(facts, task, *has_new_test_modules);
            if let (Verification::Verified(_), Some(script)) = (&verification, own_script) {
                verification = Verification::Unproven(Cause::OwnScript(script.clone()));
            }
            if let Verification::Verified(_) = verification {
                verification = doubt_own_test(facts, id).unwrap_or(verification);
            }
            if let Verification::Unproven(why) = &verification {
                let cause = match why {
                    Cause::EmptyTaskTest => Cause::EmptyClaim(id.to_owned()),
                    _ => Cause::UnprovenClaim(id.to_owned()),
                };
                item = Some(HeldItem::new(cause, &("unproven", id, diffs)));
            }
            (verification, &[][..])
        }
        TaskStep::Unverified { status, cause, details, .. } => {
            (Verification::NotTried(*status, cause.clone()), details.as_slice())
        }
    };
    let (status, outcome, cause) = match verification {
        Verification::Verified(cause) => (Status::Pass, TaskOutcome::VerifiedOutcome, cause),
        Verification::FalseSuccess(cause) => (Status::Fail, TaskOutcome::FalseSuccess, cause),
        Verification::Unproven(cause) => (Status::Hold, TaskOutcome::Unverified, cause),
        Verification::NotTried(status, cause) => (status, TaskOutcome::Unverified, cause),
        Verification::NoCommand => (Status::NotApplicable, TaskOutcome::SelfAsserted, Cause::NoCommand),
    };
    let (on_head, on_base) = (JobId::Task(id.to_owned()), JobId::TaskOnBase(id.to_owned()));
    let score = facts.evidence(&on_head).and_then(|evidence| evidence.grade?.1);
    let mut result = ResultRecord::new(id, RuleId::task(id), status, &cause).with_details(details);
    result.reason = format!("{outcome}: {cause}{}", score.map(describe_score).unwrap_or_default());

    // The last of these jobs that ran gives the output.
    result = facts.with_evidence(result, &on_head);
    if facts.plan.job(&on_base).is_some()
        && facts.status(&on_head).0 == Status::Pass
        && cause != Cause::RunsNoTest
    {
        let jobs = facts.setup_of(&on_base).into_iter().chain([&on_base]);
        result = jobs.fold(result, |result, job| facts.with_evidence(result, job));
    }
    Draft {
        items: item.into_iter().collect(),
        task: Some(TaskRecord { id: id.to_owned(), outcome, score }),
        ..result.into()
    }
}

pub(super) fn is_verified(facts: &Facts<'_>, id: &str) -> bool {
    let is_it = |step: &TaskStep| {
        step.id() == id
            && judge(facts, step).task.is_some_and(|task| task.outcome == TaskOutcome::VerifiedOutcome)
    };
    facts.plan.steps.iter().any(|step| matches!(step, Step::Task(step) if is_it(step)))
}

/// A test that the change itself brings verifies nothing if it could not have failed.
fn doubt_own_test(facts: &Facts<'_>, id: &str) -> Option<Verification> {
    let (head, base) = (JobId::Task(id.to_owned()), JobId::TaskOnBase(id.to_owned()));
    match is_task_test_empty(facts, facts.evidence(&head)?, facts.evidence(&base)) {
        Some(is_empty) => is_empty.then_some(Verification::Unproven(Cause::EmptyTaskTest)),
        None => Some(Verification::NotTried(Status::Error, Cause::NoResult(head.to_string()))),
    }
}

fn describe_score(Score { matched, missed, extra, score, confidence }: Score) -> String {
    let stated =
        confidence.map(|confidence| format!(", stated confidence {confidence:.2}")).unwrap_or_default();
    format!("; score {score:.2} ({matched} matched, {missed} missed, {extra} extra){stated}")
}

fn verify(facts: &Facts<'_>, task: &Task, has_new_test_modules: bool) -> Verification {
    if task.verification_cmd.is_none() {
        return Verification::NoCommand;
    }
    let on_head = JobId::Task(task.id.clone());
    match (facts.status(&on_head), facts.evidence(&on_head)) {
        ((Status::Pass, _), Some(run)) if run.shows(Sign::FoundNoTest) => {
            Verification::FalseSuccess(Cause::RunsNoTest)
        }
        ((Status::Pass, _), _) if task.fails_on_base => {
            compare_with_base(facts, &JobId::TaskOnBase(task.id.clone()), has_new_test_modules)
        }
        ((Status::Pass, _), _) => Verification::Verified(Cause::CommandPasses),
        ((Status::Fail, why), Some(_)) => Verification::FalseSuccess(Cause::CommandFails(why.into())),
        ((status, why), _) => Verification::NotTried(status, why),
    }
}

fn compare_with_base(facts: &Facts<'_>, on_base: &JobId, has_new_test_modules: bool) -> Verification {
    let Some(evidence) = facts.evidence(on_base).filter(|evidence| evidence.ran()) else {
        return match facts.status(on_base) {
            (Status::Fail, _) => Verification::Unproven(Cause::NoSetupOnBase),
            (_, why) => Verification::NotTried(Status::Error, why),
        };
    };
    match &evidence.ending {
        Ending::Stopped(limit) => Verification::FalseSuccess(Cause::OverLimitOnBase(limit.to_string())),
        // A build that fails there counts as not compiling. Anything else left the command untried.
        Ending::Unready(why) if !evidence.shows(Sign::FailedToCompile) => {
            Verification::Unproven(Cause::UnreadyOnBase(why.clone()))
        }
        _ if has_new_test_modules && (evidence.passed() || found_no_test(evidence)) => {
            Verification::Unproven(Cause::TestsInNewFile)
        }
        _ if evidence.shows(Sign::FoundNoRecipe) => Verification::Unproven(Cause::NoScriptOnBase),
        _ if evidence.passed() => Verification::FalseSuccess(Cause::PassesOnBase),
        _ if found_no_test(evidence) => Verification::FalseSuccess(Cause::NoTestOnBase),
        _ => Verification::Verified(Cause::Verified),
    }
}

/// A test that crashes, or cannot be loaded or compiled, was found and fails.
fn found_no_test(evidence: &Evidence) -> bool {
    match &evidence.tests {
        _ if evidence.shows(Sign::FailedToCompile) => false,
        Some(Ok(tests)) => tests.by_id.values().all(|test| test.outcome == Outcome::Skipped),
        Some(Err(_)) => !evidence.shows(Sign::Crashed),
        None => evidence.shows(Sign::FoundNoTest),
    }
}
