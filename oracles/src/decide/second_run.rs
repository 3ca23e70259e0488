//! What a run with the base's tests comes to, once all that is not the change's doing is allowed for.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use mergegate_core::Cause;
use mergegate_core::words::some_of;
use mergegate_policy::{BaseTests, JobId};
use mergegate_reports::{Outcome, Sign, Test};
use mergegate_sandbox::Ending;

use super::base::Base;
use super::facts::Facts;
use super::permits::Permits;
use super::standing::{Standing, excusing};
use crate::evidence::Evidence;

pub(super) struct SecondRun<'a> {
    /// The run that decides. In it, the excused tests count as quarantined.
    pub(super) run: Cow<'a, Evidence>,
    pub(super) excused: BTreeSet<String>,
    /// Whether it had the change's own version of the files that a task names.
    pub(super) has_permitted_files: bool,
    /// Untouched tests that have both passed and failed on this code.
    pub(super) flaky: Vec<String>,
    pub(super) remarks: Vec<String>,
}

impl<'a> SecondRun<'a> {
    pub(super) fn of(
        facts: &'a Facts<'a>,
        step: &'a BaseTests,
        head: &'a Standing<'a>,
        first: &'a Evidence,
    ) -> Self {
        if !first.failed() {
            return Self::plain(first);
        }
        let (base, permits) = (Base::of(facts, &step.oracle), Permits::new(facts, &step.permits));
        let may_swap = matches!(first.job().id, JobId::BaseTests(_)) && permits.accept_files();
        let permitted =
            may_swap.then(|| facts.ask_for(&JobId::PermittedTests(step.oracle.clone()))).flatten();
        let (run, inquiry) = (permitted.unwrap_or(first), Inquiry { facts, head, base, permits });
        let mut settled =
            inquiry.repeated(run).or_else(|| inquiry.forgiving(run)).unwrap_or_else(|| Self::plain(run));
        settled.has_permitted_files = permitted.is_some();
        if !settled.passed() {
            settled.remarks = inquiry.permits.obstacles(run);
        } else if permitted.is_some() {
            let files = Vec::from_iter(step.permits.iter().flat_map(|permit| &permit.files));
            settled.remarks.push(format!("`changes_tests` accepts the edits to {}", some_of(&files)));
        }
        settled
    }

    /// All its tests may be excused ones.
    pub(super) fn passed(&self) -> bool {
        self.run.why_not_passed().is_none_or(|why| why == Cause::NoTestPassed && !self.excused.is_empty())
    }

    fn plain(run: &'a Evidence) -> Self {
        Self::settled(Cow::Borrowed(run))
    }

    pub(super) fn settled(run: Cow<'a, Evidence>) -> Self {
        Self {
            run,
            excused: BTreeSet::new(),
            has_permitted_files: false,
            flaky: Vec::new(),
            remarks: Vec::new(),
        }
    }
}

/// Its functions give `None` while a run that they have asked for is missing.
struct Inquiry<'a> {
    facts: &'a Facts<'a>,
    head: &'a Standing<'a>,
    base: Option<Base<'a>>,
    permits: Permits<'a>,
}

impl<'a> Inquiry<'a> {
    fn permitted(&self, run: &'a Evidence) -> HashSet<&'a str> {
        self.base
            .as_ref()
            .map(|base| self.permits.accepted(run, base.tests, &self.head.run))
            .unwrap_or_default()
    }

    /// A red test that the change mends by editing it, or removes, is not excused.
    fn is_red(&self, id: &str, test: &Test) -> bool {
        self.head.excused.contains(id) && self.base.as_ref().is_some_and(|base| base.fails_like(id, test))
    }

    fn unexplained(&self, run: &'a Evidence) -> Vec<(&'a str, &'a Test)> {
        let (mut failed, permitted) = (run.deciding(Outcome::Failed), self.permitted(run));
        failed.retain(|(id, test)| !self.is_red(id, test) && !permitted.contains(id));
        failed
    }

    fn forgiving(&self, run: &'a Evidence) -> Option<SecondRun<'a>> {
        if !self.unexplained(run).is_empty() {
            return Some(SecondRun::plain(run));
        }
        // With a report and nothing left undone, this run already tells all that another would.
        let tells_all = |run: &Evidence| run.readable_tests().is_some() && !run.shows(Sign::LeftChecks);
        let is_retold = run.shows(Sign::MissedThreshold) && run.shows(Sign::TakesHints) && !tells_all(run);
        let run = if is_retold { self.facts.ask(run.job().without_threshold())? } else { run };
        let mut settled = SecondRun::plain(run);
        if self.unexplained(run).is_empty() {
            settled = self.excusing_all(run)?;
        }
        if settled.run.shows(Sign::MissedThreshold)
            && tells_all(&settled.run)
            && settled.run.failures().is_empty()
        {
            let run = settled.run.to_mut();
            run.signs.remove(&Sign::MissedThreshold);
            run.ending = Ending::Exited(0);
        }
        Some(settled)
    }

    fn excusing_all(&self, run: &'a Evidence) -> Option<SecondRun<'a>> {
        let (failures, permitted) = (run.failures(), self.permitted(run));
        let permitted: Vec<&String> = failures.iter().filter(|id| permitted.contains(id.as_str())).collect();
        let remark = (!permitted.is_empty())
            .then(|| format!("`changes_tests` accepts what {} now expects", some_of(&permitted)));
        Some(SecondRun {
            run: excusing(self.facts, run, &failures)?,
            excused: failures.into_iter().collect(),
            remarks: remark.into_iter().collect(),
            ..SecondRun::plain(run)
        })
    }

    /// Where untouched tests fail that passed on the head, two more runs tell whether that was chance.
    fn repeated(&self, run: &'a Evidence) -> Option<SecondRun<'a>> {
        let (failed, tests) = (self.unexplained(run), &self.facts.plan.test_files);
        let may_be_chance = |(id, test): &(&str, &Test)| {
            self.head.run.has(id, Outcome::Passed) && !test.is_stand_in && !tests.may_have_touched(test)
        };
        if failed.is_empty() || !failed.iter().all(may_be_chance) {
            return None;
        }
        let ids: Vec<String> = failed.into_iter().map(|(id, _)| id.to_owned()).collect();
        let round = |number| self.forgiving(self.facts.ask(run.job().again(number))?);
        let [first, second] = [1, 2].map(round);
        let mut rounds = vec![first?, second?];
        let known = self
            .base
            .as_ref()
            .filter(|base| !rounds.iter().all(SecondRun::passed) && base.are_flaky(run, &ids));
        for number in (3..).take(known.map_or(0, |base| base.tolerance.flaky_retries as usize)) {
            if !rounds.iter().any(SecondRun::passed) {
                rounds.push(round(number)?);
            }
        }
        let has_flipped = ids.iter().all(|id| rounds.iter().any(|round| round.run.has(id, Outcome::Passed)));
        let may_pass = known.is_some() || rounds.iter().all(SecondRun::passed);
        let passed = rounds.into_iter().find(|round| may_pass && round.passed());
        let settled = passed.or_else(|| has_flipped.then(|| SecondRun::plain(run)))?;
        Some(SecondRun { flaky: ids, ..settled })
    }
}
