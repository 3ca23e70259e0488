//! What the gate tells whoever listens. It never waits for them, and hears nothing back.

use std::sync::Arc;

use mergegate_core::CommitId;
use mergegate_git::Source;
use mergegate_oracles::SavedRun;

use crate::github::RepoRef;

/// A listener that falls behind loses the oldest. The next status tells the whole state again.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Notification {
    Status(Arc<RepoStatus>),
    BotPosted(Arc<BotPost>),
}

/// A repository's open pull requests, after a read of it or a write to its checks.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RepoStatus {
    pub repo: RepoRef,
    pub source: Source,
    pub pulls: Vec<PullStatus>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PullStatus {
    pub number: u64,
    pub head: CommitId,
    pub target: String,
    pub draft: bool,
    /// Its author can push, or is a bot whose branch is in the repository itself.
    pub by_writer: bool,
    /// The published verdict that stands on this head.
    pub judged: Option<Arc<SavedRun>>,
    /// Names each `/mergegate review` that a writer has posted, oldest first.
    pub review_requests: Vec<String>,
}

/// A bot's review, comment or check, as a webhook told it. The gate itself makes nothing of it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct BotPost {
    pub repo: RepoRef,
    /// The App behind it, where GitHub says. It may be this one.
    pub app_id: Option<u64>,
    pub bot: String,
    pub kind: BotPostKind,
    pub pull: Option<u64>,
    pub head: Option<CommitId>,
    /// A review's state, or a check's conclusion.
    pub state: Option<String>,
    /// Its first 8 KiB.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum BotPostKind {
    Review,
    Comment,
    Check,
}
