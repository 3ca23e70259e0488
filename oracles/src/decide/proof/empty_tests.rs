//! Whether the tests that a change brings check anything.

use std::collections::BTreeSet;

use mergegate_core::words::some_of;
use mergegate_core::{Cause, Fault, Language, RepoPath, file_name};
use mergegate_policy::{ChangedHunk, FreshTest, JobId, Probe, Reading};
use mergegate_reports::{Failure, Outcome, Sign};
use mergegate_sandbox::Ending;

use super::tester::{Tester, Trial};
use super::{Finding, first_found, have_all_ended_well, passing};
use crate::decide::facts::Facts;
use crate::evidence::Evidence;
use crate::record::{Noticed, PlantedFault};

/// For a task, and for tests in which no assertion was found: only a helper from elsewhere could still notice.
const FEW_FAULTS: usize = 6;

/// The change's own tests, in the runs of one command.
pub(super) struct Own<'a> {
    tests: &'a [FreshTest],
    baseline: Option<&'a Evidence>,
}

enum Answer<'a> {
    Notice(&'a Fault),
    /// With the first fault that they missed.
    Miss(&'a Fault),
    Untried,
}

impl<'a> Own<'a> {
    pub(super) fn of(facts: &Facts<'a>, probe: &'a Probe) -> Self {
        Self {
            tests: &probe.reading.tests,
            baseline: facts.evidence(&JobId::Baseline(probe.oracle.id.clone())),
        }
    }

    /// Those that `id` may stand for. An empty id stands for any.
    pub(super) fn named(&self, id: &str) -> Vec<&'a FreshTest> {
        let is_old = self.baseline.is_some_and(|base| base.test(id).is_some());
        self.tests
            .iter()
            .filter(|test| id.is_empty() || (test.is_named_in(id) && !(test.is_new && is_old)))
            .collect()
    }

    fn asserts(&self, id: &str) -> bool {
        self.named(id).iter().any(|test| test.asserts)
    }

    /// Whether one of them fails in `run` for a reason that no stub would mend.
    fn fail_in(&self, run: &Evidence) -> bool {
        let is_real = |id: &str, failure| match failure {
            Failure::MissingName => false,
            Failure::Crash => !self.named(id).is_empty(),
            Failure::Assertion => self.asserts(id),
        };
        match run.readable_tests() {
            _ if !matches!(run.ending, Ending::Exited(1..)) => false,
            Some(tests) => tests
                .with(Outcome::Failed)
                .any(|(id, it)| !it.is_stand_in && is_real(id, Failure::of(&it.message))),
            None => {
                !run.shows(Sign::FailedToCompile)
                    && Failure::in_log(&run.log.plain).is_some_and(|it| is_real("", it))
            }
        }
    }

    /// Any test that merely gets there crashes on some fault.
    fn notice(&self, tester: &Tester<'a>, faults: &'a [Fault], budget: usize) -> Option<Answer<'a>> {
        let counts = |(id, by): &(&str, Noticed)| {
            self.asserts(id) || (*by == Noticed::Assertion && !id.is_empty() && !self.named(id).is_empty())
        };
        let (budget, mut missed) = (if self.asserts("") { budget } else { budget.min(FEW_FAULTS) }, None);
        let noticed = first_found(&faults[..faults.len().min(budget)], |fault| {
            Some(match tester.try_fault(fault)? {
                Trial::Noticed(tests) if tests.iter().any(counts) => Some(fault),
                Trial::Noticed(_) if self.asserts("") && tester.stopped_early(fault) => None,
                Trial::Void => None,
                _ => missed.replace(missed.unwrap_or(fault)).and(None),
            })
        })?;
        Some(match (noticed, missed) {
            (Some(fault), _) => Answer::Notice(fault),
            (_, Some(fault)) if !tester.is_blind(faults)? => Answer::Miss(fault),
            _ => Answer::Untried,
        })
    }
}

/// The run of the head's tests on the base's code, where the plan has one.
pub(super) fn on_base<'a>(facts: &Facts<'a>, probe: &Probe) -> Option<Option<&'a Evidence>> {
    let Some(job) = facts.plan.spare(&JobId::TestsOnBase(probe.oracle.id.clone())) else { return Some(None) };
    let files: BTreeSet<&RepoPath> = probe.reading.tests.iter().map(|test| &test.path).collect();
    let select = facts.tolerance(&probe.oracle.id).and_then(|tolerance| tolerance.select.as_ref());
    let run = facts
        .ask(select.and_then(|select| job.selecting(select, &files, 0)).unwrap_or_else(|| job.clone()))?;
    // A base that cannot run only leaves the faults to decide.
    facts.take_doubt();
    Some(Some(run))
}

pub(super) fn judge(facts: &Facts<'_>, must_notice: bool) -> Option<Option<Finding>> {
    let mut probes = passing(facts);
    probes.retain(|(probe, _)| {
        probe.oracle.base_tests && !probe.reading.hunks.is_empty() && !probe.reading.tests.is_empty()
    });
    if probes.is_empty() || !have_all_ended_well(facts) {
        return Some(None);
    }
    let (mut missed, mut is_untried) = (None, false);
    for (probe, whole) in &probes {
        let own = Own::of(facts, probe);
        // Tests that do not run notice nothing, and that takes no fault to show.
        if !own.tests.iter().any(|test| has_run(whole.plain, test)) {
            let is_built = |hunk: &&ChangedHunk| Language::of(&hunk.path).is_some_and(Language::is_compiled);
            let faults = probe.reading.hunks.iter().filter(is_built).flat_map(|hunk| &hunk.faults);
            let is_left_out = |test: &FreshTest| {
                let mut ids = whole.plain.readable_tests().into_iter().flat_map(|tests| tests.by_id.keys());
                test.asserts && test.is_optional && !ids.any(|id| test.is_named_in(id))
            };
            is_untried |= own.tests.iter().any(is_left_out) || (own.asserts("") && whole.is_blind(faults)?);
            continue;
        }
        if !must_notice && on_base(facts, probe)?.is_some_and(|run| own.fail_in(run)) {
            return Some(Some(Finding::pass(Cause::TestsFailOnBase)));
        }
        let selected = whole.only(&own.tests.iter().map(|test| test.path.clone()).collect());
        let mut answer =
            own.notice(selected.as_ref().unwrap_or(whole), &probe.reading.challenges, probe.budget)?;
        // Its files may not load by themselves.
        if selected.is_some_and(|it| !matches!(answer, Answer::Notice(_)) && it.is_tainted() != Some(false)) {
            answer = own.notice(whole, &probe.reading.challenges, probe.budget.min(FEW_FAULTS))?;
        }
        match answer {
            Answer::Notice(fault) => return Some(Some(Finding::pass(Cause::TestsNotice(fault.to_string())))),
            Answer::Miss(fault) => missed = missed.or(Some(PlantedFault::new(fault, None))),
            Answer::Untried => {
                is_untried |= own.tests.iter().any(|test| test.asserts && has_run(whole.plain, test))
            }
        }
    }
    let tests =
        probes.iter().flat_map(|(probe, _)| &probe.reading.tests).filter(|test| test.is_new || must_notice);
    let names = Vec::from_iter(BTreeSet::from_iter(tests.map(label)));
    Some(Some(match must_notice {
        _ if is_untried => Finding::pass(Cause::TestsUntried),
        true => Finding::hold(Cause::ChangedTestsEmpty(names), missed),
        false => Finding::hold(Cause::EmptyTests(names), missed),
    }))
}

/// For a task whose command passes on the `head`, and fails on the `base` where it ran there.
pub(in crate::decide) fn is_task_test_empty(
    facts: &Facts<'_>,
    head: &Evidence,
    base: Option<&Evidence>,
) -> Option<bool> {
    let reading: &Reading = &facts.plan.reading;
    let texts = [head.job().command.as_ref().map(|command| &command.run), base.map(|run| &run.log.plain)];
    let decides = |test: &&FreshTest| {
        let has_it = |text: &&String| text.contains(file_name(&test.path)) || test.is_named_in(text);
        test.is_new
            && (texts.iter().flatten().any(has_it)
                || base.is_some_and(|run| run.shows(Sign::FailedToCompile)))
    };
    let tests = Vec::from_iter(reading.tests.iter().filter(decides).cloned());
    let own = Own { tests: &tests, baseline: None };
    if tests.is_empty()
        || reading.hunks.is_empty()
        || head.is_sealed()
        || base.is_some_and(|run| own.fail_in(run))
    {
        return Some(false);
    }
    Some(match own.notice(&Tester::new(facts, head, reading), &reading.challenges, FEW_FAULTS)? {
        Answer::Notice(_) => false,
        Answer::Miss(_) => true,
        Answer::Untried => !own.asserts(""),
    })
}

/// A note that names the new tests which no oracle's report shows to have run.
pub(in crate::decide) fn unrun_tests(facts: &Facts<'_>) -> Option<String> {
    let runs = facts.plan.probes.iter().map(|probe| facts.evidence(&JobId::Oracle(probe.oracle.id.clone())));
    let runs: Vec<&Evidence> = runs.collect::<Option<_>>().filter(|runs: &Vec<_>| !runs.is_empty())?;
    let unrun = facts
        .plan
        .reading
        .tests
        .iter()
        .filter(|test| test.is_new && !runs.iter().any(|run| has_run(run, test)));
    let names = Vec::from_iter(BTreeSet::from_iter(unrun.map(label)));
    (!names.is_empty())
        .then(|| format!("New tests that are skipped or never collected: {}.", some_of(&names)))
}

/// Without a report, it is taken to have.
fn has_run(run: &Evidence, test: &FreshTest) -> bool {
    let mut tests = run.readable_tests().into_iter().flat_map(|tests| &tests.by_id);
    run.readable_tests().is_none()
        || tests
            .any(|(id, it)| (it.outcome != Outcome::Skipped || it.may_have_subtests) && test.is_named_in(id))
}

fn label(test: &FreshTest) -> String {
    if test.name.is_empty() { test.path.to_string() } else { test.name.clone() }
}
