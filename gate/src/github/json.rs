//! The parts of GitHub's replies that the gate reads.

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_policy::Account;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{Result, unexpected};
use super::types::{Comment, MergeGroup, MergedPull, Pull, RepoRef, Repository, Review};

#[derive(Deserialize)]
pub(super) struct Id {
    pub(super) id: u64,
}

#[derive(Deserialize)]
pub(super) struct RepositoryJson {
    pub(super) id: u64,
    pub(super) full_name: String,
    pub(super) default_branch: String,
    pub(super) clone_url: String,
    #[serde(default)]
    pub(super) archived: bool,
    private: Option<bool>,
}

impl From<RepositoryJson> for Repository {
    fn from(json: RepositoryJson) -> Self {
        let RepositoryJson { full_name, default_branch, clone_url, private, .. } = json;
        Self { full_name, private: private.unwrap_or(true), default_branch, clone_url }
    }
}

#[derive(Deserialize)]
pub(super) struct InstallationJson {
    pub(super) id: u64,
    pub(super) suspended_at: Option<String>,
}

pub(super) const QUEUE_REFS: &str = "heads/gh-readonly-queue/";

#[derive(Deserialize)]
pub(super) struct RefJson {
    #[serde(rename = "ref")]
    name: String,
    object: HeadJson,
}

impl RefJson {
    /// From `refs/heads/gh-readonly-queue/<target>/pr-<number>-<parent>`. The parent is git's to tell.
    pub(super) fn into_group(self) -> Option<MergeGroup> {
        let (target, entry) =
            self.name.strip_prefix("refs/")?.strip_prefix(QUEUE_REFS)?.rsplit_once("/pr-")?;
        let (target, pull) = (target.to_owned(), entry.split_once('-')?.0.parse().ok()?);
        Some(MergeGroup { head: checked_commit(&self.object.sha).ok()?, reference: self.name, target, pull })
    }
}

#[derive(Deserialize)]
pub(super) struct CheckRunJson {
    pub(super) id: u64,
    pub(super) external_id: Option<String>,
    pub(super) status: String,
}

#[derive(Deserialize)]
struct UserJson {
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

/// A deleted account has no user, and is given no person's rights.
fn account(user: Option<UserJson>) -> Account {
    let ghost = || Account { login: "ghost".into(), is_bot: true };
    user.map_or_else(ghost, |user| Account { is_bot: user.kind == "Bot", login: user.login })
}

#[derive(Deserialize)]
pub(super) struct PullJson {
    number: u64,
    body: Option<String>,
    user: Option<UserJson>,
    assignees: Option<Vec<Option<UserJson>>>,
    #[serde(default)]
    draft: bool,
    title: String,
    pub(super) updated_at: String,
    merged_at: Option<Timestamp>,
    merged_by: Option<UserJson>,
    merge_commit_sha: Option<String>,
    head: HeadJson,
    base: BaseJson,
    stack: Option<StackJson>,
}

#[derive(Deserialize)]
struct StackJson {
    base: BaseJson,
}

#[derive(Deserialize)]
struct HeadJson {
    sha: String,
    /// Null once a fork is deleted.
    repo: Option<Id>,
}

/// `sha` is left out on purpose: it may be neither the branch's tip nor the merge base.
#[derive(Deserialize)]
struct BaseJson {
    #[serde(rename = "ref")]
    branch: String,
}

impl PullJson {
    pub(super) fn into_pull(self, repo: &RepoRef) -> Result<Pull> {
        Ok(Pull {
            number: self.number,
            head: checked_commit(&self.head.sha)?,
            target: self.stack.map_or(self.base, |stack| stack.base).branch,
            title: self.title,
            from_fork: self.head.repo.is_none_or(|head_repo| head_repo.id != repo.id),
            body: self.body.unwrap_or_default(),
            author: account(self.user),
            assignees: self.assignees.into_iter().flatten().map(account).collect(),
            draft: self.draft,
            updated_at: self.updated_at,
        })
    }

    pub(super) fn into_merged(mut self, repo: &RepoRef) -> Result<Option<MergedPull>> {
        let Some(merged_at) = self.merged_at else { return Ok(None) };
        let commit = self.merge_commit_sha.take().and_then(|commit| commit.parse().ok());
        let merged_by = self.merged_by.take().map(|user| user.login);
        Ok(Some(MergedPull { pull: self.into_pull(repo)?, commit, merged_at, merged_by }))
    }
}

#[derive(Deserialize)]
pub(super) struct ReviewJson {
    id: u64,
    user: Option<UserJson>,
    state: String,
    commit_id: Option<String>,
    submitted_at: Option<Timestamp>,
    body: Option<String>,
}

impl ReviewJson {
    /// `None` for a review that only comments or is pending. A dismissed one stays, so that dismissing
    /// a request for changes cannot bring back the approval before it.
    pub(super) fn into_review(self) -> Option<Review> {
        let approves = self.state == "APPROVED";
        (approves || matches!(self.state.as_str(), "CHANGES_REQUESTED" | "DISMISSED")).then(|| Review {
            id: self.id,
            author: account(self.user),
            commit: self.commit_id.and_then(|commit| commit.parse().ok()),
            submitted_at: self.submitted_at.unwrap_or_default(),
            approves,
            body: self.body.unwrap_or_default(),
        })
    }
}

#[derive(Deserialize)]
pub(super) struct CommentJson {
    id: u64,
    user: Option<UserJson>,
    body: Option<String>,
    created_at: String,
    updated_at: String,
    performed_via_github_app: Option<IgnoredAny>,
}

impl From<CommentJson> for Comment {
    fn from(json: CommentJson) -> Self {
        Self {
            id: json.id,
            author: account(json.user),
            body: json.body.unwrap_or_default(),
            edited: json.updated_at != json.created_at,
            through_an_app: json.performed_via_github_app.is_some(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EditJson {
    pub(super) edited_at: Timestamp,
    pub(super) deleted_at: Option<Timestamp>,
    pub(super) editor: Option<Actor>,
    /// Despite its name, the whole text after the edit.
    pub(super) diff: Option<String>,
}

/// GraphQL spells a bot's login differently from REST, so these are compared only with each other.
#[derive(Deserialize, PartialEq)]
pub(super) struct Actor {
    #[serde(rename = "__typename")]
    pub(super) kind: String,
    login: String,
}

pub(super) fn checked_commit(id: &str) -> Result<CommitId> {
    id.parse().map_err(|_| unexpected("a commit id is not 40 hex digits"))
}

/// The part of a reply at a JSON pointer. One that is missing counts as null.
pub(super) fn field<T: DeserializeOwned>(reply: &Value, pointer: &str) -> Result<T> {
    let part = reply.pointer(pointer).unwrap_or(&Value::Null);
    T::deserialize(part).map_err(|error| unexpected(&format!("{pointer}: {error}")))
}
