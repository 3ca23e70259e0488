//! What runs on the base say of a test that fails on the head: whether it was red already, or is flaky.

use std::collections::BTreeSet;

use mergegate_policy::{JobId, Tolerance};
use mergegate_reports::{Outcome, Sign, Test, Tests};

use super::facts::Facts;
use crate::evidence::Evidence;

/// More failures than this in one run are no matter of chance.
const MOST_PROBED: usize = 10;
const SELECTED_ROUNDS: u32 = 4;
/// Besides the base's own run.
const WHOLE_ROUNDS: u32 = 2;

pub(super) struct Base<'a> {
    facts: &'a Facts<'a>,
    pub(super) oracle: &'a str,
    pub(super) tolerance: &'a Tolerance,
    pub(super) run: &'a Evidence,
    pub(super) tests: &'a Tests,
}

impl<'a> Base<'a> {
    /// `None` for a base that cannot run, which excuses nothing.
    pub(super) fn of(facts: &'a Facts<'a>, oracle: &'a str) -> Option<Self> {
        let tolerance = facts.tolerance(oracle)?;
        let job = if tolerance.is_own_base { JobId::Oracle } else { JobId::Baseline };
        let run = facts.ask_for(&job(oracle.to_owned())).filter(|run| !run.shows(Sign::FailedToCompile))?;
        Some(Self { facts, oracle, tolerance, run, tests: run.readable_tests()? })
    }

    pub(super) fn fails_like(&self, id: &str, test: &Test) -> bool {
        fails_like(self.run, id, test)
    }

    /// The failures of `run` that `base_failures` excuses. `None` until the runs that tell are there.
    pub(super) fn red(&self, run: &Evidence) -> Option<Vec<String>> {
        let mut red = run.deciding(Outcome::Failed);
        red.retain(|(id, test)| !test.is_stand_in && self.fails_like(id, test));
        let Some(tip) = self.tolerance.excuses_on.filter(|_| !red.is_empty()) else {
            return Some(Vec::new());
        };
        let again = self.facts.ask(self.run.job().again(1));
        let on_tip = JobId::OnTip(self.oracle.to_owned());
        let on_tip = match tip == self.facts.plan.base && self.facts.plan.spare(&on_tip).is_none() {
            true => self.run,
            false => self.facts.ask_for(&on_tip)?,
        };
        for other in [again?, on_tip] {
            red.retain(|(id, test)| fails_like(other, id, test));
        }
        Some(red.into_iter().map(|(id, _)| id.to_owned()).collect())
    }

    /// Whether each of these failures of `run` is of an untouched test that is flaky on the trusted branch.
    pub(super) fn are_flaky(&self, run: &Evidence, ids: &[String]) -> bool {
        let is_old = |id: &String| {
            let is_untouched =
                |test: &Test| !test.is_stand_in && !self.facts.plan.test_files.may_have_touched(test);
            self.tests.by_id.contains_key(id) && run.test(id).is_some_and(is_untouched)
        };
        if self.tolerance.flaky_retries == 0 || !ids.iter().all(is_old) {
            return false;
        }
        let is_marked = |runs: &[&Evidence], id: &str| {
            runs.iter().any(|run| run.test(id).is_some_and(|test| test.is_known_flaky))
        };
        let unknown: Vec<&String> = ids.iter().filter(|id| !is_marked(&[run, self.run], id)).collect();
        if unknown.is_empty() || unknown.len() > MOST_PROBED || !self.tolerance.trusts_base {
            return unknown.is_empty();
        }
        let rounds = self.rounds(unknown.iter().filter_map(|id| run.test(id)));
        let has = |id: &str, outcome| rounds.iter().any(|round| round.has(id, outcome));
        unknown
            .iter()
            .all(|id| is_marked(&rounds, id) || (has(id, Outcome::Passed) && has(id, Outcome::Failed)))
    }

    /// Runs of one command on the base that include these tests, as far as they have ended.
    fn rounds<'t>(&self, tests: impl Iterator<Item = &'t Test>) -> Vec<&'a Evidence> {
        let files: BTreeSet<_> = tests.flat_map(|test| self.facts.plan.test_files.holding(test)).collect();
        let selected = |round| self.run.job().selecting(self.tolerance.select.as_ref()?, &files, round);
        let (jobs, own) = match (1..=SELECTED_ROUNDS).map(selected).collect::<Option<Vec<_>>>() {
            Some(jobs) => (jobs, None),
            None => ((1..=WHOLE_ROUNDS).map(|round| self.run.job().again(round)).collect(), Some(self.run)),
        };
        jobs.into_iter().filter_map(|job| self.facts.ask(job)).chain(own).collect()
    }
}

/// Whether `run` does not compile, and says nothing of that which the base's run does not.
pub(super) fn has_the_same_errors(facts: &Facts<'_>, oracle: &str, run: &Evidence) -> bool {
    // Line numbers and times move.
    let lines = |run: &Evidence| -> BTreeSet<String> {
        run.log.plain.lines().map(|line| line.replace(|c: char| c.is_ascii_digit(), "")).collect()
    };
    run.shows(Sign::FailedToCompile)
        && facts.tolerance(oracle).is_some_and(|tolerance| !tolerance.is_own_base)
        && facts
            .ask_for(&JobId::Baseline(oracle.to_owned()))
            .is_some_and(|base| base.shows(Sign::FailedToCompile) && lines(run).is_subset(&lines(base)))
}

fn fails_like(run: &Evidence, id: &str, test: &Test) -> bool {
    run.test(id).is_some_and(|other| other.fails_like(test))
}
