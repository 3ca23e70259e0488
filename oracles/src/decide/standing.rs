//! What an oracle's run on the head comes to, once tests that were red or flaky before are allowed for.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use mergegate_policy::{JobId, Report};
use mergegate_reports::{Outcome, Quarantine, Sign};

use super::base::Base;
use super::facts::Facts;
use super::ids::{expected, unreplaced, without_values};
use crate::evidence::Evidence;

pub(super) struct Standing<'a> {
    /// The run that decides. In it, the excused tests count as quarantined.
    pub(super) run: Cow<'a, Evidence>,
    pub(super) excused: BTreeSet<String>,
    /// The tests that have failed, and are known to be flaky.
    pub(super) flaky: BTreeSet<String>,
}

impl<'a> Standing<'a> {
    /// `None` if the oracle has not run.
    pub(super) fn of(facts: &'a Facts<'a>, oracle: &'a str) -> Option<Self> {
        let first = facts.evidence(&JobId::Oracle(oracle.to_owned()))?;
        let mut standing =
            Self { run: Cow::Borrowed(first), excused: BTreeSet::new(), flaky: BTreeSet::new() };
        if !first.failures().is_empty()
            && let Some(base) = Base::of(facts, oracle)
        {
            standing.look_into(facts, &base, first);
        }
        Some(standing)
    }

    /// A retry is a whole run, since a test that passes alone may fail after one of the change's.
    fn look_into(&mut self, facts: &'a Facts<'a>, base: &Base<'a>, first: &'a Evidence) -> Option<()> {
        let mut run = first;
        for round in 1.. {
            let all_red = BTreeSet::from_iter(base.red(run)?);
            // Beside a new failure, an excuse would change nothing.
            let is_all_red = all_red.len() == run.deciding(Outcome::Failed).len();
            let red: Vec<String> = all_red.iter().filter(|_| is_all_red).cloned().collect();
            let excused = excusing(facts, run, &red)?;
            let failures = excused.failures();
            let has_passed = |id: &String| excused.has(id, Outcome::Passed);
            if failures.is_empty()
                && !(self.flaky.iter().all(has_passed)
                    && (red.is_empty() || has_run_all(facts, base, &excused)))
            {
                break;
            }
            (self.run, self.excused) = (excused, red.into_iter().collect());
            let new = Vec::from_iter(&BTreeSet::from_iter(failures) - &all_red);
            (!new.is_empty() && base.are_flaky(&self.run, &new)).then(|| self.flaky.extend(new))?;
            if round > base.tolerance.flaky_retries {
                break;
            }
            run = facts.ask(first.job().again(round))?;
        }
        Some(())
    }
}

/// Where the change edits tests, the run with the base's own shows that, in a group on each member's head.
fn has_run_all(facts: &Facts<'_>, base: &Base<'_>, run: &Evidence) -> bool {
    let mut absent = expected(base.tests);
    absent.retain(|id| run.test(id).is_none_or(|test| test.outcome == Outcome::Skipped));
    let is_shown_elsewhere = facts.plan.decisions.as_approved
        || facts.plan.job(&JobId::BaseTests(base.oracle.to_owned())).is_some();
    (is_shown_elsewhere && !facts.plan.test_files.edited.is_empty())
        || unreplaced(absent, base.tests, run, without_values).is_empty()
}

/// `run`, as if `quarantine` listed `ids`. A runner that can expect failures runs again, and its exit code decides.
pub(super) fn excusing<'a>(
    facts: &Facts<'a>,
    run: &'a Evidence,
    ids: &[String],
) -> Option<Cow<'a, Evidence>> {
    let command = run.job().command.as_ref()?;
    let mut excused = match command.report {
        _ if ids.is_empty() => return Some(Cow::Borrowed(run)),
        Some(Report::Junit(_)) if run.shows(Sign::TakesHints) => facts.ask(run.job().expecting(ids))?.clone(),
        _ => run.clone(),
    };
    // As entries, the ids could match further tests.
    let (listed, ids): (_, HashSet<&String>) = (Quarantine::new(&command.quarantine), ids.iter().collect());
    for (id, test) in excused.tests.iter_mut().flatten().flat_map(|tests| &mut tests.by_id) {
        test.is_quarantined = ids.contains(id) || listed.lists(id);
    }
    Some(Cow::Owned(excused))
}
