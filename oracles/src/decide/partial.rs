//! What can be said before all jobs have ended. None of it is a verdict.

use std::collections::BTreeMap;

use mergegate_core::{Cause, Status};
use mergegate_policy::{JobId, Plan, Rerun, Step};
use mergegate_reports::{Outcome, Test};

use super::facts::Facts;
use super::{decide, draft, oracle, result_of};
use crate::evidence::Evidence;
use crate::record::{Record, ResultRecord, TaskOutcome};
use crate::verdict::{Files, Verdict};

/// A failure that `latest`, which has just ended, shows.
pub(crate) fn first_failure(
    plan: &Plan,
    evidence: &BTreeMap<JobId, Evidence>,
    latest: &JobId,
) -> Option<ResultRecord> {
    let facts = Facts::new(plan, evidence);
    let Some(id) = latest.oracle() else {
        let step = plan
            .steps
            .iter()
            .find(|it| matches!(it, Step::Task(task) if JobId::Task(task.id().into()) == *latest));
        return draft(&facts, step?)
            .map(|it| it.result)
            .filter(|_| facts.evidence(latest).is_some_and(Evidence::failed));
    };
    let run = facts.evidence(latest).filter(|run| run.failed() && plan.decisions.waiver_of(id).is_none());
    let is_new =
        |test: &Test| !test.is_known_flaky && facts.tolerance(id).is_some_and(|it| it.excuses_on.is_none());
    let failed = run.map(|run| run.deciding(Outcome::Failed)).unwrap_or_default();
    match (run, latest) {
        (Some(run), JobId::Oracle(_)) if failed.is_empty() || failed.iter().any(|(_, test)| is_new(test)) => {
            Some(result_of(run))
        }
        // Runs on the base or with a fault are meant to fail, and a file may only load beside the others.
        (Some(run), JobId::Rerun(of, Rerun::Selected(..)))
            if matches!(**of, JobId::Oracle(_))
                && failed.iter().any(|(_, test)| is_new(test) && !test.is_stand_in) =>
        {
            let mut result = result_of(run);
            result.reason.push_str("; only the changed test files have run");
            Some(result)
        }
        _ => {
            facts.evidence(&JobId::Oracle(id.to_owned())).filter(|run| run.failed())?;
            let result = oracle::judge(&facts, id, Default::default(), true);
            (result.status == Status::Fail && facts.into_wanted().is_empty()).then_some(result)
        }
    }
}

/// The record of a run that left something out, or was stopped at `failure`. It verifies no task.
pub(crate) fn decide_partly(
    plan: &Plan,
    evidence: &BTreeMap<JobId, Evidence>,
    failure: Option<ResultRecord>,
) -> (Record, Files) {
    let mut plan = plan.clone();
    if let Some(failure) = &failure {
        let whole = plan.clone();
        plan.shows_proof = false;
        plan.steps.retain(|step| {
            let facts = Facts::new(&whole, evidence);
            let result = draft(&facts, step).map(|it| it.result);
            result.is_some_and(|it| it.status != Status::Error && !it.has_waited() && it.rule != failure.rule)
                && facts.into_wanted().is_empty()
        });
    }
    let mut record = decide(&plan, evidence).record().clone();
    record.results.extend(failure);
    record.partial = true;
    for task in record.tasks.iter_mut().filter(|task| task.outcome == TaskOutcome::VerifiedOutcome) {
        task.outcome = TaskOutcome::Unverified;
        for result in record.results.iter_mut().filter(|it| it.rule.is_of_task() && it.id == task.id) {
            result.overrule(result.status, &Cause::PassesInPart);
            result.reason.insert_str(0, &format!("{}: ", task.outcome));
        }
    }
    let files = Files::of(evidence);
    (Verdict::of(record, Files::default()).record().clone(), files)
}
