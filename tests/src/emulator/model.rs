//! The records that a repository holds.

use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use serde_json::Value;

/// Ids only grow, and start beyond 32 bits as GitHub's now do.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(5_000_000_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// GitHub's timestamps are whole seconds.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("the present is in range")
}

/// A branch of the repository or of its fork.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    pub name: String,
    pub in_fork: bool,
}

impl Branch {
    pub fn own(name: &str) -> Self {
        Self { name: name.to_owned(), in_fork: false }
    }

    pub fn forked(name: &str) -> Self {
        Self { name: name.to_owned(), in_fork: true }
    }
}

#[derive(Clone, Debug)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub open: bool,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Orders updates that fall in the same second.
    pub revision: u64,
}

impl Issue {
    pub fn new(number: u64, title: &str, body: &str, author: &str) -> Self {
        let created_at = now();
        Self {
            id: next_id(),
            number,
            title: title.to_owned(),
            body: body.to_owned(),
            author: author.to_owned(),
            open: true,
            labels: Vec::new(),
            assignees: Vec::new(),
            created_at,
            updated_at: created_at,
            revision: next_id(),
        }
    }

    pub fn touch(&mut self) {
        self.updated_at = now();
        self.revision = next_id();
    }
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub issue: Issue,
    pub head: Branch,
    pub head_sha: String,
    pub base: String,
    /// Never refreshed: GitHub's may be neither the base's tip nor the merge base.
    pub base_sha: String,
    pub draft: bool,
    pub merge: Option<Merge>,
    pub stack: Option<Stack>,
    pub ref_frozen: bool,
    pub reviews: Vec<Review>,
    /// Oldest first. Empty until the first edit, and then it begins with the body as it was opened.
    pub body_versions: Vec<BodyVersion>,
    /// When each was, and to which commit.
    pub force_pushes: Vec<(Timestamp, String)>,
}

#[derive(Clone, Debug)]
pub struct BodyVersion {
    pub editor: String,
    /// `None` once it is deleted from the history.
    pub text: Option<String>,
    pub at: Timestamp,
}

impl Pull {
    pub fn submitted_reviews(&self) -> impl Iterator<Item = &Review> {
        self.reviews.iter().filter(|review| review.state != "PENDING")
    }
}

#[derive(Clone, Debug)]
pub struct Merge {
    pub sha: String,
    pub by: String,
    pub at: Timestamp,
}

/// A pull request's place in a stack.
#[derive(Clone, Debug)]
pub struct Stack {
    pub id: u64,
    pub number: u64,
    /// The base of the bottom pull request.
    pub base: String,
    pub size: usize,
    /// From 1, at the bottom.
    pub position: usize,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: String,
    /// In upper case, as the REST API spells it.
    pub state: String,
    pub body: String,
    pub commit_sha: String,
    pub submitted_at: Timestamp,
    pub comments: Vec<ReviewComment>,
}

impl Review {
    pub(super) fn new(author: &str, state: &str, commit_sha: &str, body: &str) -> Self {
        Self {
            id: next_id(),
            author: author.to_owned(),
            state: state.to_owned(),
            body: body.to_owned(),
            commit_sha: commit_sha.to_owned(),
            submitted_at: now(),
            comments: Vec::new(),
        }
    }
}

/// An inline comment, which opens a thread. Its lines are those of the review's commit.
#[derive(Clone, Debug)]
pub struct ReviewComment {
    pub id: u64,
    pub path: String,
    pub body: String,
    pub line: u64,
    pub side: String,
    pub start_line: Option<u64>,
    pub start_side: Option<String>,
    pub diff_hunk: String,
    pub resolved: bool,
}

/// A comment on an issue or on a pull request's conversation.
#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub issue_number: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub edited_at: Option<Timestamp>,
}

/// A check run. Text that was never set is empty.
#[derive(Clone, Debug, Default)]
pub struct CheckRun {
    pub id: u64,
    pub app_id: u64,
    pub name: String,
    pub head_sha: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub title: String,
    pub summary: String,
    pub text: String,
    pub external_id: String,
    pub details_url: String,
    pub annotations: Vec<Value>,
    pub actions: Vec<Value>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    /// Every state it has had, with the conclusion in place of `completed`: `queued`, `in_progress`, `success`.
    pub history: Vec<String>,
}

impl CheckRun {
    pub(super) fn new(app_id: u64, name: &str, head_sha: &str) -> Self {
        Self {
            id: next_id(),
            app_id,
            name: name.to_owned(),
            head_sha: head_sha.to_owned(),
            status: "queued".to_owned(),
            started_at: now(),
            ..Self::default()
        }
    }

    pub(super) fn conclude(&mut self, conclusion: &str) {
        self.status = "completed".to_owned();
        self.conclusion = Some(conclusion.to_owned());
        self.completed_at = Some(now());
    }

    pub(super) fn record_history(&mut self) {
        let current = self.conclusion.as_ref().unwrap_or(&self.status);
        if self.history.last() != Some(current) {
            self.history.push(current.clone());
        }
    }
}

pub struct CommitStatus {
    pub sha: String,
    pub context: String,
    pub state: String,
}

/// An entry of the merge queue. Refs are in full, as in the webhook.
#[derive(Clone, Debug)]
pub struct MergeGroup {
    pub pull_number: u64,
    pub pull_head_sha: String,
    pub head_sha: String,
    pub head_ref: String,
    /// The entry ahead of this one, or the base's tip if there is none.
    pub base_sha: String,
    pub base_ref: String,
}
