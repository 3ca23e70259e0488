//! The steps of a plan. Each says how one result of the verdict comes about.

use mergegate_core::{Cause, CommitId, Digest, RepoPath, RuleId, Status};
use serde::Serialize;

use super::{Guard, Permit};
use crate::decisions::HeldItem;
use crate::job_id::JobId;
use crate::oracle::Tier;
use crate::select::Select;
use crate::task::Task;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Step {
    /// Settled by the facts alone, with nothing to run.
    Finding(Finding),
    /// `on_failure` says whose fault a failed setup is. With `Hold`, accepting `item` lets it try further.
    Setup {
        environment: String,
        on_failure: Status,
        item: Option<HeldItem>,
    },
    Oracle {
        id: String,
        layer: Tier,
        applies: bool,
        tolerance: Tolerance,
    },
    BaseTests(BaseTests),
    Task(TaskStep),
    Guard(Guard),
}

/// How an oracle's failing tests are looked into.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tolerance {
    /// Whether the head is its own base, as a branch's tip is.
    pub is_own_base: bool,
    /// Whether the base is on the trusted branch, so that its runs can show a test to be flaky.
    pub trusts_base: bool,
    /// Under `base_failures = "allow"`, the commit on which a test must fail besides the base.
    pub excuses_on: Option<CommitId>,
    pub flaky_retries: u32,
    pub select: Option<Select>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub id: String,
    pub rule: RuleId,
    pub status: Status,
    pub cause: Cause,
    /// Goes on where the cause's sentence ends.
    pub remark: String,
    pub details: Vec<String>,
    /// What a person has to accept to lift a `Hold`.
    pub items: Vec<HeldItem>,
    /// While it is held, a task whose command passes is a `policy_breach`.
    pub breaches: bool,
}

impl Finding {
    pub(super) fn new(id: &str, rule: RuleId, status: Status, cause: Cause) -> Self {
        let (id, remark) = (id.to_owned(), String::new());
        Self { id, rule, status, cause, remark, details: Vec::new(), items: Vec::new(), breaches: false }
    }

    pub(super) fn hold(id: &str, rule: RuleId, item: HeldItem) -> Self {
        Self { items: vec![item.clone()], ..Self::new(id, rule, Status::Hold, item.cause) }
    }
}

/// Whether the base's tests still hold for one oracle. The plan's jobs tell which runs there are.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BaseTests {
    pub oracle: String,
    pub holds_removed: bool,
    /// Rust names a test by its file, so a test that moves, word for word, may come back under another id.
    pub may_have_moved: bool,
    /// A run of the edited test files alone, or with none the head's own. If it passes, it spares the whole one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub touched: Option<JobId>,
    /// Files with edited tests that no run can replace by the base's.
    pub inseparable: Vec<RepoPath>,
    /// Names the diffs of the changed tests, if there are any, and those of the whole change.
    pub test_diffs: Option<Digest>,
    pub all_diffs: Digest,
    pub permits: Vec<Permit>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum TaskStep {
    Runnable {
        task: Box<Task>,
        /// The change has tests inside new Rust files, which the base has no place for.
        has_new_test_modules: bool,
        /// A file that the change brings or edits, and whose exit code is the command's.
        own_script: Option<RepoPath>,
        /// Names the diffs of the whole change.
        diffs: Digest,
    },
    /// Nothing is run: the task is unknown or broken, or is not to be tried here or now.
    Unverified { id: String, status: Status, cause: Cause, details: Vec<String> },
}

impl TaskStep {
    pub fn id(&self) -> &str {
        match self {
            Self::Runnable { task, .. } => &task.id,
            Self::Unverified { id, .. } => id,
        }
    }
}
