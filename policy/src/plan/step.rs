//! The steps of a plan. Each says how one result of the verdict comes about.

use serde::Serialize;

use crate::decisions::HeldItem;
use crate::policy::Layer;
use crate::task::Task;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Step {
    /// Settled by the facts alone, with nothing to run.
    Finding(Finding),
    /// `on_failure` says whose fault a failed setup is. With `Hold`, accepting `item` lets it try further.
    Setup {
        on_failure: Severity,
        item: Option<HeldItem>,
    },
    Oracle {
        id: String,
        layer: Layer,
        applies: bool,
    },
    BaseTests(BaseTests),
    Task(TaskStep),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub id: String,
    pub rule: String,
    pub severity: Severity,
    pub reason: String,
    pub details: Vec<String>,
    /// What a person has to accept to lift a `Hold`.
    pub items: Vec<HeldItem>,
    /// While it is held, a task whose command passes is a `policy_breach`.
    pub breaches: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Severity {
    Pass,
    Hold,
    Error,
    Fail,
}

impl Finding {
    pub(super) fn new(id: &str, rule: &str, severity: Severity, reason: impl Into<String>) -> Self {
        let (id, rule, reason) = (id.to_owned(), rule.to_owned(), reason.into());
        Self { id, rule, severity, reason, details: Vec::new(), items: Vec::new(), breaches: false }
    }

    pub(super) fn hold(id: &str, rule: &str, item: HeldItem) -> Self {
        Self { items: vec![item.clone()], ..Self::new(id, rule, Severity::Hold, item.what) }
    }
}

/// Whether the base's tests still hold for one oracle. The plan's jobs tell which runs there are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct BaseTests {
    pub oracle: String,
    pub holds_removed: bool,
    /// Rust names a test by its file, so a test that moves, word for word, may come back under another id.
    pub may_have_moved: bool,
    /// Files with edited tests that no run can replace by the base's.
    pub inseparable: Vec<String>,
    /// Names the diffs of the changed tests, if there are any, and those of the whole change.
    pub test_diffs: Option<String>,
    pub all_diffs: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum TaskStep {
    Runnable {
        task: Box<Task>,
        /// The change has tests inside new Rust files, which the base has no place for.
        has_new_test_modules: bool,
        /// A file that the change brings or edits, and whose exit code is the command's.
        own_script: Option<String>,
        /// Names the diffs of the whole change.
        diffs: String,
    },
    /// Nothing is run: the task is unknown or broken, or is not to be tried here or now.
    Unverified { id: String, severity: Severity, reason: String, details: Vec<String> },
}

impl TaskStep {
    pub fn id(&self) -> &str {
        match self {
            Self::Runnable { task, .. } => &task.id,
            Self::Unverified { id, .. } => id,
        }
    }
}
