//! Runs one set of tests with a fault planted, and says whether they notice it.

use std::collections::BTreeSet;
use std::slice;
use std::time::Duration;

use mergegate_core::{Fault, Language, RepoPath, Splice};
use mergegate_policy::{Job, Reading};
use mergegate_reports::{Failure, Outcome, Sign};
use mergegate_sandbox::Ending;

use crate::decide::facts::Facts;
use crate::evidence::Evidence;
use crate::record::Noticed;

const LEAST_TIMEOUT: Duration = Duration::from_secs(20);
const SLOWDOWN: u32 = 5;

#[derive(Clone)]
pub(super) struct Tester<'a> {
    facts: &'a Facts<'a>,
    job: Job,
    /// The whole run with no fault. Only a test that passed in it can notice one.
    pub(super) plain: &'a Evidence,
    controls: &'a [Splice],
    round: u32,
}

pub(super) enum Trial<'a> {
    /// With each test that failed. Without a report, or at a limit, its id is empty.
    Noticed(Vec<(&'a str, Noticed)>),
    Unnoticed,
    /// Only tests that also fail on an edit with no effect have failed.
    Tainted,
    /// The code did not compile or load, which proves nothing.
    Void,
}

impl Trial<'_> {
    pub(super) fn by(&self) -> Option<Noticed> {
        if let Self::Noticed(tests) = self { tests.iter().map(|(_, by)| *by).max() } else { None }
    }
}

impl<'a> Tester<'a> {
    pub(super) fn new(facts: &'a Facts<'a>, plain: &'a Evidence, reading: &'a Reading) -> Self {
        Self { facts, job: plain.job().clone(), plain, controls: &reading.controls, round: 0 }
    }

    /// `None` where its oracle cannot select these files.
    pub(super) fn only(&self, files: &BTreeSet<RepoPath>) -> Option<Self> {
        let select = self.facts.tolerance(self.job.id.oracle()?)?.select.as_ref()?;
        Some(Self { job: self.job.selecting(select, &files.iter().collect(), 0)?, ..self.clone() })
    }

    /// Its runs stand in for none of this one's.
    pub(super) fn again(&self) -> Self {
        Self { round: self.round + 1, ..self.clone() }
    }

    pub(super) fn try_fault(&self, fault: &Fault) -> Option<Trial<'a>> {
        // The edit with no effect is mostly needed next, so it is asked for at once.
        let (planted, control) = (self.run(slice::from_ref(&fault.splice)), self.run(self.controls));
        let mut failed = match planted? {
            Trial::Noticed(failed) => failed,
            other => return Some(other),
        };
        match control? {
            Trial::Unnoticed => {}
            Trial::Noticed(anyway) if anyway.iter().all(|(id, _)| !id.is_empty()) => {
                let anyway = BTreeSet::from_iter(anyway.into_iter().map(|(id, _)| id));
                failed.retain(|(id, _)| !anyway.contains(id));
            }
            _ => failed.clear(),
        }
        Some(if failed.is_empty() { Trial::Tainted } else { Trial::Noticed(failed) })
    }

    /// Whether a failure with this fault may have kept other tests from running.
    pub(super) fn stopped_early(&self, fault: &Fault) -> bool {
        self.evidence(slice::from_ref(&fault.splice)).is_some_and(|run| run.shows(Sign::StoppedEarly))
    }

    /// Whether a test fails on an edit with no effect.
    pub(super) fn is_tainted(&self) -> Option<bool> {
        Some(!matches!(self.run(self.controls)?, Trial::Unnoticed))
    }

    /// Whether its tests pass even when the files of `faults` are no code at all, and that may be through no fault of
    /// theirs: `setup` has made a copy, or the build leaves those files out.
    pub(super) fn is_blind<'f>(&self, faults: impl IntoIterator<Item = &'f Fault>) -> Option<bool> {
        let paths = BTreeSet::from_iter(faults.into_iter().map(|fault| &fault.splice.path));
        let may_have_a_copy =
            self.job.layer.iter().flat_map(|layer| &layer.sources).any(|it| it.inputs.is_none());
        let is_built = paths.iter().all(|path| Language::of(path).is_some_and(Language::is_compiled));
        let broken = self.controls.iter().filter(|control| paths.contains(&control.path));
        let broken = Vec::from_iter(broken.map(|it| Splice { text: "\n)(\n".into(), ..it.clone() }));
        Some(
            !broken.is_empty()
                && (may_have_a_copy || is_built)
                && matches!(self.run(&broken)?, Trial::Unnoticed),
        )
    }

    fn evidence(&self, edits: &[Splice]) -> Option<&'a Evidence> {
        // Some files take less time than the whole run, and only the edit with no effect tells how much.
        let is_part = self.job != *self.plain.job() && edits != self.controls;
        let usual = if is_part { self.evidence(self.controls)? } else { self.plain }.duration;
        // In steps, so that two runs of one change mostly have the same inputs.
        let steps = (usual * SLOWDOWN).as_secs().div_ceil(LEAST_TIMEOUT.as_secs());
        let timeout = LEAST_TIMEOUT * u32::try_from(steps.next_power_of_two()).unwrap_or(1 << 16);
        let plain_run = self.job.as_plain_run().filter(|_| edits.iter().all(Splice::is_compiled));
        self.facts.ask(Job { plain_run, ..self.job.planting(edits, timeout, self.round) })
    }

    fn run(&self, edits: &[Splice]) -> Option<Trial<'a>> {
        let run = self.evidence(edits)?;
        Some(match &run.ending {
            Ending::NotRun(_) => return None,
            Ending::Stopped(_) => Trial::Noticed(vec![("", Noticed::Limit)]),
            Ending::Unready(_) => Trial::Void,
            Ending::Exited(code) => self.read(run, *code),
        })
    }

    fn read(&self, run: &'a Evidence, code: i32) -> Trial<'a> {
        let by = |failure| if failure == Failure::Assertion { Noticed::Assertion } else { Noticed::Crash };
        let failed = run.deciding(Outcome::Failed).into_iter().filter(|(id, test)| {
            let before = self.plain.test(id);
            !test.is_stand_in
                && before.is_some_and(|it| it.outcome == Outcome::Passed && !it.flaky && !it.is_known_flaky)
        });
        let failed = Vec::from_iter(failed.map(|(id, test)| (id, by(Failure::of(&test.message)))));
        let cannot_load = run.deciding(Outcome::Failed).iter().any(|(_, test)| test.is_stand_in);
        match &run.tests {
            _ if !failed.is_empty() => Trial::Noticed(failed),
            _ if run.shows(Sign::FailedToCompile) || cannot_load => Trial::Void,
            Some(Err(_)) if run.shows(Sign::Crashed) => Trial::Noticed(vec![("", Noticed::Crash)]),
            Some(Err(_)) => Trial::Void,
            Some(Ok(_)) => Trial::Unnoticed,
            None if code == 0 => Trial::Unnoticed,
            None => {
                Failure::in_log(&run.log.plain).map_or(Trial::Void, |it| Trial::Noticed(vec![("", by(it))]))
            }
        }
    }
}
