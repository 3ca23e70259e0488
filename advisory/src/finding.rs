//! What a round of judges comes to. It is plain data, with no way back into a verdict.

use std::collections::BTreeMap;

use mergegate_core::words::{count, some_of};
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Nit,
    Minor,
    Major,
    Critical,
}

impl Severity {
    pub(crate) const NAMED: [(&str, Self); 4] =
        [("nit", Self::Nit), ("minor", Self::Minor), ("major", Self::Major), ("critical", Self::Critical)];
}

/// How a review shows a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In full, on its lines where a thread may be opened.
    Comment,
    /// In full, in the review's body, because its lines are outside the diff.
    Body,
    /// As one line: it is below the bar, or past `max_comments`.
    Summary,
    /// Not at all: an earlier review of the pull request has it.
    Repeated,
}

/// A finding whose place in the head's code has been checked. Its text is a judge's, and untrusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub judges: Vec<String>,
    pub severity: Severity,
    /// A tool's rule or a model's category. It may be empty.
    pub rule: String,
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub title: String,
    pub body: String,
    /// Replaces the lines from `line` to `end_line`. An empty one removes them.
    pub suggestion: Option<String>,
    pub in_diff: bool,
    /// Stays the same when the lines move.
    pub fingerprint: String,
    pub place: Place,
}

impl Finding {
    /// `path:line`.
    pub fn location(&self) -> String {
        format!("{}:{}", self.path, self.line)
    }

    /// Its title and body, as plain text.
    pub fn message(&self) -> String {
        let message = format!("{}\n\n{}", self.title, self.body);
        if message.trim().is_empty() { "No message".to_owned() } else { message.trim().to_owned() }
    }

    /// Who found it, and by which rule.
    pub fn source(&self) -> String {
        let rule = if self.rule.is_empty() { String::new() } else { format!(": {}", self.rule) };
        format!("{}{rule}", self.judges.join(", "))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JudgeReport {
    pub id: String,
    /// `None` for a tool.
    pub model: Option<String>,
    /// Whether it gave a valid answer, on at least a part of the change.
    pub answered: bool,
    pub findings: usize,
    /// The judge's own, from 0 to 1. It decides nothing.
    pub confidence: Option<f64>,
    pub tokens: u64,
    pub duration_ms: u64,
    /// What the server or the tool said of a failure. It is for the operator, so it is never stored or posted.
    #[serde(skip)]
    pub detail: Option<String>,
}

/// A changed file that a model did not read, or not all of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unread {
    pub path: String,
    pub why: String,
}

/// How many findings were left out, by cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub misquoted: usize,
    pub elsewhere: usize,
    pub excess: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub judges: Vec<JudgeReport>,
    /// What went wrong.
    pub notes: Vec<String>,
    pub unread: Vec<Unread>,
    pub dropped: Dropped,
}

impl Advice {
    pub(crate) fn noting(notes: impl IntoIterator<Item = String>) -> Self {
        Self { notes: notes.into_iter().collect(), ..Self::default() }
    }

    pub fn has_an_answer(&self) -> bool {
        self.judges.iter().any(|judge| judge.answered)
    }

    pub fn placed(&self, place: Place) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.place == place)
    }

    /// What a reader should know besides the findings, as sentences.
    pub fn remarks(&self) -> Vec<String> {
        let mut unread: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for file in &self.unread {
            unread.entry(&file.why).or_default().push(&file.path);
        }
        let unread = unread.iter().map(|(why, paths)| format!("Not read ({why}): {}.", some_of(paths)));
        let left_out = [
            (self.placed(Place::Repeated).count(), "that an earlier review has"),
            (self.dropped.misquoted, "whose code is not at the cited place"),
            (self.dropped.elsewhere, "outside the changed files"),
            (self.dropped.excess, "over the limit for one judge"),
        ];
        let left_out = left_out.into_iter().filter(|(number, _)| *number > 0);
        let left_out = left_out.map(|(number, why)| format!("Left out: {} {why}.", count(number, "finding")));
        self.notes.iter().cloned().chain(unread).chain(left_out).collect()
    }
}
