//! Whether the base's tests still hold on the head's code.

use std::collections::HashMap;

use mergegate_core::words::{owned, some_of};
use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{BaseTests, HeldItem, JobId};
use mergegate_reports::{Outcome, Sign, Tests};
use mergegate_sandbox::Ending;

use super::draft::Draft;
use super::facts::{Facts, is_met};
use crate::evidence::Evidence;
use crate::record::ResultRecord;

/// `None` unless the oracle itself passed, since nothing else was run then.
pub(super) fn judge(facts: &Facts<'_>, step: &BaseTests) -> Option<Draft> {
    let head_job = JobId::Oracle(step.oracle.clone());
    let head = facts.evidence(&head_job).filter(|evidence| evidence.passed())?;
    let comparison = Comparison { facts, step, head };
    let (Ok(draft) | Err(draft)) = comparison.compare();
    Some(comparison.with_further_holds(*draft))
}

struct Comparison<'a> {
    facts: &'a Facts<'a>,
    step: &'a BaseTests,
    head: &'a Evidence,
}

/// `Err` ends the comparison early, with its result.
type Early<T> = Result<T, Box<Draft>>;

impl<'a> Comparison<'a> {
    fn compare(&self) -> Early<Box<Draft>> {
        // An error comes before any hold, which an approval could lift.
        let linked = self.job(JobId::BaseLinkedTests);
        for job in [&self.job(JobId::Baseline), &linked] {
            if let (Some(_), (Status::Error, why)) = (self.facts.plan.job(job), self.facts.status(job)) {
                return Err(self.draft(Status::Error, &why, Some(job)));
            }
        }
        let (second, have_moved) = self.second_run()?;
        if self.facts.plan.job(&linked).is_some() {
            self.passing_run(&linked)?;
        }
        let Some(base) = self.baseline()? else {
            return Ok(self.pass(None, have_moved, &[]));
        };
        let guard = second.unwrap_or(self.head);
        let expected = self.expected(base);

        let mut missing: Vec<&str> = expected.iter().copied().filter(|id| !passes_in(guard, id)).collect();
        let before_moves = missing.len();
        if self.step.may_have_moved {
            missing = self.without_replacements(missing, base, last_segment);
        }
        if !missing.is_empty() {
            return Err(self.report_missing(&missing, base, guard));
        }
        let have_moved = have_moved || before_moves > 0;

        let dropped: Vec<&str> = expected.iter().copied().filter(|id| !passes_in(self.head, id)).collect();
        let removed = self.without_replacements(dropped, base, without_parameters);
        if self.step.holds_removed && !removed.is_empty() {
            return Err(self.hold(Cause::TestsRemoved(owned(&removed)), &removed, None));
        }
        Ok(self.pass(Some(expected.len()), have_moved, &removed))
    }

    /// Adds what no run can clear: tests that cannot be swapped, and plugins that every run of the head loads.
    fn with_further_holds(&self, mut draft: Draft) -> Draft {
        let base =
            self.facts.evidence(&self.job(JobId::Baseline)).filter(|base| base.readable_tests().is_some());
        let plugins = base.map(|base| Vec::from_iter(&self.head.plugins - &base.plugins)).unwrap_or_default();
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

    /// The tests that ran on the base. One that failed there may not vanish either.
    fn expected<'t>(&self, base: &'t Tests) -> Vec<&'t str> {
        let ran = base.by_id.iter().filter(|(_, test)| test.outcome != Outcome::Skipped && !test.is_stand_in);
        ran.filter(|(_, test)| !test.is_quarantined).map(|(id, _)| id.as_str()).collect()
    }

    fn job(&self, kind: fn(String) -> JobId) -> JobId {
        kind(self.step.oracle.clone())
    }

    /// The passing run with the base's tests, if one was planned, and whether it lacked their Rust modules.
    fn second_run(&self) -> Early<(Option<&'a Evidence>, bool)> {
        let (whole, files_only) = (self.job(JobId::BaseTests), self.job(JobId::BaseTestFiles));
        if self.facts.plan.job(&whole).is_none() {
            return Ok((None, false));
        }
        let fell_back = self.facts.plan.job(&files_only).is_some_and(|planned| {
            planned.needs.iter().all(|need| is_met(need, self.facts.evidence(&need.job)))
        });
        Ok((Some(self.passing_run(if fell_back { &files_only } else { &whole })?), fell_back))
    }

    fn passing_run(&self, job: &JobId) -> Early<&'a Evidence> {
        let (status, why) = self.facts.status(job);
        let evidence = self
            .facts
            .evidence(job)
            .filter(|_| status != Status::Error)
            .ok_or_else(|| self.draft(Status::Error, &why, Some(job)))?;
        // A base with no test yet has nothing to hold.
        let had_no_tests = evidence.deciding(Outcome::Failed).is_empty()
            && matches!(evidence.ending, Ending::Exited(_))
            && self.baseline_tests().is_some_and(|tests| tests.by_id.is_empty());
        // Tests that have all moved are looked for by their ids.
        let all_moved = self.step.may_have_moved
            && evidence.ending == Ending::Exited(0)
            && evidence.readable_tests().is_some_and(|tests| tests.by_id.is_empty());
        if status == Status::Pass || had_no_tests || all_moved {
            return Ok(evidence);
        }
        let mut ids: Vec<&str> = evidence.deciding(Outcome::Failed).into_iter().map(|(id, _)| id).collect();
        // Whoever accepts the failures must also see what went missing beside them.
        // Where that run names no failure, as when it does not compile, the head's own run tells.
        let witness = if ids.is_empty() { self.head } else { evidence };
        let mut missing = self.baseline_tests().map(|base| self.expected(base)).unwrap_or_default();
        missing.retain(|id| !passes_in(witness, id) && ids.binary_search(id).is_err());
        ids.extend(&missing);
        Err(self.hold(
            Cause::ExpectationChanged { why: why.into(), missing: owned(&missing) },
            &ids,
            Some(job),
        ))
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
        let shown = self.facts.setup_of(&job).filter(|_| self.facts.evidence(&job).is_none()).unwrap_or(&job);
        let unknown =
            || self.hold(Cause::BaseTestsUnknown(self.facts.status(&job).1.into()), &[], Some(shown));
        self.baseline_tests().map(Some).ok_or_else(unknown)
    }

    /// Leaves out each id for which the head has a new passing test with the same `stem`, one for one.
    fn without_replacements<'i>(
        &self,
        mut ids: Vec<&'i str>,
        base: &Tests,
        stem: fn(&str) -> &str,
    ) -> Vec<&'i str> {
        let mut new: HashMap<&str, usize> = HashMap::new();
        for (id, _) in
            self.head.deciding(Outcome::Passed).into_iter().filter(|(id, _)| !base.by_id.contains_key(*id))
        {
            *new.entry(stem(id)).or_default() += 1;
        }
        // One that is still there, but skipped, was not replaced.
        let is_gone =
            |id: &str| self.head.readable_tests().is_some_and(|tests| !tests.by_id.contains_key(id));
        ids.retain(|id| {
            new.get_mut(stem(id)).filter(|left| **left > 0 && is_gone(id)).map(|left| *left -= 1).is_none()
        });
        ids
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
    fn pass(&self, tests: Option<usize>, have_moved: bool, removed: &[&str]) -> Box<Draft> {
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
        draft.result.output = list(removed);
        draft
    }

    fn hold(&self, cause: Cause, ids: &[&str], shown: Option<&JobId>) -> Box<Draft> {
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

    fn draft(&self, status: Status, cause: &Cause, shown: Option<&JobId>) -> Box<Draft> {
        let id = format!("{}.base_tests", self.step.oracle);
        let mut result = ResultRecord::new(&id, RuleId::base_tests(&self.step.oracle), status, cause);
        let runs = [JobId::Baseline, JobId::BaseTests, JobId::BaseTestFiles, JobId::BaseLinkedTests]
            .map(|kind| self.job(kind));
        for job in runs.iter().filter(|job| Some(*job) != shown).chain(shown) {
            result = self.facts.with_evidence(result, job);
        }
        if shown.is_none() {
            (result.output, result.failures, result.log) = (None, Vec::new(), None);
        }
        // Lines in the base's files mean nothing in the head's.
        result.failures.iter_mut().for_each(|failure| failure.line = failure.line.map(|_| 1));
        Box::new(result.into())
    }
}

fn passes_in(run: &Evidence, id: &str) -> bool {
    run.readable_tests()
        .and_then(|tests| tests.by_id.get(id))
        .is_some_and(|test| test.outcome == Outcome::Passed)
}

/// All names, where the reason has room for only some.
fn list(ids: &[&str]) -> Option<String> {
    const MOST: usize = 200;
    (ids.len() > 3).then(|| {
        ids.iter().take(MOST).copied().chain((ids.len() > MOST).then_some("…")).collect::<Vec<_>>().join("\n")
    })
}

fn last_segment(id: &str) -> &str {
    let name = id.rsplit(" - ").next().unwrap_or(id);
    name.rsplit("::").next().unwrap_or(name)
}

fn without_parameters(id: &str) -> &str {
    id.split('[').next().unwrap_or(id)
}
