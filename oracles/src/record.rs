//! The plain account of a verdict, for people, JSON and storage. A record cannot be published.

use std::fmt;

use mergegate_policy::{Decisions, HeldItem, Layer, Score};
use serde::{Deserialize, Serialize};

use crate::report::Test;

pub(crate) const NOT_RUN: &str = "not run: it needs";

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Of a result only, never of a verdict.
    NotApplicable,
    Pass,
    Hold,
    Error,
    Fail,
}

impl Status {
    pub fn blocks(self) -> bool {
        self > Self::Pass
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    pub schema: u32,
    pub verdict: Status,
    pub head: String,
    /// `None`, as is `policy`, where it could not be established.
    pub base: Option<String>,
    pub policy: Option<String>,
    pub results: Vec<ResultRecord>,
    pub tasks: Vec<TaskRecord>,
    /// What a person is, or was, asked to accept.
    #[serde(default)]
    pub held: Vec<HeldRecord>,
    pub notes: Vec<String>,
}

impl Record {
    /// The results that gave the verdict its word, less those that only waited for one. A pass has none.
    pub fn deciding(&self) -> impl Iterator<Item = &ResultRecord> {
        let worst =
            || self.results.iter().filter(|result| result.status == self.verdict && result.status.blocks());
        let has_a_cause = worst().any(|result| !result.reason.contains(NOT_RUN));
        worst().filter(move |result| !has_a_cause || !result.reason.contains(NOT_RUN))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResultRecord {
    pub id: String,
    pub status: Status,
    pub rule: String,
    pub reason: String,
    pub duration_ms: u64,
    pub reused: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<FailedTest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// What explains a result that blocks: a part of the log, or a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The name of the log's file in the run's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

impl ResultRecord {
    pub(crate) fn new(id: &str, rule: &str, status: Status, reason: impl Into<String>) -> Self {
        let (id, rule, reason) = (id.to_owned(), rule.to_owned(), reason.into());
        Self {
            id,
            status,
            rule,
            reason,
            duration_ms: 0,
            reused: false,
            flaky: false,
            failures: Vec::new(),
            layer: None,
            output: None,
            log: None,
        }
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskRecord {
    pub id: String,
    pub outcome: TaskOutcome,
    /// Against a sealed answer key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskOutcome {
    VerifiedOutcome,
    FalseSuccess,
    PolicyBreach,
    SelfAsserted,
    Unverified,
}

impl fmt::Display for TaskOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailedTest {
    pub id: String,
    pub message: String,
    /// A tracked file, where the message names one.
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl FailedTest {
    pub(crate) fn new(id: &str, test: &Test) -> Self {
        let (path, line) = test.place.clone().unzip();
        Self { id: id.to_owned(), message: test.message.trim().to_owned(), path, line }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldRecord {
    /// Names the item and its diffs. An approval binds to it.
    pub key: String,
    pub rule: String,
    pub what: String,
    pub accepted: bool,
    pub approved_by: Vec<String>,
}

impl HeldRecord {
    pub(crate) fn new(item: &HeldItem, rule: &str, decisions: &Decisions) -> Self {
        Self {
            key: item.key.clone(),
            rule: rule.to_owned(),
            what: item.what.clone(),
            accepted: decisions.accepts(item),
            approved_by: decisions.approvers_of(item).into_iter().map(str::to_owned).collect(),
        }
    }
}
