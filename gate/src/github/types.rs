//! What the gate learns from GitHub. Other checks, commit statuses and labels are absent, so they cannot reach a verdict.

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_policy::Account;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoRef {
    pub installation: u64,
    pub id: u64,
    /// `owner/name`.
    pub full_name: String,
}

#[derive(Debug, Clone)]
pub struct Repository {
    /// Its name now, which may not be the one that was asked for.
    pub full_name: String,
    pub private: bool,
    pub default_branch: String,
    pub clone_url: String,
}

/// A commit that has a pull request merged into its target, after the entries ahead of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MergeGroup {
    pub head: CommitId,
    pub reference: String,
    pub target: String,
    pub pull: u64,
}

#[derive(Debug, Clone)]
pub struct MergedPull {
    pub pull: Pull,
    /// The target's tip just after the merge.
    pub commit: Option<CommitId>,
    pub merged_at: Timestamp,
    /// A list leaves this out.
    pub merged_by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub head: CommitId,
    /// The branch that it would merge into; in a stack, the one that the whole stack would.
    pub target: String,
    pub from_fork: bool,
    pub title: String,
    pub body: String,
    pub author: Account,
    pub assignees: Vec<Account>,
    pub draft: bool,
    /// Changes when someone pushes, comments or reviews.
    pub updated_at: String,
}

#[derive(Debug, Clone)]
pub struct Review {
    pub id: u64,
    pub author: Account,
    /// GitHub can move this to a later head. `None` once the commit is gone.
    pub commit: Option<CommitId>,
    pub submitted_at: Timestamp,
    /// If not, it takes back its author's earlier approvals.
    pub approves: bool,
    pub body: String,
}

#[derive(Debug, Clone)]
pub struct ForcePush {
    pub at: Timestamp,
    /// `None` once that commit is gone.
    pub to: Option<CommitId>,
}

#[derive(Debug, Clone)]
pub struct BodyVersion {
    /// `None` if it was deleted from the history.
    pub text: Option<String>,
    /// A bot other than the pull request's author wrote it.
    pub is_by_another_bot: bool,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub author: Account,
    pub body: String,
    pub edited: bool,
    pub through_an_app: bool,
}

/// Where comments are. The two need different permissions.
#[derive(Debug, Clone, Copy)]
pub enum Thread {
    Pull(u64),
    Issue(u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    None,
    Write,
    Maintain,
    Admin,
}

#[derive(Debug, Clone, Copy)]
pub struct OwnCheck {
    pub id: u64,
    pub completed: bool,
}

/// Whether `owner/name` is safe in a URL's path.
pub(crate) fn is_full_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
