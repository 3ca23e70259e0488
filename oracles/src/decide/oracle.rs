//! An oracle's own result on the head.

use std::collections::HashMap;

use mergegate_core::words::{owned, some_of};
use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{JobId, Tier};
use mergegate_reports::{Outcome, Tests, unnumbered};

use super::base::{self, Base};
use super::facts::{Facts, MOST_TESTS_LISTED, with_run};
use super::new_tests;
use super::standing::Standing;
use crate::evidence::Evidence;
use crate::record::ResultRecord;
use crate::verdict::artifacts_name;

pub(super) fn judge(facts: &Facts<'_>, id: &str, layer: Tier, applies: bool) -> ResultRecord {
    let (rule, job) = (RuleId::oracle(id), JobId::Oracle(id.to_owned()));
    let mut result = match Standing::of(facts, id) {
        Some(standing) => judge_run(facts, id, &standing),
        None if applies => facts.result(id, rule, &job),
        None => ResultRecord::new(id, rule, Status::NotApplicable, &Cause::NotCalledFor),
    };
    result.layer = Some(layer);
    let Some(evidence) = facts.evidence(&job) else { return result };
    result.artifacts = evidence.artifacts.as_ref().map(|_| artifacts_name(&job));
    if let Some(waiver) = facts.plan.decisions.waiver_of(id).filter(|_| result.status == Status::Fail) {
        let (who, why, failure) = (waiver.who.clone(), waiver.why.clone(), result.reason.clone());
        result.overrule(Status::Pass, &Cause::Waived { who, why, failure });
    }
    result
}

fn judge_run(facts: &Facts<'_>, id: &str, standing: &Standing<'_>) -> ResultRecord {
    let (run, job) = (&*standing.run, JobId::Oracle(id.to_owned()));
    let record = |status, cause: &Cause, shown: &Evidence| {
        let result = ResultRecord::new(id, RuleId::oracle(id), status, cause);
        let first = facts.evidence(&job).filter(|_| shown.job().id != job);
        first.into_iter().chain([shown]).fold(result, with_run)
    };
    if let Some((status, cause)) =
        doubt_quarantine(facts, id, standing).or_else(|| doubt_inputs(facts, id, run))
    {
        return record(status, &cause, run);
    } else if run.passed()
        && let Err(doubt) = new_tests::repeat(facts, id, run)
    {
        return record(doubt.0, &doubt.1, doubt.2.unwrap_or(run));
    }
    let (status, mut cause) = run.status();
    // The base is not run just to find what a passing change mends.
    let is_compared = !run.failures().is_empty() || facts.evidence(&JobId::Baseline(id.to_owned())).is_some();
    let base = is_compared.then(|| Base::of(facts, id)).flatten().filter(|base| !base.tolerance.is_own_base);
    if let (Some(base), Cause::TestsFailed(ids)) = (&base, &cause)
        && standing.flaky.is_empty()
        && is_all_the_bases(base, run)
    {
        cause = Cause::FailsOnBase(ids.clone());
    } else if base::has_the_same_errors(facts, id, run) {
        cause = Cause::BaseDoesNotCompile;
    }
    let mut result = record(status, &cause, run);
    let mut remarks = base.map(|base| compare(&mut result, &cause, &base, run)).unwrap_or_default();
    remarks.extend(describe(&mut result, standing));
    remarks.iter().for_each(|remark| result.reason.push_str(&format!("; {remark}")));
    result
}

/// Under `"allow"`, a red test that is not excused may have been mended on the target, which the author can merge.
fn is_all_the_bases(base: &Base<'_>, run: &Evidence) -> bool {
    let failed = run.deciding(Outcome::Failed);
    failed.iter().all(|(id, test)| base.fails_like(id, test))
        && (base.tolerance.excuses_on.is_none() || failed.iter().any(|(_, test)| test.is_stand_in))
}

/// Labels each failure, and names what is mended. Returns remarks.
fn compare(result: &mut ResultRecord, cause: &Cause, base: &Base<'_>, run: &Evidence) -> Vec<String> {
    let is_red = |id: &str| base.run.has(id, Outcome::Failed);
    result.failures.iter_mut().for_each(|failure| failure.fails_on_base = Some(is_red(&failure.id)));
    let mended =
        base.run.deciding(Outcome::Failed).into_iter().filter(|(id, _)| run.has(id, Outcome::Passed));
    result.mended = mended.map(|(id, _)| id.to_owned()).take(MOST_TESTS_LISTED).collect();
    let (red, new): (Vec<String>, Vec<String>) = run.failures().into_iter().partition(|id| is_red(id));
    let is_mixed = !red.is_empty() && !matches!(cause, Cause::FailsOnBase(_));
    let unexcused = "`base_failures` excuses a test only if it fails in the same way twice on the base and on the \
                     target's tip, and all the base's tests ran";
    let remarks = [
        listing("new", &new).filter(|_| is_mixed),
        listing("failing on the base too", &red).filter(|_| is_mixed),
        (is_mixed && new.is_empty() && base.tolerance.excuses_on.is_some()).then(|| unexcused.to_owned()),
        listing("mended", &result.mended),
    ];
    remarks.into_iter().flatten().collect()
}

/// An entry of `quarantine` excuses only the tests that it matches on the base. A new test can take an old
/// one's id where the runner gives both one name, so that name must not have become more frequent.
fn doubt_quarantine(facts: &Facts<'_>, id: &str, standing: &Standing<'_>) -> Option<(Status, Cause)> {
    let (baseline, evidence, mut failed) =
        (JobId::Baseline(id.to_owned()), &standing.run, quarantined(standing));
    facts.plan.job(&baseline).filter(|_| evidence.passed() && !failed.is_empty())?;
    let Some(base) = facts.evidence(&baseline).and_then(Evidence::readable_tests) else {
        let (status, why) = facts.status(&baseline);
        let status = if status == Status::Error { status } else { Status::Fail };
        return Some((status, Cause::QuarantineUnknown(owned(&failed), why.into())));
    };
    let (before, now) = (by_name(base), by_name(evidence.readable_tests()?));
    failed.retain(|id| now.get(unnumbered(id)) > before.get(unnumbered(id)));
    (!failed.is_empty()).then(|| (Status::Fail, Cause::NotQuarantined(owned(&failed))))
}

/// A test may skip itself where a file is missing, and `inputs` would then switch it off for good.
fn doubt_inputs(facts: &Facts<'_>, id: &str, run: &Evidence) -> Option<(Status, Cause)> {
    let tests = run.readable_tests().filter(|_| run.job().tree.view.is_some() && run.passed())?;
    let mut skipped = Vec::from_iter(tests.with(Outcome::Skipped));
    let jobs = [JobId::OnTip, JobId::Baseline].map(|kind| kind(id.to_owned()));
    let ask = |job: &JobId| {
        facts
            .ask_for(job)
            .filter(|run| run.ran())
            .ok_or_else(|| (Status::Error, Cause::NoResult(job.to_string())))
    };
    for (job, is_whole) in jobs.iter().zip([true, false]) {
        skipped.first()?;
        let other = match ask(job) {
            Ok(other) => other,
            Err(lost) => return Some(lost),
        };
        // A whole file that is skipped has an id of its own, which a run of its tests lacks.
        let was_skipped = |id: &str| other.has(id, Outcome::Skipped);
        skipped.retain(|(id, _)| was_skipped(id) != is_whole);
    }
    let ids = Vec::from_iter(skipped.into_iter().map(|(id, _)| id.to_owned()));
    (!ids.is_empty()).then_some((Status::Error, Cause::InputsSkipTests(ids)))
}

fn by_name(tests: &Tests) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    tests.by_id.keys().for_each(|id| *counts.entry(unnumbered(id)).or_default() += 1);
    counts
}

fn quarantined<'a>(standing: &'a Standing<'_>) -> Vec<&'a str> {
    standing.run.quarantined_failures().into_iter().filter(|id| !standing.excused.contains(*id)).collect()
}

/// What a reader should know, though it decides nothing.
fn describe(result: &mut ResultRecord, standing: &Standing<'_>) -> impl Iterator<Item = String> + use<> {
    let Standing { run, excused, flaky } = standing;
    let retried =
        run.readable_tests().into_iter().flat_map(|tests| &tests.by_id).filter(|(_, test)| test.flaky);
    let retried: Vec<&String> = retried.map(|(id, _)| id).collect();
    let remarks = [
        (run.runs > 1).then(|| format!("it ran {} times", run.runs)),
        (run.flaky && flaky.is_empty())
            .then(|| "flaky: the same inputs have both passed and failed".to_owned()),
        listing("known to be flaky on the trusted branch, and tried again", &Vec::from_iter(flaky)),
        (!retried.is_empty()).then(|| format!("flaky: the runner had to retry {}", some_of(&retried))),
        listing("quarantined and failing", &quarantined(standing)),
        listing("excused, since the base fails the same way", &Vec::from_iter(excused)),
        (run.passed() && run.has_excused_exit()).then(|| "its exit code was excused".to_owned()),
    ];
    result.flaky_tests = flaky.iter().chain(retried).take(MOST_TESTS_LISTED).cloned().collect();
    result.flaky |= !result.flaky_tests.is_empty();
    result.excused = excused.iter().take(MOST_TESTS_LISTED).cloned().collect();
    remarks.into_iter().flatten()
}

fn listing(label: &str, ids: &[impl AsRef<str>]) -> Option<String> {
    (!ids.is_empty()).then(|| format!("{label}: {}", some_of(ids)))
}
