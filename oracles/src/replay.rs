//! What a draft policy would make of a recorded run, with nothing run again.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{Cause, CommitId, RuleId, Status};
use mergegate_git::Source;
use mergegate_policy::{Guard, GuardKind, Job, Plan, Step, Tolerance, plan};
use serde::{Deserialize, Serialize};

use crate::decide::decide;
use crate::prepare::{PrepareError, prepare_with};
use crate::record::{Record, TaskOutcome};
use crate::request::Request;
use crate::run_folder::SavedRun;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    pub head: CommitId,
    pub pull: Option<u64>,
    pub title: String,
    /// `None` where there was no policy.
    pub before: Option<Status>,
    /// `None` where only a new run could tell.
    pub after: Option<Status>,
    pub changes: Vec<RuleChange>,
    /// The rules whose commands have not run as the draft would run them.
    pub needs_run: Vec<RuleId>,
    /// Why it could not be replayed at all.
    pub problem: Option<String>,
}

/// A rule that blocks differently. A status is `None` where there is no such result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleChange {
    pub rule: RuleId,
    pub before: Option<Status>,
    pub after: Option<Status>,
    pub reason: String,
}

/// Each rule's status and reason.
type Results = BTreeMap<RuleId, (Status, String)>;

impl Replayed {
    /// Compares two real runs of one change.
    pub fn between(title: &str, before: Option<&Record>, after: &Record) -> Self {
        Self {
            before: before.map(|before| before.verdict),
            after: Some(after.verdict),
            changes: changes(&before.map(results).unwrap_or_default(), &results(after), &[]),
            ..Self::unknown(after.head, title)
        }
    }

    pub fn impossible(head: CommitId, title: &str, why: String) -> Self {
        Self { problem: Some(why), ..Self::unknown(head, title) }
    }

    fn unknown(head: CommitId, title: &str) -> Self {
        Self {
            head,
            pull: None,
            title: title.to_owned(),
            before: None,
            after: None,
            changes: Vec::new(),
            needs_run: Vec::new(),
            problem: None,
        }
    }

    /// Compares two policies on a change that has landed. What both would run is taken to pass.
    pub fn of_landed(source: &Source, request: &Request, title: &str, policies: [&[u8]; 2]) -> Self {
        let [old, new] = match policies.map(|policy| prepare_with(source, request, Some(policy), plan)) {
            [Ok(old), Ok(new)] => [old.plan, new.plan],
            [Err(error), _] | [_, Err(error)] => {
                return Self::impossible(request.head, title, error.to_string());
            }
        };
        let [before, after] = [&old, &new].map(without_runs);
        let mut needs_run = Vec::from_iter(rules_of_jobs(&new));
        needs_run.retain(|rule| work_of(&old, rule) != work_of(&new, rule));
        let proofs =
            new.steps.iter().filter(|step| !old.steps.contains(step)).filter_map(|step| match step {
                Step::Guard(Guard { kind: GuardKind::Proof { rule, .. }, .. }) => Some(RuleId::proof(rule)),
                _ => None,
            });
        needs_run.extend(proofs.filter(|_| new.changes_tested_source()));
        Self {
            before: Some(worst(&before)),
            after: Some(worst(&after)).filter(|worst| needs_run.is_empty() || *worst == Status::Fail),
            changes: changes(&before, &after, &needs_run),
            needs_run,
            ..Self::unknown(request.head, title)
        }
    }

    /// Takes the newest of the runs of each head. Approvals and waivers stand as they were made.
    pub fn forecast_all(source: &Source, newest_first: &[SavedRun], draft: &[u8]) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        let latest = newest_first.iter().filter(|run| seen.insert((&run.record.head, &run.about.target)));
        latest.map(|run| Self::forecast(source, run, draft)).collect()
    }

    fn forecast(source: &Source, SavedRun { record, about, .. }: &SavedRun, draft: &[u8]) -> Self {
        let forecast = match &about.request {
            Some(request) => forecast(source, request, record, draft).map_err(|error| error.to_string()),
            None => Err("nothing was planned for it".to_owned()),
        };
        let (pull, before) = (about.pull, Some(record.verdict));
        let unknown = Self { pull, before, ..Self::unknown(record.head, &about.title) };
        let (known, needs_run) = match forecast {
            Ok(forecast) => forecast,
            Err(why) => return Self { problem: Some(why), ..unknown },
        };
        let worst = worst(&known);
        Self {
            // Nothing outranks a failure.
            after: (needs_run.is_empty() || worst == Status::Fail).then_some(worst),
            changes: changes(&results(record), &known, &needs_run),
            needs_run,
            ..unknown
        }
    }
}

fn forecast(
    source: &Source,
    request: &Request,
    record: &Record,
    draft: &[u8],
) -> Result<(Results, Vec<RuleId>), PrepareError> {
    let new = prepare_with(source, request, Some(draft), plan)?.plan;
    let old = prepare_with(source, request, None, plan).ok().map(|prepared| prepared.plan);
    let mut recorded = results(record);
    // The draft's own holds say whether it is still a breach.
    for task in record.tasks.iter().filter(|task| task.outcome == TaskOutcome::PolicyBreach) {
        recorded.insert(RuleId::task(&task.id), (Status::Pass, Cause::CommandPasses.to_string()));
    }
    let mut known = without_runs(&new);
    let mut needs_run = Vec::new();
    for rule in rules_of_jobs(&new) {
        let is_same = old.as_ref().is_some_and(|old| work_of(old, &rule) == work_of(&new, &rule));
        let has_waited = record.results.iter().any(|result| result.rule == rule && result.has_waited());
        let is_guard = !work_of(&new, &rule).1.is_empty();
        match recorded.remove(&rule).filter(|(status, _)| *status != Status::Error && !has_waited) {
            Some(result) if is_same => known.extend([(rule, result)]),
            // A guard with nothing to say leaves no result.
            None if is_same && is_guard => {}
            _ => needs_run.push(rule),
        }
    }
    Ok((known, needs_run))
}

fn worst(results: &Results) -> Status {
    results.values().map(|(status, _)| *status).fold(Status::Pass, Status::max)
}

fn rules_of_jobs(plan: &Plan) -> BTreeSet<RuleId> {
    plan.jobs.iter().map(|planned| planned.job.id.rule()).collect()
}

/// The results that need no job.
fn without_runs(plan: &Plan) -> Results {
    let (mut known, with_jobs) = (results(decide(plan, &BTreeMap::new()).record()), rules_of_jobs(plan));
    known.retain(|rule, _| !with_jobs.contains(rule));
    known
}

fn work_of<'a>(plan: &'a Plan, rule: &RuleId) -> (Vec<&'a Job>, Vec<&'a Step>, Option<&'a Tolerance>) {
    let jobs = plan.jobs.iter().map(|planned| &planned.job).filter(|job| job.id.rule() == *rule);
    let is_its_guard =
        |step: &&Step| matches!(step, Step::BaseTests(guard) if *rule == RuleId::base_tests(&guard.oracle));
    let tolerance = plan.steps.iter().find_map(|step| match step {
        Step::Oracle { id, tolerance, .. } if *rule == RuleId::oracle(id) => Some(tolerance),
        _ => None,
    });
    (jobs.collect(), plan.steps.iter().filter(is_its_guard).collect(), tolerance)
}

/// One rule can give several results. The worst stands for it.
fn results(record: &Record) -> Results {
    let mut results: Vec<_> = record.results.iter().collect();
    results.sort_by_key(|result| result.status);
    results.into_iter().map(|result| (result.rule.clone(), (result.status, result.reason.clone()))).collect()
}

fn changes(before: &Results, after: &Results, unknown: &[RuleId]) -> Vec<RuleChange> {
    let rules: BTreeSet<&RuleId> =
        before.keys().chain(after.keys()).filter(|rule| !unknown.contains(rule)).collect();
    let change = |rule: &RuleId| {
        let reason = after.get(rule).map_or("the draft does not ask for it", |(_, reason)| reason).to_owned();
        let [before, after] = [before, after].map(|results| results.get(rule).map(|(status, _)| *status));
        let blocking = |status: Option<Status>| status.filter(|status| status.blocks());
        let differs = blocking(before) != blocking(after);
        differs.then(|| RuleChange { rule: rule.clone(), before, after, reason })
    };
    rules.into_iter().filter_map(change).collect()
}
