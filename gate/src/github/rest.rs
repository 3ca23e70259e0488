//! [`GitHub`] over its REST API, and over GraphQL for what that does not show.

use async_trait::async_trait;
use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_git::Remote;
use mergegate_policy::Account;
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::api::GitHub;
use super::client::{AppClient, ESCAPED, PAGE_SIZE};
use super::error::GitHubError;
use super::graphql;
use super::json::{
    CheckRunJson, CommentJson, Id, InstallationJson, PermissionJson, PullJson, QUEUE_REFS, RefJson,
    RepositoryJson, ReviewJson, checked_commit, unexpected,
};
use super::tokens::{Purpose, Scope};
use super::transport::Call;
use super::types::{
    BodyVersion, Comment, ForcePush, MergeGroup, MergedPull, OwnCheck, Pull, RepoRef, Repository, Review,
    Role, Thread, is_full_name,
};
use crate::check::{CheckKey, CheckWrite};

impl AppClient {
    async fn list_repositories(&self, installation: u64) -> Result<Vec<RepositoryJson>, GitHubError> {
        let all =
            self.list(Some(Scope::listing(installation)), "/installation/repositories", Some("repositories"));
        let all: Vec<RepositoryJson> = all.await?;
        Ok(all.into_iter().filter(|repo| !repo.archived && is_full_name(&repo.full_name)).collect())
    }

    async fn list_open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>, GitHubError> {
        let path = format!("/repos/{}/pulls?state=open&sort=created&direction=asc", repo.full_name);
        let pulls: Vec<PullJson> = self.list(Some(Scope::of(repo, Purpose::Read)), &path, None).await?;
        pulls.into_iter().map(|pull| pull.into_pull(repo)).collect()
    }
}

#[async_trait]
impl GitHub for AppClient {
    async fn installations(&self) -> Result<Vec<u64>, GitHubError> {
        let all: Vec<InstallationJson> = self.list(None, "/app/installations", None).await?;
        Ok(all.into_iter().filter(|found| found.suspended_at.is_none()).map(|found| found.id).collect())
    }

    async fn repositories(&self, installation: u64) -> Result<Vec<RepoRef>, GitHubError> {
        let all = self.list_repositories(installation).await?.into_iter();
        Ok(all.map(|repo| RepoRef { installation, id: repo.id, full_name: repo.full_name }).collect())
    }

    async fn repository(&self, repo: &RepoRef) -> Result<Repository, GitHubError> {
        let named =
            match self.send_for(repo, Purpose::Read, Call::get(format!("/repos/{}", repo.full_name))).await {
                Err(error) if matches!(error.status(), Some(301 | 404)) => None,
                reply => Some(reply?.json::<RepositoryJson>()?),
            };
        // After a rename the old name redirects, or is another repository's.
        let found = match named.filter(|found| found.id == repo.id && is_full_name(&found.full_name)) {
            None => {
                self.list_repositories(repo.installation).await?.into_iter().find(|found| found.id == repo.id)
            }
            found => found,
        };
        found
            .map(Repository::from)
            .ok_or_else(|| GitHubError::NoAccess(format!("{} is gone", repo.full_name)))
    }

    async fn open_pulls(&self, repo: &RepoRef) -> Result<Vec<Pull>, GitHubError> {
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

    async fn merge_groups(&self, repo: &RepoRef) -> Result<Vec<MergeGroup>, GitHubError> {
        let call = Call::get(format!("/repos/{}/git/matching-refs/{QUEUE_REFS}", repo.full_name));
        let refs: Vec<RefJson> = self.send_for(repo, Purpose::Read, call).await?.json()?;
        Ok(refs.into_iter().filter_map(RefJson::into_group).collect())
    }

    async fn branch_tip(&self, repo: &RepoRef, branch: &str) -> Result<Option<CommitId>, GitHubError> {
        let path =
            format!("/repos/{}/git/ref/heads/{}", repo.full_name, utf8_percent_encode(branch, ESCAPED));
        match self.send_for(repo, Purpose::Read, Call::get(path)).await {
            // 409 is an empty repository.
            Err(error) if matches!(error.status(), Some(404 | 409)) => Ok(None),
            reply => checked_commit(reply?.json::<Value>()?["object"]["sha"].as_str().unwrap_or_default())
                .map(Some),
        }
    }

    async fn git_remote(&self, repo: &RepoRef, clone_url: &str) -> Result<Remote, GitHubError> {
        if !clone_url.starts_with("https://") && !clone_url.starts_with("http://") {
            return Err(unexpected("`clone_url` is not an HTTP URL"));
        }
        let password = self.tokens.get(&self.transport, Scope::of(repo, Purpose::Fetch)).await?;
        Ok(Remote { url: clone_url.to_owned(), user: "x-access-token".into(), password })
    }

    async fn reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Review>, GitHubError> {
        let path = format!("/repos/{}/pulls/{pull}/reviews", repo.full_name);
        let reviews: Vec<ReviewJson> = self.list(Some(Scope::of(repo, Purpose::Read)), &path, None).await?;
        Ok(reviews.into_iter().filter_map(ReviewJson::into_review).collect())
    }

    async fn last_force_push(&self, repo: &RepoRef, pull: u64) -> Result<Option<ForcePush>, GitHubError> {
        graphql::last_force_push(self, repo, pull).await
    }

    async fn co_authors(&self, repo: &RepoRef, pull: u64) -> Result<Vec<Account>, GitHubError> {
        graphql::co_authors(self, repo, pull).await
    }

    async fn body_versions(&self, repo: &RepoRef, pull: u64) -> Result<Vec<BodyVersion>, GitHubError> {
        graphql::body_versions(self, repo, pull).await
    }

    async fn comments(&self, repo: &RepoRef, thread: Thread) -> Result<Vec<Comment>, GitHubError> {
        let (number, purpose) = match thread {
            Thread::Pull(number) => (number, Purpose::Read),
            Thread::Issue(number) => (number, Purpose::Chase),
        };
        let path = format!("/repos/{}/issues/{number}/comments", repo.full_name);
        let comments: Vec<CommentJson> = self.list(Some(Scope::of(repo, purpose)), &path, None).await?;
        Ok(comments.into_iter().map(Comment::from).collect())
    }

    async fn post_comment(&self, repo: &RepoRef, thread: Thread, body: &str) -> Result<(), GitHubError> {
        let (number, purpose) = match thread {
            Thread::Pull(number) => (number, Purpose::Answer),
            Thread::Issue(number) => (number, Purpose::Chase),
        };
        let call = Call::post(
            format!("/repos/{}/issues/{number}/comments", repo.full_name),
            json!({ "body": body }),
        );
        self.send_for(repo, purpose, call).await.map(drop)
    }

    async fn role(&self, repo: &RepoRef, login: &str) -> Result<Role, GitHubError> {
        let path = format!(
            "/repos/{}/collaborators/{}/permission",
            repo.full_name,
            utf8_percent_encode(login, ESCAPED)
        );
        match self.send_for(repo, Purpose::Read, Call::get(path)).await {
            Err(error) if error.status() == Some(404) => Ok(Role::None),
            reply => Ok(reply?.json::<PermissionJson>()?.into()),
        }
    }

    async fn merged_pulls(&self, repo: &RepoRef, since: Timestamp) -> Result<Vec<MergedPull>, GitHubError> {
        let path = format!("/repos/{}/pulls?state=closed&sort=updated&direction=desc", repo.full_name);
        let is_older = |pull: &PullJson| pull.updated_at.parse().is_ok_and(|at: Timestamp| at < since);
        let closed = self.list_until(Some(Scope::of(repo, Purpose::Read)), &path, None, is_older).await?;
        closed
            .into_iter()
            .filter(|pull| !is_older(pull))
            .filter_map(|pull| pull.into_merged(repo).transpose())
            .collect()
    }

    async fn merged_pull(&self, repo: &RepoRef, pull: u64) -> Result<Option<MergedPull>, GitHubError> {
        match self
            .send_for(repo, Purpose::Read, Call::get(format!("/repos/{}/pulls/{pull}", repo.full_name)))
            .await
        {
            Err(error) if error.status() == Some(404) => Ok(None),
            reply => reply?.json::<PullJson>()?.into_merged(repo),
        }
    }

    async fn find_own_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
    ) -> Result<Option<OwnCheck>, GitHubError> {
        let name = utf8_percent_encode(&key.name, ESCAPED);
        let path = format!(
            "/repos/{}/commits/{}/check-runs?check_name={name}&app_id={}&filter=all",
            repo.full_name, key.head, self.app_id
        );
        let runs: Vec<CheckRunJson> =
            self.list(Some(Scope::of(repo, Purpose::Check)), &path, Some("check_runs")).await?;
        let own = runs
            .into_iter()
            .filter(|run| run.external_id.as_deref() == Some(external_id))
            .max_by_key(|run| run.id);
        Ok(own.map(|run| OwnCheck { id: run.id, completed: run.status == "completed" }))
    }

    async fn queue_check(
        &self,
        repo: &RepoRef,
        key: &CheckKey,
        external_id: &str,
        details_url: Option<&str>,
    ) -> Result<u64, GitHubError> {
        let mut body = CheckWrite::queued().for_check(key).to_json();
        details_url.into_iter().for_each(|url| body["details_url"] = json!(url));
        body["name"] = json!(key.name);
        body["head_sha"] = json!(key.head);
        body["external_id"] = json!(external_id);
        let call = Call::post(format!("/repos/{}/check-runs", repo.full_name), body);
        Ok(self.send_for(repo, Purpose::Check, call).await?.json::<Id>()?.id)
    }

    async fn update_check(&self, repo: &RepoRef, run_id: u64, write: &CheckWrite) -> Result<(), GitHubError> {
        let call = Call::patch(format!("/repos/{}/check-runs/{run_id}", repo.full_name), write.to_json());
        self.send_for(repo, Purpose::Check, call.repeatable(write.is_repeatable())).await.map(drop)
    }
}
