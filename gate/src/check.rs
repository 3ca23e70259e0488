//! What may be written to the required check.

mod expectations;
mod summary;

use std::collections::HashSet;

use mergegate_core::markdown::{code, inline, one_line};
use mergegate_core::{CommitId, Status, plain_text};
use mergegate_oracles::{FailedTest, PlantedFault, Proof, Record, Request, ResultRecord, Verdict};
use mergegate_policy::POLICY_FILE;
use serde_json::{Value, json};

pub use self::summary::{reproduction, verdict_label};

pub(crate) const SHADOW_CHECK: &str = "mergegate shadow";
/// GitHub's limit.
pub(crate) const ANNOTATIONS_A_REQUEST: usize = 50;
const MOST_ANNOTATIONS: usize = 200;

/// GitHub attaches a check to a commit, not to a pull request.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CheckKey {
    pub head: CommitId,
    pub name: String,
}

/// The name carries the target, so that a pass against one branch satisfies no other branch's rule.
pub fn check_name(target: &str, default_branch: &str) -> String {
    if target == default_branch { "mergegate".into() } else { format!("mergegate: {target}") }
}

/// One write to the required check. Only this crate can make one, and `success` takes a passing [`Verdict`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckWrite {
    state: State,
    title: String,
    summary: String,
    annotations: Vec<Value>,
    in_shadow: bool,
}

/// There is no `neutral` and no `skipped`: GitHub reads both as a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum State {
    Queued,
    InProgress,
    Success,
    Failure,
    ActionRequired,
    Cancelled,
    /// Only the text is written.
    Unchanged,
}

impl CheckWrite {
    pub(crate) fn queued() -> Self {
        Self::plain(State::Queued, "Queued", "This commit is waiting for its turn.")
    }

    pub(crate) fn in_progress() -> Self {
        Self::plain(State::InProgress, "Running", "The repository's checks are running on this commit.")
    }

    /// The first failure, while other jobs still run.
    pub(crate) fn failing(result: &ResultRecord) -> Self {
        let summary = format!("{}: {}\n\nThe rest still runs.", code(&result.rule), inline(&result.reason));
        Self::plain(
            State::InProgress,
            &format!("Running, and {} has failed", one_line(&result.rule, 100)),
            &summary,
        )
    }

    pub(crate) fn cancelled() -> Self {
        let summary = "No open pull request has this head and this target any more.";
        Self::plain(State::Cancelled, "Superseded", summary)
    }

    /// `until` ends the sentence that says when.
    pub(crate) fn withdrawn(until: &str) -> Self {
        let summary = format!(
            "What this verdict rested on has changed. The gate judges this commit again once {until}."
        );
        Self::plain(State::Cancelled, "Withdrawn", &summary)
    }

    pub(crate) fn retired() -> Self {
        let summary = "The policy is now in shadow mode, so the verdict is on `mergegate shadow`. Do not require this check meanwhile.";
        Self::plain(State::Cancelled, "In shadow mode", summary)
    }

    /// The only way to `neutral`, and it is open to the shadow check alone.
    pub(crate) fn for_check(mut self, key: &CheckKey, page: Option<&str>) -> Self {
        // "Details" can open GitHub's own tab in place of the page.
        if let Some(url) = page {
            self.summary = format!("[Open this run on the gate](<{url}>)\n\n{}", self.summary);
        }
        if key.name != SHADOW_CHECK {
            return self;
        }
        let summary = format!("Shadow mode: this blocks nothing.\n\n{}", self.summary);
        Self { in_shadow: true, title: format!("Shadow · {}", self.title), summary, ..self }
    }

    /// `request` is what was judged, for the command that reproduces it.
    pub(crate) fn completed(verdict: &Verdict, request: Option<&Request>) -> Self {
        let state = match verdict.status() {
            Status::Pass => State::Success,
            Status::Hold => State::ActionRequired,
            Status::Fail | Status::Error | Status::NotApplicable => State::Failure,
        };
        Self::plain(state, &summary::title(verdict.record()), &summary::summary(verdict.record(), request))
    }

    /// The text of a completed check, now with its proof. It has no status and no conclusion.
    pub(crate) fn proved(record: &Record, request: Option<&Request>) -> Self {
        let annotations = missed_faults(record).filter(|(_, is_held)| !is_held).map(fault_annotation);
        Self {
            annotations: annotations.take(ANNOTATIONS_A_REQUEST).collect(),
            ..Self::plain(State::Unchanged, &summary::title(record), &summary::summary(record, request))
        }
    }

    /// The same conclusion, for when GitHub refuses its text.
    pub(crate) fn without_details(&self) -> Self {
        let summary = "GitHub refused this verdict's text. `mergegate check` shows the details.";
        Self::plain(self.state, "Completed", summary)
    }

    fn plain(state: State, title: &str, summary: &str) -> Self {
        let (title, summary) = (title.into(), summary.into());
        Self { state, title, summary, annotations: Vec::new(), in_shadow: false }
    }

    /// Writes of their own, so that a verdict lands even if GitHub refuses them.
    pub(crate) fn annotations(verdict: &Verdict) -> Vec<Self> {
        let blocking = verdict.record().results.iter().filter(|result| result.status.blocks());
        let all = blocking.flat_map(|result| result.failures.iter().map(|test| annotation(result, test)));
        let all: Vec<Value> =
            all.chain(missed_faults(verdict.record()).map(fault_annotation)).take(MOST_ANNOTATIONS).collect();
        let write = |batch: &[Value]| Self { annotations: batch.to_vec(), ..Self::in_progress() };
        all.chunks(ANNOTATIONS_A_REQUEST).map(write).collect()
    }

    /// GitHub appends annotations, so a write with some must not be sent twice.
    pub fn is_repeatable(&self) -> bool {
        self.annotations.is_empty()
    }

    /// The body of GitHub's request to update a check run.
    pub fn to_json(&self) -> Value {
        let word = self.state.to_string();
        let (status, conclusion) = match self.state {
            State::Unchanged => (None, None),
            State::Queued | State::InProgress => (Some(&*word), None),
            _ => (Some("completed"), Some(&*word)),
        };
        let mut body = json!({ "output": { "title": self.title, "summary": self.summary } });
        if let Some(status) = status {
            body["status"] = status.into();
        }
        if !self.annotations.is_empty() {
            body["output"]["annotations"] = json!(self.annotations);
        }
        if let Some(conclusion) = conclusion {
            body["conclusion"] = if self.in_shadow { "neutral" } else { conclusion }.into();
        }
        body
    }
}

/// A test that names no tracked file is put on the policy, since GitHub needs a path.
fn annotation(result: &ResultRecord, test: &FailedTest) -> Value {
    let line = test.line.unwrap_or(1);
    json!({
        "path": test.path.as_deref().unwrap_or(POLICY_FILE),
        "start_line": line,
        "end_line": line,
        "annotation_level": "failure",
        "title": one_line(&test.id, 200),
        "message": format!("Failed under {}.\n\n{}", one_line(&result.rule, 200), plain_text(test.message.as_bytes())),
    })
}

/// Each once, and whether a hold rests on it.
fn missed_faults(record: &Record) -> impl Iterator<Item = (&PlantedFault, bool)> {
    let mut seen = HashSet::new();
    let held = record.results.iter().flat_map(|result| &result.witness).map(|fault| (fault, true));
    let others = record.proofs.iter().flat_map(Proof::unnoticed).map(|fault| (fault, false));
    held.chain(others).filter(move |(fault, _)| seen.insert(&fault.id))
}

fn fault_annotation((fault, is_held): (&PlantedFault, bool)) -> Value {
    json!({
        "path": fault.path,
        "start_line": fault.line,
        "end_line": fault.line,
        "annotation_level": if is_held { "failure" } else { "notice" },
        "title": "The tests miss a fault here",
        "message": plain_text(format!("They still pass when {}.\n\n{}", fault.what, fault.witness())),
    })
}
