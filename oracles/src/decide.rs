//! The one function that computes a verdict. It is pure: a plan with people's decisions, and evidence.

mod base_tests;
mod draft;
mod facts;
mod oracle;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{Cause, CommitId, Status};
use mergegate_policy::{Decisions, Finding, HeldItem, JobId, Plan, Step};

use self::draft::Draft;
use self::facts::Facts;
pub(crate) use self::facts::is_met;
use crate::evidence::Evidence;
use crate::record::{HeldRecord, Record, ResultRecord, TaskOutcome};
use crate::verdict::{Files, Verdict};

pub(crate) fn decide(plan: &Plan, evidence: &BTreeMap<JobId, Evidence>) -> Verdict {
    let facts = Facts { plan, evidence };
    let mut drafts: Vec<Draft> = plan.steps.iter().filter_map(|step| draft(&facts, step)).collect();

    let mut record = Record::empty(plan.head);
    record.base = Some(plan.base);
    record.policy = Some(plan.policy_version.clone());
    record.held = apply_approvals(&mut drafts, &plan.decisions, plan.head);
    mark_breaches(&mut drafts);
    for draft in drafts {
        record.results.push(draft.result);
        record.tasks.extend(draft.task);
    }
    for note in plan.notes.iter().chain(evidence.values().flat_map(|evidence| &evidence.notes)) {
        if !record.notes.contains(note) {
            record.notes.push(note.clone());
        }
    }
    Verdict::of(record, Files::of(evidence))
}

fn draft(facts: &Facts<'_>, step: &Step) -> Option<Draft> {
    Some(match step {
        Step::Finding(Finding { id, rule, status, cause, remark, details, items, breaches }) => {
            let mut result = ResultRecord::new(id, rule.clone(), *status, cause).with_details(details);
            result.reason.push_str(remark);
            Draft { result, items: items.clone(), breaches: *breaches, task: None }
        }
        Step::Setup { environment, item, .. } => {
            let job = JobId::Setup(environment.clone());
            let result = facts.result(&job.rule(), job.rule(), &job);
            Draft {
                items: item.iter().filter(|_| result.status == Status::Hold).cloned().collect(),
                ..result.into()
            }
        }
        Step::Oracle { id, layer, applies } => oracle::judge(facts, id, *layer, *applies).into(),
        Step::BaseTests(step) => base_tests::judge(facts, step)?,
        Step::Task(step) => task::judge(facts, step),
    })
}

/// Lifts each hold whose items are all accepted. Returns every item, accepted or not.
fn apply_approvals(drafts: &mut [Draft], decisions: &Decisions, head: CommitId) -> Vec<HeldRecord> {
    let keys: BTreeSet<&str> =
        drafts.iter().flat_map(|draft| &draft.items).map(|item| item.key.as_str()).collect();
    let decisions = decisions.still_valid(head, &keys);
    let mut held: Vec<HeldRecord> = Vec::new();
    for Draft { result, items, .. } in drafts.iter_mut().filter(|draft| draft.result.status == Status::Hold) {
        // Each environment of a fork waits for the same approval.
        let is_new =
            |item: &&HeldItem| !result.rule.is_of_setup() || held.iter().all(|it| it.key != item.key);
        held.extend(Vec::from_iter(
            items.iter().filter(is_new).map(|item| HeldRecord::new(item, &result.rule, &decisions)),
        ));
        if !items.is_empty() && items.iter().all(|item| decisions.accepts(item)) {
            let people: BTreeSet<&str> = items.iter().flat_map(|item| decisions.approvers_of(item)).collect();
            let cause = match decisions.as_approved {
                true => Cause::TakenAsApproved(result.reason.clone()),
                false => {
                    Cause::Approved(people.into_iter().map(str::to_owned).collect(), result.reason.clone())
                }
            };
            result.overrule(Status::Pass, &cause);
            (result.output, result.failures) = (None, Vec::new());
        }
    }
    held
}

fn mark_breaches(drafts: &mut [Draft]) {
    let breach = drafts.iter().find(|draft| draft.breaches && draft.result.status == Status::Hold);
    let Some(rule) = breach.map(|draft| draft.result.rule.clone()) else { return };
    for Draft { result, task, .. } in drafts {
        if let Some(task) = task.as_mut().filter(|task| task.outcome == TaskOutcome::VerifiedOutcome) {
            task.outcome = TaskOutcome::PolicyBreach;
            result.overrule(Status::Hold, &Cause::HeldElsewhere(rule.clone()));
            result.reason.insert_str(0, &format!("{}: ", task.outcome));
        }
    }
}
