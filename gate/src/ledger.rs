//! What the ledger says: decisions and their outcomes, by fingerprint, with no output and no transcript.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mergegate_core::{CommitId, Digest, RuleId, Status};
use mergegate_oracles::{SavedRun, TaskRecord};
use serde::{Deserialize, Serialize};

use crate::decision::{Decision, DecisionKind, Via};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Counts up from 1, over all repositories.
    pub seq: u64,
    pub at: Timestamp,
    /// `None` for a stop or resume of every repository.
    pub repository: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Verdict(Judged),
    Approval(Decided),
    Waiver(Decided),
    Stop(Decided),
    Resume(Decided),
    Merge(Merged),
    /// A merge without a pass, outside shadow mode.
    Bypass(Merged),
    Outcome(Matured),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judged {
    pub run: String,
    pub check: String,
    pub pull: Option<u64>,
    pub head: CommitId,
    pub base: Option<CommitId>,
    pub policy: Option<String>,
    /// A digest of all that the verdict rests on.
    pub basis: Option<Digest>,
    pub verdict: Status,
    pub results: Vec<RuleResult>,
    pub tasks: Vec<TaskRecord>,
    /// The keys of its held items, accepted or not.
    pub held: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleResult {
    pub rule: RuleId,
    pub status: Status,
    pub flaky: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky_tests: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decided {
    pub who: String,
    pub via: Via,
    pub why: String,
    pub pull: Option<u64>,
    pub head: Option<CommitId>,
    pub oracle: Option<String>,
    /// The keys of the held items that an approval accepts.
    pub items: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merged {
    pub pull: u64,
    pub head: CommitId,
    pub target: String,
    /// The target's tip just after the merge.
    pub commit: Option<CommitId>,
    pub merged_at: Timestamp,
    pub merged_by: Option<String>,
    /// The verdict that stood on its head, and that verdict's run.
    pub verdict: Option<Status>,
    pub run: Option<String>,
    pub shadow: bool,
    /// Whether a person other than its author approved that head.
    pub reviewed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Matured {
    pub pull: u64,
    pub commit: Option<CommitId>,
    pub outcome: Outcome,
    /// The oracles that it broke.
    pub rules: Vec<RuleId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    #[serde(rename = "held")]
    #[strum(serialize = "held")]
    Survived,
    Reverted,
    BrokeBase,
    /// It was not reverted, but the oracles could not be run on the base.
    Untested,
}

impl Event {
    pub fn verdict(run: &SavedRun, basis: Option<Digest>) -> Self {
        let SavedRun { id, record, about, .. } = run;
        let results = record.results.iter().map(|result| RuleResult {
            rule: result.rule.clone(),
            status: result.status,
            flaky: result.flaky,
            flaky_tests: result.flaky_tests.clone(),
        });
        Self::Verdict(Judged {
            run: id.clone(),
            check: about.check.clone(),
            pull: about.pull,
            head: record.head,
            base: record.base,
            policy: record.policy.clone(),
            basis,
            verdict: record.verdict,
            results: results.collect(),
            tasks: record.tasks.clone(),
            held: record.held.iter().map(|item| item.key.clone()).collect(),
        })
    }

    /// `None` for a refused command, and for an approving review where nothing was held.
    pub(crate) fn decision(decision: &Decision) -> Option<Self> {
        let Decision { kind, via, who, why, pull, head, oracle, items, .. } = decision.clone();
        let decided = Decided { who, via, why, pull, head, oracle, items };
        match kind {
            DecisionKind::Approval => (!decided.items.is_empty()).then_some(Self::Approval(decided)),
            DecisionKind::Waiver => Some(Self::Waiver(decided)),
            DecisionKind::Stop => Some(Self::Stop(decided)),
            DecisionKind::Resume => Some(Self::Resume(decided)),
            DecisionKind::Refusal => None,
        }
    }

    pub(crate) fn merge(merged: Merged) -> Self {
        let is_bypass = !merged.shadow && merged.verdict != Some(Status::Pass);
        if is_bypass { Self::Bypass(merged) } else { Self::Merge(merged) }
    }
}
