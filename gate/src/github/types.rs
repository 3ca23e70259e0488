//! What the gate learns from GitHub. Other checks, commit statuses and labels are absent, so they cannot reach a verdict.

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_git::Remote;
use mergegate_policy::Account;

use super::creations::Urgency;
use super::error::Result;
use crate::check::{CheckKey, CheckWrite};

/// The calls that the reconciler makes.
#[async_trait]
pub trait GitHub: Send + Sync {
    async fn installations(&self) -> Result<Vec<u64>>;
    async fn repositories(&self, installation: u64) -> Result<Vec<RepoRef>>;
    async fn repository(&self, repo: &RepoRef) -> Result<Repository>;
    async fn open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>>;
    /// The entries of every merge queue, in no order.
    async fn merge_groups(&self, repo: &RepoRef) -> Result<Vec<MergeGroup>>;
    /// Whether the queue still has this entry. Its ref can go while it waits.
    async fn is_queued(&self, repo: &RepoRef, entry: &MergeGroup) -> Result<bool>;
    /// The name that the repository `full_name` has now, if it was renamed and the installation can see it.
    async fn new_name(&self, installation: u64, full_name: &str) -> Result<Option<String>>;
    /// `None` if there is no such branch.
    async fn branch_tip(&self, repo: &RepoRef, branch: &str) -> Result<Option<CommitId>>;
    /// Read-only access to this one repository.
    async fn git_remote(&self, repo: &RepoRef, clone_url: &str) -> Result<Remote>;

    /// The reviews that approve, ask for changes or were dismissed, oldest first.
    async fn reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Review>>;
    /// The pull request's latest, if it has had one.
    async fn last_force_push(&self, repo: &RepoRef, pull: u64) -> Result<Option<ForcePush>>;
    /// The accounts that the pull request's commits name as co-authors.
    async fn co_authors(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Account>>;
    /// The body as it is, and then up to 100 versions of it, newest first.
    async fn body_versions(&self, repo: &RepoRef, pull: u64) -> Result<Vec<BodyVersion>>;
    async fn comments(&self, repo: &RepoRef, thread: Thread) -> Result<Vec<Comment>>;
    async fn post_comment(&self, repo: &RepoRef, thread: Thread, body: &str) -> Result<()>;
    async fn role(&self, repo: &RepoRef, login: &str) -> Result<Role>;
    /// The pull requests that are merged and have changed since then, newest first.
    async fn merged_pulls(&self, repo: &RepoRef, since: Timestamp) -> Result<Vec<MergedPull>>;
    /// `None` unless the pull request was merged.
    async fn merged_pull(&self, repo: &RepoRef, pull: u64) -> Result<Option<MergedPull>>;

    /// Finds a run that the gate created, when it cannot tell whether a write arrived.
    async fn find_own_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
    ) -> Result<Option<OwnCheck>>;
    /// To be asked before each [`queue_check`](Self::queue_check).
    fn take_turn(&self, repo: &RepoRef, urgency: Urgency) -> Result<()>;
    /// Creates a queued run, and returns its id.
    async fn queue_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
        details_url: Option<&str>,
    ) -> Result<u64>;
    async fn update_check(&self, repo: &RepoRef, run_id: u64, write: &CheckWrite) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepoRef {
    pub installation: u64,
    pub id: u64,
    /// `owner/name`.
    pub full_name: String,
}

impl RepoRef {
    /// The API's path for `rest` below the repository.
    pub(super) fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.full_name)
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Role {
    #[default]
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
pub fn is_full_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
