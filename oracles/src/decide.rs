//! The one function that computes a verdict. It is pure: a plan with people's decisions, and evidence.

mod base;
mod base_tests;
mod draft;
mod facts;
mod ids;
mod new_tests;
mod oracle;
mod partial;
mod permits;
mod proof;
mod second_run;
mod standing;
mod status;
mod task;
#[cfg(test)]
mod tests;
mod touched;

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{Cause, CommitId, RuleId, Status};
use mergegate_policy::{BaseTests, Decisions, Finding, HeldItem, Job, JobId, Plan, Step};

use self::draft::Draft;
use self::facts::Facts;
pub(crate) use self::partial::{decide_partly, first_failure};
use crate::evidence::Evidence;
use crate::record::{HeldRecord, Record, ResultRecord, TaskOutcome};
use crate::verdict::{Files, Verdict};

pub(crate) fn decide(plan: &Plan, evidence: &BTreeMap<JobId, Evidence>) -> Verdict {
    let facts = Facts::new(plan, evidence);
    let mut drafts: Vec<Draft> = plan.steps.iter().filter_map(|step| without_blame(&facts, step)).collect();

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
    record.notes.extend(permits::unmatched(&facts).into_iter().chain(proof::unrun_tests(&facts)));
    record.proofs = proof::proofs(&facts);
    Verdict::of(record, Files::of(evidence))
}

/// The jobs to start now: planned ones whose needs are met, and those that `decide` would look for and not find.
/// `latest` has just ended.
pub(crate) fn due(
    plan: &Plan,
    evidence: &BTreeMap<JobId, Evidence>,
    started: &BTreeSet<JobId>,
    latest: Option<&JobId>,
) -> Vec<Job> {
    let facts = Facts::new(plan, evidence);
    for step in &plan.steps {
        let may_call_for_more = |job: &JobId| match step {
            Step::Oracle { id: oracle, .. } | Step::BaseTests(BaseTests { oracle, .. }) => {
                job.rule().is_of_task() || job.oracle() == Some(oracle)
            }
            Step::Task(task) => job.rule() == RuleId::task(task.id()),
            Step::Guard(_) => true,
            Step::Finding(_) | Step::Setup { .. } => false,
        };
        if latest.is_some_and(may_call_for_more) {
            draft(&facts, step);
        }
    }
    proof::proofs(&facts);
    let waiting = plan.jobs.iter().filter(|planned| !started.contains(&planned.job.id));
    let ready = waiting.filter(|planned| planned.needs.iter().all(|need| facts.is_met(need)));
    let mut jobs: Vec<Job> = ready.map(|planned| planned.job.clone()).collect();
    jobs.extend(facts.into_wanted());
    jobs
}

/// What one run says by itself.
pub(crate) fn result_of(run: &Evidence) -> ResultRecord {
    let (id, (status, cause)) = (&run.job().id, run.status());
    facts::with_run(ResultRecord::new(id.oracle().unwrap_or_default(), id.rule(), status, &cause), run)
}

/// A run that was lost is not the change's fault, and no approval may stand in for it.
fn without_blame(facts: &Facts<'_>, step: &Step) -> Option<Draft> {
    facts.take_time();
    let (draft, doubt) = (draft(facts, step), facts.take_doubt());
    let mut draft = draft?;
    if let Some(cause) = doubt.filter(|_| draft.result.status.blocks() && !draft.result.has_waited()) {
        draft.result.overrule(Status::Error, &cause);
    }
    Some(draft)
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
        Step::Oracle { id, layer, applies, .. } => oracle::judge(facts, id, *layer, *applies).into(),
        Step::BaseTests(step) => base_tests::judge(facts, step)?,
        Step::Task(step) => task::judge(facts, step),
        Step::Guard(guard) => proof::judge(facts, guard)?,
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
            (result.output, result.failures, result.witness) = (None, Vec::new(), None);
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
