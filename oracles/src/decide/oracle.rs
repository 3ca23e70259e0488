//! An oracle's own result on the head.

use mergegate_policy::words::some_of;
use mergegate_policy::{JobId, Layer};

use super::Facts;
use crate::evidence::Evidence;
use crate::record::{ResultRecord, Status};

pub(super) fn judge(facts: &Facts<'_>, id: &str, layer: Layer, applies: bool) -> ResultRecord {
    let (rule, job) = (format!("oracle.{id}"), JobId::Oracle(id.to_owned()));
    let mut result = match applies {
        true => facts.result(id, &rule, &job),
        false => ResultRecord::new(id, &rule, Status::NotApplicable, "no changed path calls for it"),
    };
    result.layer = Some(layer);
    let Some(evidence) = facts.evidence(&job) else { return result };
    add_remarks(&mut result, evidence);
    if let Some(waiver) = facts.plan.decisions.waiver_of(id).filter(|_| result.status == Status::Fail) {
        result.status = Status::Pass;
        result.reason = format!("waived by {} (“{}”): {}", waiver.who, waiver.why, result.reason);
    }
    result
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
    ];
    result.flaky |= !retried.is_empty();
    remarks.into_iter().flatten().for_each(|remark| result.reason.push_str(&format!("; {remark}")));
}
