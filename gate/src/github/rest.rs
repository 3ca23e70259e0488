//! [`GitHub`] over its REST API, and over GraphQL for what that does not show.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_git::Remote;
use mergegate_policy::Account;
use serde_json::{Map, Value, json};

use super::client::{AppClient, PAGE_SIZE, Purpose, Scope, escaped};
use super::creations::Urgency;
use super::error::{GitHubError, Result, absent_on, unexpected};
use super::json::{
    Actor, CheckRunJson, CommentJson, EditJson, Id, InstallationJson, PullJson, QUEUE_REFS, RefJson,
    RepositoryJson, ReviewJson, checked_commit, field,
};
use super::transport::Call;
use super::types::{
    BodyVersion, Comment, ForcePush, GitHub, MergeGroup, MergedPull, OwnCheck, Pull, RepoRef, Repository,
    Review, Role, Thread, is_full_name,
};
use crate::check::{CheckKey, CheckWrite};
use crate::command::may_hold_commands;

/// GitHub lists no more than 250 of a pull request's commits.
const MOST_PAGES_OF_COMMITS: usize = 3;
/// It takes no more than 2,500 comments.
const MOST_PAGES_OF_COMMENTS: usize = 25;

impl AppClient {
    async fn unedited_comments(&self, repo: &RepoRef, pull: u64) -> Result<BTreeSet<u64>> {
        let (mut unedited, mut after) = (BTreeSet::new(), None::<String>);
        for _ in 0..MOST_PAGES_OF_COMMENTS {
            let fields = format!(
                "comments(first: 100, after: {}) {{ pageInfo {{ hasNextPage endCursor }} \
                 nodes {{ fullDatabaseId lastEditedAt }} }}",
                json!(after)
            );
            let page = self.query(repo, pull, &fields).await?;
            let nodes: Vec<Value> = field(&page, "/comments/nodes")?;
            let nodes = nodes.iter().filter(|node| node.get("lastEditedAt").is_some_and(Value::is_null));
            unedited.extend(nodes.filter_map(|node| node["fullDatabaseId"].as_str()?.parse::<u64>().ok()));
            if !field::<bool>(&page, "/comments/pageInfo/hasNextPage")? {
                break;
            }
            after = field(&page, "/comments/pageInfo/endCursor")?;
        }
        Ok(unedited)
    }

    async fn list_repositories(&self, installation: u64) -> Result<Vec<RepositoryJson>> {
        let (scope, path) = (Some(Scope::listing(installation)), "/installation/repositories");
        let all: Vec<RepositoryJson> = self.pages(scope, path, Some("/repositories"), |_| false).await?;
        Ok(all.into_iter().filter(|repo| !repo.archived && is_full_name(&repo.full_name)).collect())
    }

    async fn list_open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>> {
        let pulls = self.list(repo, Purpose::Read, "pulls?state=open&sort=created&direction=asc").await?;
        pulls.into_iter().map(|pull: PullJson| pull.into_pull(repo)).collect()
    }
}

/// The path of a thread's comments, and the purpose of a token for it.
fn comments_of(thread: Thread, on_a_pull: Purpose) -> (String, Purpose) {
    match thread {
        Thread::Pull(number) => (format!("issues/{number}/comments"), on_a_pull),
        Thread::Issue(number) => (format!("issues/{number}/comments"), Purpose::Chase),
    }
}

#[async_trait]
impl GitHub for AppClient {
    async fn installations(&self) -> Result<Vec<u64>> {
        let all: Vec<InstallationJson> = self.list_installations().await?;
        Ok(all.into_iter().filter(|found| found.suspended_at.is_none()).map(|found| found.id).collect())
    }

    async fn repositories(&self, installation: u64) -> Result<Vec<RepoRef>> {
        let all = self.list_repositories(installation).await?.into_iter();
        Ok(all.map(|repo| RepoRef { installation, id: repo.id, full_name: repo.full_name }).collect())
    }

    async fn repository(&self, repo: &RepoRef) -> Result<Repository> {
        let named =
            self.read(Some(Scope::of(repo, Purpose::Read)), &format!("/repos/{}", repo.full_name)).await;
        let named: Option<RepositoryJson> = absent_on(&[301, 404], named.and_then(|reply| reply.json()))?;
        // After a rename the old name redirects, or is another repository's.
        if let Some(found) = named.filter(|found| found.id == repo.id && is_full_name(&found.full_name)) {
            return Ok(found.into());
        }
        let found =
            self.list_repositories(repo.installation).await?.into_iter().find(|found| found.id == repo.id);
        Ok(found.ok_or_else(|| GitHubError::NoAccess(format!("{} is gone", repo.full_name)))?.into())
    }

    async fn open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>> {
        let mut pulls = self.list_open_pulls(repo).await?;
        // One that closes between two pages shifts the list, and so hides another. It then shows here as gone.
        for _ in 0..3 {
            if pulls.len() < PAGE_SIZE {
                return Ok(pulls);
            }
            let again = self.list_open_pulls(repo).await?;
            if again.iter().zip(&pulls).all(|(now, before)| now.number == before.number) {
                return Ok(again);
            }
            pulls = again;
        }
        Err(GitHubError::Unavailable("the list of open pull requests keeps changing".into()))
    }

    async fn merge_groups(&self, repo: &RepoRef) -> Result<Vec<MergeGroup>> {
        let refs: Vec<_> = self.get(repo, Purpose::Read, &format!("git/matching-refs/{QUEUE_REFS}")).await?;
        Ok(refs.into_iter().filter_map(RefJson::into_group).collect())
    }

    async fn is_queued(&self, repo: &RepoRef, entry: &MergeGroup) -> Result<bool> {
        let answer = self.query(repo, entry.pull, "mergeQueueEntry { headCommit { oid } }").await?;
        Ok(field::<Option<CommitId>>(&answer, "/mergeQueueEntry/headCommit/oid")? == Some(entry.head))
    }

    async fn new_name(&self, installation: u64, full_name: &str) -> Result<Option<String>> {
        let read = async |path: String| self.read(Some(Scope::listing(installation)), &path).await;
        let id = match read(format!("/repos/{full_name}")).await {
            Err(GitHubError::Moved(id)) => id,
            other => return absent_on(&[403, 404, 451], other).map(|_| None),
        };
        let found = absent_on(&[403, 404], read(format!("/repositories/{id}")).await)?;
        let found: Option<RepositoryJson> = found.map(|reply| reply.json()).transpose()?;
        Ok(found.map(|found| found.full_name).filter(|name| is_full_name(name)))
    }

    async fn branch_tip(&self, repo: &RepoRef, branch: &str) -> Result<Option<CommitId>> {
        let found = self.get(repo, Purpose::Read, &format!("git/ref/heads/{}", escaped(branch))).await;
        // 409 is an empty repository.
        let found: Option<Value> = absent_on(&[404, 409], found)?;
        found.map(|found| checked_commit(found["object"]["sha"].as_str().unwrap_or_default())).transpose()
    }

    async fn git_remote(&self, repo: &RepoRef, clone_url: &str) -> Result<Remote> {
        if !clone_url.starts_with("https://") && !clone_url.starts_with("http://") {
            return Err(unexpected("`clone_url` is not an HTTP URL"));
        }
        let password = self.token(Scope::of(repo, Purpose::Fetch)).await?;
        Ok(Remote { url: clone_url.to_owned(), user: "x-access-token".into(), password })
    }

    async fn reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Review>> {
        let reviews = self.list(repo, Purpose::Read, &format!("pulls/{pull}/reviews")).await?;
        Ok(reviews.into_iter().filter_map(ReviewJson::into_review).collect())
    }

    async fn last_force_push(&self, repo: &RepoRef, pull: u64) -> Result<Option<ForcePush>> {
        let fields = "timelineItems(last: 1, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]) { \
                      nodes { ... on HeadRefForcePushedEvent { createdAt afterCommit { oid } } } }";
        let events: Vec<Value> = field(&self.query(repo, pull, fields).await?, "/timelineItems/nodes")?;
        let Some(last) = events.last() else { return Ok(None) };
        Ok(Some(ForcePush { at: field(last, "/createdAt")?, to: field(last, "/afterCommit/oid")? }))
    }

    async fn co_authors(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Account>> {
        let (mut found, mut after) = (Vec::new(), None::<String>);
        for _ in 0..MOST_PAGES_OF_COMMITS {
            let fields = format!(
                "commits(first: 100, after: {}) {{ pageInfo {{ hasNextPage endCursor }} \
                 nodes {{ commit {{ authors(first: 100) {{ nodes {{ user {{ login }} }} }} }} }} }}",
                json!(after)
            );
            let page = self.query(repo, pull, &fields).await?;
            for node in field::<Vec<Value>>(&page, "/commits/nodes")? {
                // A commit's own author comes first. That can be anyone who has pressed "Update branch".
                let authors: Vec<Map<String, Value>> = field(&node, "/commit/authors/nodes")?;
                for user in authors.iter().skip(1).filter_map(|it| it.get("user")).filter(|it| !it.is_null())
                {
                    found.push(Account::named(&field::<String>(user, "/login")?));
                }
            }
            if !field::<bool>(&page, "/commits/pageInfo/hasNextPage")? {
                return Ok(found);
            }
            after = field(&page, "/commits/pageInfo/endCursor")?;
        }
        Err(unexpected("a pull request has more than 300 commits"))
    }

    async fn body_versions(&self, repo: &RepoRef, pull: u64) -> Result<Vec<BodyVersion>> {
        let fields = "body lastEditedAt author { __typename login } editor { __typename login } \
                      userContentEdits(first: 100) { nodes { editedAt deletedAt diff editor { __typename login } } }";
        let answer = self.query(repo, pull, fields).await?;
        let author: Option<Actor> = field(&answer, "/author")?;
        // A deleted account may have been a bot.
        let is_another_bot =
            |editor: Option<Actor>| editor != author && editor.is_none_or(|editor| editor.kind == "Bot");
        let mut edits =
            field::<Option<Vec<EditJson>>>(&answer, "/userContentEdits/nodes")?.unwrap_or_default();
        edits.sort_by_key(|edit| Reverse(edit.edited_at));
        let current = BodyVersion {
            text: Some(field(&answer, "/body")?),
            is_by_another_bot: !answer["lastEditedAt"].is_null()
                && is_another_bot(field(&answer, "/editor")?),
        };
        let earlier = edits.into_iter().map(|edit| BodyVersion {
            is_by_another_bot: is_another_bot(edit.editor),
            // An empty body has no text either.
            text: edit.deleted_at.is_none().then(|| edit.diff.unwrap_or_default()),
        });
        Ok([current].into_iter().chain(earlier).collect())
    }

    async fn comments(&self, repo: &RepoRef, thread: Thread) -> Result<Vec<Comment>> {
        let (path, purpose) = comments_of(thread, Purpose::Read);
        let comments: Vec<CommentJson> = self.list(repo, purpose, &path).await?;
        let mut comments = Vec::from_iter(comments.into_iter().map(Comment::from));
        // A comment's date also moves with no edit, and only GraphQL tells which it was.
        if let Thread::Pull(pull) = thread
            && comments.iter().any(|comment| comment.edited && may_hold_commands(&comment.body))
        {
            let unedited = self.unedited_comments(repo, pull).await?;
            comments.iter_mut().for_each(|comment| comment.edited &= !unedited.contains(&comment.id));
        }
        Ok(comments)
    }

    async fn post_comment(&self, repo: &RepoRef, thread: Thread, body: &str) -> Result<()> {
        let (path, purpose) = comments_of(thread, Purpose::Answer);
        self.take_turn(repo, Urgency::Remark)?;
        self.send_for(repo, purpose, Call::post(repo.path(&path), json!({ "body": body }))).await.map(drop)
    }

    async fn role(&self, repo: &RepoRef, login: &str) -> Result<Role> {
        let found =
            self.get(repo, Purpose::Read, &format!("collaborators/{}/permission", escaped(login))).await;
        let Some(found) = absent_on(&[404], found)? else { return Ok(Role::None) };
        // `permission` shows a maintainer as a writer.
        Ok(match field::<String>(&found, "/permission")?.as_str() {
            "admin" => Role::Admin,
            "write" if found["role_name"] == "maintain" => Role::Maintain,
            "write" => Role::Write,
            _ => Role::None,
        })
    }

    async fn merged_pulls(&self, repo: &RepoRef, since: Timestamp) -> Result<Vec<MergedPull>> {
        let path = repo.path("pulls?state=closed&sort=updated&direction=desc");
        let is_older = |pull: &PullJson| pull.updated_at.parse().is_ok_and(|at: Timestamp| at < since);
        let closed = self.pages(Some(Scope::of(repo, Purpose::Read)), &path, None, is_older).await?;
        let recent = closed.into_iter().filter(|pull| !is_older(pull));
        recent.filter_map(|pull| pull.into_merged(repo).transpose()).collect()
    }

    async fn merged_pull(&self, repo: &RepoRef, pull: u64) -> Result<Option<MergedPull>> {
        let found = absent_on(&[404], self.get(repo, Purpose::Read, &format!("pulls/{pull}")).await)?;
        found.map_or(Ok(None), |found: PullJson| found.into_merged(repo))
    }

    async fn find_own_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
    ) -> Result<Option<OwnCheck>> {
        let (head, name, app) = (key.head, escaped(&key.name), self.app_id);
        let path = repo.path(&format!("commits/{head}/check-runs?check_name={name}&app_id={app}&filter=all"));
        let scope = Some(Scope::of(repo, Purpose::Check));
        let runs: Vec<CheckRunJson> = self.pages(scope, &path, Some("/check_runs"), |_| false).await?;
        let own = runs.into_iter().filter(|run| run.external_id.as_deref() == Some(external_id));
        let newest = own.max_by_key(|run| run.id);
        Ok(newest.map(|run| OwnCheck { id: run.id, completed: run.status == "completed" }))
    }

    fn take_turn(&self, repo: &RepoRef, urgency: Urgency) -> Result<()> {
        self.transport.creations.take_turn(repo.installation, urgency, Instant::now())
    }

    async fn queue_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
        details_url: Option<&str>,
    ) -> Result<u64> {
        let mut body = CheckWrite::queued().for_check(key, details_url).to_json();
        details_url.into_iter().for_each(|url| body["details_url"] = json!(url));
        body["name"] = json!(key.name);
        body["head_sha"] = json!(key.head);
        body["external_id"] = json!(external_id);
        let call = Call::post(repo.path("check-runs"), body);
        Ok(self.send_for(repo, Purpose::Check, call).await?.json::<Id>()?.id)
    }

    async fn update_check(&self, repo: &RepoRef, run_id: u64, write: &CheckWrite) -> Result<()> {
        let call = Call::patch(repo.path(&format!("check-runs/{run_id}")), write.to_json());
        let call = Call { repeatable: write.is_repeatable(), ..call };
        self.send_for(repo, Purpose::Check, call).await.map(drop)
    }
}
