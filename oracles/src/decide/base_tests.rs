//! Whether the base's tests still hold on the head's code.

use std::borrow::Cow;
use std::collections::HashSet;

use mergegate_core::words::{owned, some_of};
use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{BaseTests, HeldItem, JobId, Step};
use mergegate_reports::{Outcome, Sign, Tests};
use mergegate_sandbox::Ending;

use super::draft::Draft;
use super::facts::{Facts, with_run};
use super::ids::{self, last_segment, unreplaced, without_parameters, without_values};
use super::second_run::SecondRun;
use super::standing::Standing;
use super::touched::touched_run;
use crate::evidence::Evidence;
use crate::record::ResultRecord;

/// `None` unless the oracle itself passed, since nothing else was run then.
pub(super) fn judge(facts: &Facts<'_>, step: &BaseTests) -> Option<Draft> {
    let head = &Standing::of(facts, &step.oracle).filter(|head| head.run.passed())?;
    let comparison = Comparison { facts, step, head };
    let (Ok(draft) | Err(draft)) = comparison.compare();
    Some(comparison.with_further_holds(*draft))
}

/// The oracle's run with the base's tests, or else with those of them that the change edits.
pub(super) fn run_of<'a>(facts: &Facts<'a>, oracle: &str) -> Option<&'a Evidence> {
    let touched = facts.plan.steps.iter().find_map(|step| match step {
        Step::BaseTests(step) if step.oracle == oracle => step.touched.as_ref(),
        _ => None,
    });
    facts.evidence(&JobId::BaseTests(oracle.to_owned())).or_else(|| facts.evidence(touched?))
}

struct Comparison<'a> {
    facts: &'a Facts<'a>,
    step: &'a BaseTests,
    head: &'a Standing<'a>,
}

/// `Err` ends the comparison early, with its result.
type Early<T> = Result<T, Box<Draft>>;

impl<'a> Comparison<'a> {
    fn compare(&self) -> Early<Box<Draft>> {
        // An error comes before any hold, which an approval could lift.
        let linked = self.job(JobId::BaseLinkedTests);
        for job in [&self.job(JobId::Baseline), &linked] {
            if let (Some(_), (Status::Error, why)) = (self.facts.plan.job(job), self.facts.status(job)) {
                return Err(self.draft(Status::Error, &why, self.facts.evidence(job)));
            }
        }
        let (second, have_moved) = self.second_run()?;
        if self.facts.plan.job(&linked).is_some() {
            self.passing_run(&linked)?;
        }
        let Some(base) = self.baseline()? else {
            return Ok(self.pass(None, have_moved, &[], second.as_ref()));
        };
        let (head, expected) = (&*self.head.run, self.expected(base));
        let guard = second.as_ref().map_or(head, |second| &second.run);

        let mut missing = self.absent(expected.clone(), base, guard);
        if let Some(second) = &second {
            missing.retain(|id| !second.excused.contains(*id));
        }
        if second.as_ref().is_some_and(|second| second.has_permitted_files) {
            let is_permitted = |id: &&str| {
                let file = base.by_id[*id].file.as_ref();
                file.is_some_and(|file| self.step.permits.iter().any(|permit| permit.files.contains(file)))
            };
            let (permitted, others) = missing.into_iter().partition(is_permitted);
            missing = [unreplaced(permitted, base, guard, without_parameters), others].concat();
        }
        let before_moves = missing.len();
        if self.step.may_have_moved {
            missing = unreplaced(missing, base, head, last_segment);
        }
        if !missing.is_empty() {
            return Err(self.report_missing(&missing, base, guard));
        }
        let have_moved = have_moved || before_moves > 0;

        let dropped = expected.iter().copied().filter(|id| !head.has(id, Outcome::Passed)).collect();
        let removed = self.absent(unreplaced(dropped, base, head, without_parameters), base, head);
        if self.step.holds_removed && !removed.is_empty() {
            return Err(self.hold(Cause::TestsRemoved(owned(&removed)), &removed, None));
        }
        Ok(self.pass(Some(expected.len()), have_moved, &removed, second.as_ref()))
    }

    /// Those of `ids` that do not pass in `run`. Ids that differ between two runs of the base match by their stem.
    fn absent<'i>(&self, mut ids: Vec<&'i str>, base: &Tests, run: &Evidence) -> Vec<&'i str> {
        ids.retain(|id| !run.has(id, Outcome::Passed));
        let has_stand_ins = unreplaced(ids.clone(), base, run, without_values).len() < ids.len();
        let baseline = self.facts.evidence(&self.job(JobId::Baseline)).filter(|_| has_stand_ins);
        let Some(again) = baseline.and_then(|baseline| self.facts.ask(baseline.job().again(1))) else {
            return ids;
        };
        let stable: HashSet<&str> =
            unreplaced(ids.clone(), base, again, without_values).into_iter().collect();
        let (stable, unstable) = ids.into_iter().partition(|id| stable.contains(id));
        [stable, unreplaced(unstable, base, run, without_values)].concat()
    }

    /// Adds what no run can clear: tests that cannot be swapped, and plugins that every run of the head loads.
    fn with_further_holds(&self, mut draft: Draft) -> Draft {
        let base =
            self.facts.evidence(&self.job(JobId::Baseline)).filter(|base| base.readable_tests().is_some());
        let plugins =
            base.map(|base| Vec::from_iter(&self.head.run.plugins - &base.plugins)).unwrap_or_default();
        let (files, diffs) = (&self.step.inseparable, &self.step.test_diffs);
        let items = [
            (!plugins.is_empty())
                .then(|| HeldItem::new(Cause::PluginInstalled(plugins.clone()), &("plugins", &plugins))),
            (!files.is_empty()).then(|| {
                HeldItem::new(Cause::InseparableTests(files.clone()), &("inseparable", files, diffs))
            }),
        ];
        for item in items.into_iter().flatten() {
            match draft.result.status {
                Status::Error | Status::Fail => break,
                Status::Hold => draft.result.reason.push_str(&format!("; and {}", item.cause)),
                _ => draft.result.overrule(Status::Hold, &item.cause),
            }
            draft.breaches = true;
            draft.items.push(item);
        }
        draft
    }

    fn expected<'t>(&self, base: &'t Tests) -> Vec<&'t str> {
        ids::expected(base).into_iter().filter(|id| !self.head.excused.contains(*id)).collect()
    }

    fn job(&self, kind: fn(String) -> JobId) -> JobId {
        kind(self.step.oracle.clone())
    }

    /// The passing run with the base's tests, if one was planned, and whether it lacked their Rust modules.
    fn second_run(&self) -> Early<(Option<SecondRun<'a>>, bool)> {
        let (whole, files_only) = (self.job(JobId::BaseTests), self.job(JobId::BaseTestFiles));
        if self.facts.plan.job(&whole).is_none() {
            return Ok((None, false));
        } else if let Some(run) = self.step.touched.as_ref().and_then(|job| touched_run(self.facts, job)?) {
            return Ok((Some(SecondRun::settled(Cow::Owned(run))), false));
        }
        let fell_back = self
            .facts
            .plan
            .job(&files_only)
            .is_some_and(|planned| planned.needs.iter().all(|need| self.facts.is_met(need)));
        Ok((Some(self.passing_run(if fell_back { &files_only } else { &whole })?), fell_back))
    }

    fn passing_run(&self, job: &JobId) -> Early<SecondRun<'a>> {
        let lost = || self.draft(Status::Error, &self.facts.status(job).1, None);
        let second =
            SecondRun::of(self.facts, self.step, self.head, self.facts.evidence(job).ok_or_else(lost)?);
        let (evidence, (status, why)) = (&*second.run, second.run.status());
        if status == Status::Error {
            return Err(self.draft(status, &why, Some(evidence)));
        }
        // A base with no test yet has nothing to hold.
        let had_no_tests = evidence.deciding(Outcome::Failed).is_empty()
            && matches!(evidence.ending, Ending::Exited(_))
            && self.baseline_tests().is_some_and(|tests| tests.by_id.is_empty());
        // Tests that have all moved are looked for by their ids.
        let all_moved = self.step.may_have_moved
            && evidence.ending == Ending::Exited(0)
            && evidence.readable_tests().is_some_and(|tests| tests.by_id.is_empty());
        if second.passed() || had_no_tests || all_moved {
            return Ok(second);
        }
        let mut ids: Vec<&str> = evidence.deciding(Outcome::Failed).into_iter().map(|(id, _)| id).collect();
        // Whoever accepts the failures must also see what went missing beside them.
        // Where that run names no failure, as when it does not compile, the head's own run tells.
        let witness = if ids.is_empty() { &self.head.run } else { evidence };
        let missing = self.baseline_tests().map(|base| {
            let mut others = self.expected(base);
            others.retain(|id| ids.binary_search(id).is_err());
            self.absent(others, base, witness)
        });
        let missing = missing.unwrap_or_default();
        ids.extend(&missing);
        let cause = match second.flaky.is_empty() || !missing.is_empty() {
            true => Cause::ExpectationChanged { why: why.into(), missing: owned(&missing) },
            false => Cause::MadeFlaky(second.flaky.clone()),
        };
        let mut draft = self.hold(cause, &ids, Some(evidence));
        add_remarks(&mut draft.result, &second.remarks);
        Err(draft)
    }

    fn baseline_tests(&self) -> Option<&'a Tests> {
        self.facts
            .evidence(&self.job(JobId::Baseline))
            .filter(|evidence| !evidence.shows(Sign::FailedToCompile))?
            .readable_tests()
    }

    /// `None` for an oracle with no report.
    fn baseline(&self) -> Early<Option<&'a Tests>> {
        let job = self.job(JobId::Baseline);
        if self.facts.plan.job(&job).is_none() {
            return Ok(None);
        }
        let shown = self.facts.evidence(&job).or_else(|| self.facts.evidence(self.facts.setup_of(&job)?));
        let unknown = || self.hold(Cause::BaseTestsUnknown(self.facts.status(&job).1.into()), &[], shown);
        self.baseline_tests().map(Some).ok_or_else(unknown)
    }

    fn report_missing(&self, missing: &[&str], base: &Tests, guard: &Evidence) -> Box<Draft> {
        let passed_before = |id: &str| base.by_id.get(id).is_some_and(|test| test.outcome == Outcome::Passed);
        let passed = guard.deciding(Outcome::Passed);
        match passed.into_iter().find(|(id, test)| test.is_stand_in && !passed_before(id)) {
            Some((file, _)) => {
                self.draft(Status::Fail, &Cause::ExitedEarly(file.to_owned(), owned(missing)), None)
            }
            None => self.hold(Cause::TestsMissing(owned(missing)), missing, None),
        }
    }

    /// `tests` is `None` for an oracle with no report.
    fn pass(
        &self,
        tests: Option<usize>,
        have_moved: bool,
        removed: &[&str],
        second: Option<&SecondRun<'_>>,
    ) -> Box<Draft> {
        let mut draft = self.draft(Status::Pass, &Cause::BaseTestsHold(tests), None);
        if have_moved {
            draft
                .result
                .reason
                .push_str("; its Rust tests have moved, word for word, and pass where they are now");
        }
        if !removed.is_empty() {
            draft
                .result
                .reason
                .push_str(&format!("; renamed, moved, skipped or removed: {}", some_of(removed)));
        }
        if let Some(SecondRun { flaky, remarks, .. }) = second {
            let by_chance =
                (!flaky.is_empty()).then(|| format!("flaky: {} failed by chance", some_of(flaky)));
            add_remarks(&mut draft.result, remarks.iter().chain(&by_chance));
            draft.result.flaky |= !flaky.is_empty();
            draft.result.flaky_tests = flaky.clone();
        }
        draft.result.output = list(removed);
        draft
    }

    fn hold(&self, cause: Cause, ids: &[&str], shown: Option<&Evidence>) -> Box<Draft> {
        // Edited tests explain a named failure. Anything else could come from any part of the change.
        let diffs = self
            .step
            .test_diffs
            .as_ref()
            .filter(|_| shown.is_some() && !ids.is_empty())
            .unwrap_or(&self.step.all_diffs);
        let mut draft = self.draft(Status::Hold, &cause, shown);
        draft.result.output = draft.result.output.take().or_else(|| list(ids));
        draft.items = vec![HeldItem::new(cause, &("base tests", &self.step.oracle, ids, diffs))];
        draft.breaches = true;
        draft
    }

    fn draft(&self, status: Status, cause: &Cause, shown: Option<&Evidence>) -> Box<Draft> {
        let id = format!("{}.base_tests", self.step.oracle);
        let mut result = ResultRecord::new(&id, RuleId::base_tests(&self.step.oracle), status, cause);
        let runs = [JobId::Baseline, JobId::BaseTests, JobId::BaseTestFiles, JobId::BaseLinkedTests]
            .map(|kind| self.job(kind));
        let touched = self.step.touched.iter().filter(|job| matches!(job, JobId::Rerun(..)));
        let others =
            runs.iter().chain(touched).filter(|job| shown.is_none_or(|shown| shown.job().id != **job));
        result = others.filter_map(|job| self.facts.evidence(job)).chain(shown).fold(result, with_run);
        if shown.is_none() {
            (result.output, result.failures, result.log) = (None, Vec::new(), None);
        }
        // Lines in the base's files mean nothing in the head's.
        result.failures.iter_mut().for_each(|failure| failure.line = failure.line.map(|_| 1));
        Box::new(result.into())
    }
}

fn add_remarks<'r>(result: &mut ResultRecord, remarks: impl IntoIterator<Item = &'r String>) {
    remarks.into_iter().for_each(|remark| result.reason.push_str(&format!("; {remark}")));
}

/// All names, where the reason has room for only some.
fn list(ids: &[&str]) -> Option<String> {
    const MOST: usize = 200;
    (ids.len() > 3).then(|| {
        ids.iter().take(MOST).copied().chain((ids.len() > MOST).then_some("…")).collect::<Vec<_>>().join("\n")
    })
}
