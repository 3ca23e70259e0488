//! The one function that computes a verdict. It is pure: a plan with people's decisions, and evidence.

mod base_tests;
mod facts;
mod oracle;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use mergegate_policy::{Decisions, Finding, HeldItem, JobId, Plan, Step};

use self::facts::Facts;
pub(crate) use self::facts::{is_met, log_name};
use crate::evidence::Evidence;
use crate::record::{HeldRecord, Record, ResultRecord, Status, TaskOutcome, TaskRecord};
use crate::verdict::Verdict;

/// A result before people's approvals are counted.
struct Draft {
    result: ResultRecord,
    /// What must be accepted to lift a `hold`. With none, no approval lifts it.
    items: Vec<HeldItem>,
    /// While it is held, a task whose command passes is a `policy_breach`.
    breaches: bool,
    task: Option<TaskRecord>,
}

impl From<ResultRecord> for Draft {
    fn from(result: ResultRecord) -> Self {
        Self { result, items: Vec::new(), breaches: false, task: None }
    }
}

pub(crate) fn decide(plan: &Plan, evidence: &BTreeMap<JobId, Evidence>) -> Verdict {
    let facts = Facts { plan, evidence };
    let mut drafts: Vec<Draft> = plan.steps.iter().filter_map(|step| draft(&facts, step)).collect();

    let mut record = Record::empty(&plan.head);
    record.base = Some(plan.base.clone());
    record.policy = Some(plan.policy_version.clone());
    record.held = apply_approvals(&mut drafts, &plan.decisions, &plan.head);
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
    Verdict::of(record, evidence.iter().map(|(id, evidence)| (log_name(id), evidence.log.clone())).collect())
}

fn draft(facts: &Facts<'_>, step: &Step) -> Option<Draft> {
    Some(match step {
        Step::Finding(Finding { id, rule, severity, reason, details, items, breaches }) => {
            let result = ResultRecord::new(id, rule, (*severity).into(), reason).with_details(details);
            Draft { result, items: items.clone(), breaches: *breaches, task: None }
        }
        Step::Setup { item, .. } => {
            let result = facts.result("setup", "setup", &JobId::Setup);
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
fn apply_approvals(drafts: &mut [Draft], decisions: &Decisions, head: &str) -> Vec<HeldRecord> {
    let keys: BTreeSet<&str> =
        drafts.iter().flat_map(|draft| &draft.items).map(|item| item.key.as_str()).collect();
    let decisions = decisions.still_valid(head, &keys);
    let mut held = Vec::new();
    for Draft { result, items, .. } in drafts.iter_mut().filter(|draft| draft.result.status == Status::Hold) {
        held.extend(items.iter().map(|item| HeldRecord::new(item, &result.rule, &decisions)));
        if !items.is_empty() && items.iter().all(|item| decisions.accepts(item)) {
            let people: Vec<&str> = items
                .iter()
                .flat_map(|item| decisions.approvers_of(item))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            let by = if decisions.as_approved {
                "taken as approved".to_owned()
            } else {
                format!("approved by {}", people.join(" and "))
            };
            result.status = Status::Pass;
            result.reason = format!("{by}: {}", result.reason);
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
            result.status = Status::Hold;
            result.reason = format!("{}: its command passes, but `{rule}` holds this change", task.outcome);
        }
    }
}
