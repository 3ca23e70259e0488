//! Could the change's tests have failed? Each answer comes from runs with a planted fault.
//!
//! A function here gives `None` while a run that it has asked for is missing.

mod empty_tests;
mod hunks;
mod tester;
mod tripwires;
mod weakened;

use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{Guard, GuardKind, HeldItem, JobId, Probe};

pub(super) use self::empty_tests::{is_task_test_empty, unrun_tests};
pub(super) use self::hunks::proofs;
use self::tester::Tester;
use super::draft::Draft;
use super::facts::Facts;
use super::standing::Standing;
use crate::record::{PlantedFault, ResultRecord};

/// How many faults are tried side by side. It is fixed, so that the same faults are tried on any machine.
const BATCH: usize = 4;

/// What a guard has found.
struct Finding {
    status: Status,
    cause: Cause,
    output: Option<String>,
    witness: Option<PlantedFault>,
}

impl Finding {
    fn pass(cause: Cause) -> Self {
        Self { status: Status::Pass, cause, output: None, witness: None }
    }

    fn hold(cause: Cause, witness: Option<PlantedFault>) -> Self {
        Self { status: Status::Hold, cause, output: witness.as_ref().map(PlantedFault::witness), witness }
    }
}

/// `None` where there is nothing to say, as when an oracle has failed, which blocks by itself.
pub(super) fn judge(facts: &Facts<'_>, guard: &Guard) -> Option<Draft> {
    let (rule, finding) = match &guard.kind {
        GuardKind::EmptyTests { must_notice } => {
            (RuleId::EMPTY_TESTS, empty_tests::judge(facts, *must_notice))
        }
        GuardKind::WeakenedTests => (RuleId::WEAKENED_TESTS, weakened::judge(facts)),
        GuardKind::Tripwires { holds } => (RuleId::TRIPWIRES, tripwires::judge(facts, *holds)),
        GuardKind::Proof { rule, is_own_row, paths, .. } => {
            (if *is_own_row { RuleId::proof(rule) } else { RuleId::rule(rule) }, hunks::require(facts, paths))
        }
    };
    let lost = || Finding { status: Status::Error, ..Finding::pass(Cause::NoResult(rule.to_string())) };
    let Finding { status, cause, output, witness } = finding.unwrap_or_else(|| Some(lost()))?;
    let mut result =
        ResultRecord::new(rule.strip_prefix("rule.").unwrap_or(&rule), rule.clone(), status, &cause);
    (result.output, result.witness, result.duration_ms) = (output, witness, facts.take_time());
    if let GuardKind::Proof { remark, .. } = &guard.kind
        && status == Status::Hold
    {
        result.reason.push_str(remark);
    }
    let items = Vec::from_iter((status == Status::Hold).then(|| HeldItem::new(cause, &(&rule, guard.diffs))));
    let breaches = matches!(guard.kind, GuardKind::WeakenedTests | GuardKind::Tripwires { .. });
    Some(Draft { items, breaches, ..result.into() })
}

/// Each oracle with tests that has passed on the head.
fn passing<'a>(facts: &'a Facts<'a>) -> Vec<(&'a Probe, Tester<'a>)> {
    let tester = |probe: &'a Probe| {
        Standing::of(facts, &probe.oracle.id).filter(|standing| standing.run.passed())?;
        Some((
            probe,
            Tester::new(facts, facts.evidence(&JobId::Oracle(probe.oracle.id.clone()))?, &probe.reading),
        ))
    };
    facts.plan.probes.iter().filter_map(tester).collect()
}

/// Whether each of those has passed or is waived. Until then no fault is planted: it would be work for nothing.
fn have_all_ended_well(facts: &Facts<'_>) -> bool {
    facts.plan.probes.iter().all(|probe| {
        let is_waived = facts.plan.decisions.waiver_of(&probe.oracle.id).is_some();
        Standing::of(facts, &probe.oracle.id).is_some_and(|standing| standing.run.passed() || is_waived)
    })
}

/// The first of `items` for which `test` finds something. The first is tried alone, since it mostly settles it.
fn first_found<'i, I, T>(
    items: &'i [I],
    mut test: impl FnMut(&'i I) -> Option<Option<T>>,
) -> Option<Option<T>> {
    let (first, rest) = items.split_at(items.len().min(1));
    for batch in [first].into_iter().chain(rest.chunks(BATCH)) {
        let tried = Vec::from_iter(batch.iter().map(&mut test));
        if let Some(found) = tried.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().next() {
            return Some(Some(found));
        }
    }
    Some(None)
}
