//! Whether the head's tests miss a fault that the base's notice.

use mergegate_core::{Cause, Fault, Status};
use mergegate_policy::{Probe, Step};
use mergegate_reports::Outcome;

use super::tester::{Tester, Trial};
use super::{Finding, first_found, have_all_ended_well, passing};
use crate::decide::base_tests;
use crate::decide::facts::Facts;
use crate::record::PlantedFault;

/// Where every test still passes and every assertion stands, a loss shows in the code that they name.
const FAULTS_IF_SLIGHT: usize = 12;

pub(super) fn judge(facts: &Facts<'_>) -> Option<Option<Finding>> {
    // A changed expectation is before a person already.
    let is_held = |step: &Step| matches!(step, Step::BaseTests(step) if base_tests::judge(facts, step).is_some_and(|it| it.result.status != Status::Pass));
    if !have_all_ended_well(facts) || facts.plan.steps.iter().any(is_held) {
        return Some(None);
    }
    let (all, mut tried, mut is_asked) = (passing(facts), 0, false);
    for (probe, head) in
        all.iter().filter(|(probe, _)| probe.oracle.base_tests && !probe.reading.weakened.is_empty())
    {
        let Some(plain) = base_tests::run_of(facts, &probe.oracle.id) else { continue };
        let base = Tester::new(facts, plain, &probe.reading);
        let mut written = probe.reading.weakened.clone();
        written.retain(|path| {
            !facts.plan.test_files.edited.contains(path) || facts.plan.test_files.written.contains(path)
        });
        written.extend(probe.reading.nearest_tests.iter().cloned());
        let comparison = Comparison {
            near: head.only(&written).unwrap_or_else(|| head.clone()),
            base: base.only(&probe.reading.weakened).unwrap_or(base),
            heads: &all,
        };
        let still_run =
            || plain.deciding(Outcome::Passed).iter().all(|(id, _)| head.plain.has(id, Outcome::Passed));
        let is_slight = !probe.reading.edits_assertions && probe.oracle.faults.is_none() && still_run();
        let budget = if is_slight { probe.budget.min(FAULTS_IF_SLIGHT) } else { probe.budget };
        let (suspects, before) = (&probe.reading.suspects, tried);
        let witness = first_found(&suspects[..suspects.len().min(budget)], |fault| {
            let is_lost = comparison.is_lost(fault)?;
            tried += usize::from(is_lost.is_some());
            Some(is_lost.unwrap_or_default().then_some(fault))
        })?;
        if let Some(fault) = witness {
            return Some(Some(Finding::hold(
                Cause::TestsWeakened(fault.to_string()),
                Some(PlantedFault::new(fault, None)),
            )));
        }
        if tried > before && head.is_blind(suspects)? {
            tried = before;
        }
        is_asked = true;
    }
    let reading = &facts.plan.reading;
    Some(match tried {
        0 if is_asked && reading.removes_assertions => {
            Some(Finding::hold(Cause::AssertionsUntried(reading.weakened.iter().cloned().collect()), None))
        }
        0 => None,
        tried => Some(Finding::pass(Cause::NothingLost(tried))),
    })
}

struct Comparison<'a, 'b> {
    /// The head's tests that most likely notice, which spares the other runs.
    near: Tester<'a>,
    base: Tester<'a>,
    /// A test may have moved to another oracle.
    heads: &'b [(&'a Probe, Tester<'a>)],
}

impl Comparison<'_, '_> {
    /// The inner `None` is for a fault that could not be tried.
    fn is_lost(&self, fault: &Fault) -> Option<Option<bool>> {
        let near = self.near.try_fault(fault)?;
        if near.by().is_some() {
            return Some(Some(false));
        }
        match self.base.try_fault(fault)? {
            Trial::Void => return Some(None),
            Trial::Unnoticed | Trial::Tainted => return Some(Some(false)),
            Trial::Noticed(_) => {}
        }
        let covers = |probe: &Probe| probe.reading.controls.iter().any(|it| it.path == fault.splice.path);
        let heads =
            Vec::from_iter(self.heads.iter().filter(|(probe, _)| covers(probe)).map(|(_, head)| head));
        for head in heads.iter().copied().cloned().chain(heads.iter().map(|head| head.again())) {
            // One whose tests no longer load with the fault fails on it all the same.
            if !matches!(head.try_fault(fault)?, Trial::Unnoticed | Trial::Tainted) {
                return Some(Some(false));
            }
        }
        Some(Some(self.base.again().try_fault(fault)?.by().is_some()))
    }
}
