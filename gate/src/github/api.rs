//! The calls that the reconciler makes.

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_git::Remote;
use mergegate_policy::Account;

use super::error::GitHubError;
use super::types::{
    BodyVersion, Comment, ForcePush, MergeGroup, MergedPull, OwnCheck, Pull, RepoRef, Repository, Review,
    Role, Thread,
};
use crate::check::{CheckKey, CheckWrite};

#[async_trait]
pub trait GitHub: Send + Sync {
    async fn installations(&self) -> Result<Vec<u64>, GitHubError>;
    async fn repositories(&self, installation: u64) -> Result<Vec<RepoRef>, GitHubError>;
    async fn repository(&self, repo: &RepoRef) -> Result<Repository, GitHubError>;
    async fn open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>, GitHubError>;
    /// The entries of every merge queue, in no order.
    async fn merge_groups(&self, repo: &RepoRef) -> Result<Vec<MergeGroup>, GitHubError>;
    /// `None` if there is no such branch.
    async fn branch_tip(&self, repo: &RepoRef, branch: &str) -> Result<Option<CommitId>, GitHubError>;
    /// Read-only access to this one repository.
    async fn git_remote(&self, repo: &RepoRef, clone_url: &str) -> Result<Remote, GitHubError>;

    /// The reviews that approve, ask for changes or were dismissed, oldest first.
    async fn reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Review>, GitHubError>;
    /// The pull request's latest, if it has had one.
    async fn last_force_push(&self, repo: &RepoRef, pull: u64) -> Result<Option<ForcePush>, GitHubError>;
    /// The accounts that the pull request's commits name as co-authors.
    async fn co_authors(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Account>, GitHubError>;
    /// The body as it is, and then up to 100 versions of it, newest first.
    async fn body_versions(&self, repo: &RepoRef, pull: u64) -> Result<Vec<BodyVersion>, GitHubError>;
    async fn comments(&self, repo: &RepoRef, thread: Thread) -> Result<Vec<Comment>, GitHubError>;
    async fn post_comment(&self, repo: &RepoRef, thread: Thread, body: &str) -> Result<(), GitHubError>;
    async fn role(&self, repo: &RepoRef, login: &str) -> Result<Role, GitHubError>;
    /// The pull requests that are merged and have changed since then, newest first.
    async fn merged_pulls(&self, repo: &RepoRef, since: Timestamp) -> Result<Vec<MergedPull>, GitHubError>;
    /// `None` unless the pull request was merged.
    async fn merged_pull(&self, repo: &RepoRef, pull: u64) -> Result<Option<MergedPull>, GitHubError>;

    /// Finds a run that the gate created, when it cannot tell whether a write arrived.
    async fn find_own_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
    ) -> Result<Option<OwnCheck>, GitHubError>;
    /// Creates a queued run, and returns its id.
    async fn queue_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
        details_url: Option<&str>,
    ) -> Result<u64, GitHubError>;
    async fn update_check(&self, repo: &RepoRef, run_id: u64, write: &CheckWrite) -> Result<(), GitHubError>;
}
