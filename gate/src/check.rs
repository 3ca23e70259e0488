//! What may be written to the required check.

mod annotations;
mod summary;

use mergegate_core::{CommitId, Status};
use mergegate_oracles::{Request, Verdict};
use serde_json::{Value, json};

pub use self::summary::reproduction;

pub(crate) const SHADOW_CHECK: &str = "mergegate shadow";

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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Queued,
    InProgress,
    Success,
    Failure,
    ActionRequired,
    Cancelled,
}

impl CheckWrite {
    pub(crate) fn queued() -> Self {
        Self::plain(State::Queued, "Queued", "This commit is waiting for its turn.")
    }

    pub(crate) fn in_progress() -> Self {
        Self::plain(State::InProgress, "Running", "The repository's checks are running on this commit.")
    }

    pub(crate) fn cancelled() -> Self {
        Self::plain(
            State::Cancelled,
            "Superseded",
            "No open pull request has this head and this target any more.",
        )
    }

    pub(crate) fn withdrawn() -> Self {
        let summary = "What this verdict rested on has changed. The gate judges this commit again once it can write to its disk.";
        Self::plain(State::Cancelled, "Withdrawn", summary)
    }

    pub(crate) fn retired() -> Self {
        let summary = "The policy is now in shadow mode, so the verdict is on `mergegate shadow`. Do not require this check meanwhile.";
        Self::plain(State::Cancelled, "In shadow mode", summary)
    }

    /// The only way to `neutral`, and it is open to the shadow check alone.
    pub(crate) fn for_check(self, key: &CheckKey) -> Self {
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
        Self {
            state,
            title: summary::title(verdict.record()),
            summary: summary::summary(verdict.record(), request),
            annotations: Vec::new(),
            in_shadow: false,
        }
    }

    /// The same conclusion, for when GitHub refuses its text.
    pub(crate) fn without_details(&self) -> Self {
        Self::plain(
            self.state,
            "Completed",
            "GitHub refused this verdict's text. `mergegate check` shows the details.",
        )
    }

    fn plain(state: State, title: &str, summary: &str) -> Self {
        Self {
            state,
            title: title.into(),
            summary: summary.into(),
            annotations: Vec::new(),
            in_shadow: false,
        }
    }

    /// Writes of their own, so that a verdict lands even if GitHub refuses them.
    pub(crate) fn annotations(verdict: &Verdict) -> Vec<Self> {
        annotations::batches(verdict.record())
            .into_iter()
            .map(|annotations| Self { annotations, ..Self::in_progress() })
            .collect()
    }

    /// GitHub appends annotations, so a write with some must not be sent twice.
    pub fn is_repeatable(&self) -> bool {
        self.annotations.is_empty()
    }

    /// The body of GitHub's request to update a check run.
    pub fn to_json(&self) -> Value {
        let (status, conclusion) = match self.state {
            State::Queued => ("queued", None),
            State::InProgress => ("in_progress", None),
            State::Success => ("completed", Some("success")),
            State::Failure => ("completed", Some("failure")),
            State::ActionRequired => ("completed", Some("action_required")),
            State::Cancelled => ("completed", Some("cancelled")),
        };
        let mut body =
            json!({ "status": status, "output": { "title": self.title, "summary": self.summary } });
        if !self.annotations.is_empty() {
            body["output"]["annotations"] = json!(self.annotations);
        }
        if let Some(conclusion) = conclusion {
            body["conclusion"] = if self.in_shadow { "neutral" } else { conclusion }.into();
        }
        body
    }
}
