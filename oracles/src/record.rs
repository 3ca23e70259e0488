//! The plain account of a verdict, for people, JSON and storage. A record cannot be published.

mod expectation;
mod lifting;
mod proof;

use mergegate_core::{Cause, CauseKind, CommitId, Lifter, RepoPath, RuleId, Status};
use mergegate_policy::{Decisions, HeldItem, Score, Tier};
use mergegate_reports::Test;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::expectation::{Excerpt, Expectation, Pairing};
pub use self::lifting::Next;
pub use self::proof::{Mark, Noticed, PlantedFault, Proof, ProofHunk, ProofState};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    pub schema: u32,
    pub verdict: Status,
    pub head: CommitId,
    /// `None`, as is `policy`, where it could not be established.
    pub base: Option<CommitId>,
    pub policy: Option<String>,
    #[serde(deserialize_with = "with_causes")]
    pub results: Vec<ResultRecord>,
    pub tasks: Vec<TaskRecord>,
    /// What a person is, or was, asked to accept.
    #[serde(default)]
    pub held: Vec<HeldRecord>,
    pub notes: Vec<String>,
    /// Empty unless a rule or a person has asked for proof, or the server has added it.
    #[serde(default)]
    pub proofs: Vec<Proof>,
    /// Whether `--only` or `--fail-fast` has left something out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Record {
    /// The results that gave the verdict its word, less those that only waited for one. A pass has none.
    pub fn deciding(&self) -> impl Iterator<Item = &ResultRecord> {
        let worst =
            || self.results.iter().filter(|result| result.status == self.verdict && result.status.blocks());
        let has_a_cause = worst().any(|result| !result.has_waited());
        worst().filter(move |result| !has_a_cause || !result.has_waited())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResultRecord {
    pub id: String,
    pub status: Status,
    pub rule: RuleId,
    /// `None` in a record of version 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<CauseKind>,
    /// The cause as a sentence, with any remarks. It is for people alone.
    pub reason: String,
    /// Given where it blocks, except in a record of version 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted_by: Option<Lifter>,
    pub duration_ms: u64,
    pub reused: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedTest>,
    /// The planted fault that a hold rests on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<PlantedFault>,
    /// The ids of the tests that are known to be flaky, or that the runner had to retry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky_tests: Vec<String>,
    /// Those that fail, and that `base_failures` excuses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<String>,
    /// Those that fail on the base and pass here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mended: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Tier>,
    /// What explains a result that blocks: a part of the log, or a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The name of the log's file in the run's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// The name of the archive in the run's folder that has its `artifacts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<String>,
}

impl ResultRecord {
    pub(crate) fn new(id: &str, rule: RuleId, status: Status, cause: &Cause) -> Self {
        Self {
            id: id.to_owned(),
            status,
            rule,
            cause: Some(cause.into()),
            reason: cause.to_string(),
            lifted_by: None,
            duration_ms: 0,
            reused: false,
            flaky: false,
            failures: Vec::new(),
            witness: None,
            flaky_tests: Vec::new(),
            excused: Vec::new(),
            mended: Vec::new(),
            layer: None,
            output: None,
            log: None,
            artifacts: None,
        }
    }

    /// Gives it another outcome. Its time, log and marks stay.
    pub(crate) fn overrule(&mut self, status: Status, cause: &Cause) {
        (self.status, self.cause, self.reason) = (status, Some(cause.into()), cause.to_string());
    }

    /// Whether it never ran, since a job that it needs did not pass.
    pub(crate) fn has_waited(&self) -> bool {
        self.cause == Some(CauseKind::Waited)
    }

    /// `812 ms`, `4.2 s`, `3 min 5 s` or `reused`; empty if nothing ran.
    pub fn time_taken(&self) -> String {
        match self.duration_ms {
            _ if self.reused => "reused".into(),
            0 => String::new(),
            ms @ ..1000 => format!("{ms} ms"),
            ms @ ..60_000 => format!("{}.{} s", ms / 1000, ms % 1000 / 100),
            ms => format!("{} min {} s", ms / 60_000, ms % 60_000 / 1000),
        }
    }

    pub(crate) fn with_details(self, details: &[String]) -> Self {
        Self { output: (!details.is_empty()).then(|| details.join("\n")), ..self }
    }
}

/// Migrates the results of version 0.1.0, which stored sentences alone, as far as anything depends on a cause.
fn with_causes<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<ResultRecord>, D::Error> {
    let mut results = Vec::<ResultRecord>::deserialize(stored)?;
    for result in results.iter_mut().filter(|result| result.cause.is_none()) {
        let waived = result.reason.starts_with("waived by ").then_some(CauseKind::Waived);
        result.cause = waived.or(result.reason.contains("not run: it needs").then_some(CauseKind::Waited));
    }
    Ok(results)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskRecord {
    pub id: String,
    pub outcome: TaskOutcome,
    /// Against a sealed answer key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum TaskOutcome {
    VerifiedOutcome,
    FalseSuccess,
    PolicyBreach,
    SelfAsserted,
    Unverified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedTest {
    pub id: String,
    pub message: String,
    /// A tracked file, where the message names one.
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    /// For a test of the base that the change rewrites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expectation: Option<Expectation>,
    /// `None` where the base was not asked, or could not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fails_on_base: Option<bool>,
}

impl FailedTest {
    pub(crate) fn new(id: &str, test: &Test) -> Self {
        let (path, line) = test.place.clone().unzip();
        Self {
            id: id.to_owned(),
            message: test.message.trim().to_owned(),
            path,
            line,
            expectation: None,
            fails_on_base: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldRecord {
    /// Names the item and its diffs. An approval binds to it.
    pub key: String,
    pub rule: RuleId,
    pub what: String,
    /// `None` in a record of version 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted_by: Option<Lifter>,
    pub accepted: bool,
    pub approved_by: Vec<String>,
}

impl HeldRecord {
    pub(crate) fn new(item: &HeldItem, rule: &RuleId, decisions: &Decisions) -> Self {
        Self {
            key: item.key.clone(),
            rule: rule.clone(),
            what: item.cause.to_string(),
            lifted_by: CauseKind::from(&item.cause).lifted_by(),
            accepted: decisions.accepts(item),
            approved_by: decisions.approvers_of(item).into_iter().map(str::to_owned).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn results_that_were_stored_without_a_cause_keep_their_meaning() {
        let result = |id: &str, status: &str, reason: &str| json!({"id": id, "status": status, "rule": id, "reason": reason, "duration_ms": 0, "reused": false});
        let results = [
            result("build", "fail", "exit code 1"),
            result("unit", "fail", "not run: it needs `build`, which did not pass"),
            result("lint", "pass", "waived by alice (“known”): exit code 1"),
        ];
        let stored = json!({"schema": 1, "verdict": "fail", "head": CommitId::NONE, "results": results, "tasks": [], "notes": []});
        let record: Record = serde_json::from_value(stored).unwrap();
        assert_eq!(record.deciding().map(|result| &result.id).collect::<Vec<_>>(), ["build"]);
        assert_eq!(record.results[2].cause, Some(CauseKind::Waived));
    }
}
