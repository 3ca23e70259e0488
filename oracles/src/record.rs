//! The plain account of a verdict, for people, JSON and storage. A record cannot be published.

use std::fmt;

use mergegate_policy::Layer;
use serde::{Deserialize, Serialize};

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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResultRecord {
    pub id: String,
    pub status: Status,
    pub rule: String,
    pub reason: String,
    pub duration_ms: u64,
    pub reused: bool,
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
        Self { id, status, rule, reason, duration_ms: 0, reused: false, layer: None, output: None, log: None }
    }

    /// `812 ms`, `4.2 s` or `3 min 5 s`; empty if nothing ran.
    pub fn time_taken(&self) -> String {
        match self.duration_ms {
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskRecord {
    pub id: String,
    pub outcome: TaskOutcome,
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
