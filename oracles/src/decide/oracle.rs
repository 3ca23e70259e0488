//! An oracle's own result on the head.

use std::collections::HashMap;

use mergegate_core::words::{owned, some_of};
use mergegate_core::{Cause, RuleId, Status};
use mergegate_policy::{JobId, Tier};
use mergegate_reports::{Tests, unnumbered};

use super::facts::Facts;
use crate::evidence::Evidence;
use crate::record::ResultRecord;
use crate::verdict::artifacts_name;

pub(super) fn judge(facts: &Facts<'_>, id: &str, layer: Tier, applies: bool) -> ResultRecord {
    let (rule, job) = (RuleId::oracle(id), JobId::Oracle(id.to_owned()));
    let mut result = match applies {
        true => facts.result(id, rule, &job),
        false => ResultRecord::new(id, rule, Status::NotApplicable, &Cause::NotCalledFor),
    };
    result.layer = Some(layer);
    let Some(evidence) = facts.evidence(&job) else { return result };
    match doubt_quarantine(facts, id, evidence) {
        Some((status, cause)) => {
            result.overrule(status, &cause);
            result = facts.with_evidence(ResultRecord { duration_ms: 0, ..result }, &job);
        }
        None => add_remarks(&mut result, evidence),
    }
    result.artifacts = evidence.artifacts.as_ref().map(|_| artifacts_name(&job));
    if let Some(waiver) = facts.plan.decisions.waiver_of(id).filter(|_| result.status == Status::Fail) {
        let (who, why, failure) = (waiver.who.clone(), waiver.why.clone(), result.reason.clone());
        result.overrule(Status::Pass, &Cause::Waived { who, why, failure });
    }
    result
}

/// An entry of `quarantine` excuses only the tests that it matches on the base. A new test can take an old
/// one's id where the runner gives both one name, so that name must not have become more frequent.
fn doubt_quarantine(facts: &Facts<'_>, id: &str, evidence: &Evidence) -> Option<(Status, Cause)> {
    let (baseline, mut failed) = (JobId::Baseline(id.to_owned()), evidence.quarantined_failures());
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

fn by_name(tests: &Tests) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    tests.by_id.keys().for_each(|id| *counts.entry(unnumbered(id)).or_default() += 1);
    counts
}

/// What a reader should know, though it decides nothing.
fn add_remarks(result: &mut ResultRecord, evidence: &Evidence) {
    let retried =
        evidence.readable_tests().into_iter().flat_map(|tests| &tests.by_id).filter(|(_, test)| test.flaky);
    let retried: Vec<&String> = retried.map(|(id, _)| id).collect();
    let quarantined = evidence.quarantined_failures();
    let remarks = [
        (evidence.runs > 1).then(|| format!("it ran {} times", evidence.runs)),
        evidence.flaky.then(|| "flaky: the same inputs have both passed and failed".to_owned()),
        (!retried.is_empty()).then(|| format!("flaky: the runner had to retry {}", some_of(&retried))),
        (!quarantined.is_empty()).then(|| format!("quarantined and failing: {}", some_of(&quarantined))),
        (evidence.passed() && evidence.has_excused_exit()).then(|| "its exit code was excused".to_owned()),
    ];
    result.flaky |= !retried.is_empty();
    remarks.into_iter().flatten().for_each(|remark| result.reason.push_str(&format!("; {remark}")));
}
