//! A GitHub client that only reads how the App and its repositories are set up. None of it reaches a verdict.

use std::sync::Arc;

use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use serde_json::Value;

use super::client::{AppClient, ESCAPED};
use super::error::GitHubError;
use super::json::{RepositoryJson, unexpected};
use super::tokens::{Purpose, Scope};
use super::transport::{Call, Caller, Reply};
use super::types::{RepoRef, is_full_name};
use crate::check::check_name;

/// It has no `Debug`, so that the token cannot be logged.
pub struct Inspection {
    client: AppClient,
    /// A repository admin's. GitHub shows them protection that it hides from the App.
    personal_token: Option<String>,
}

impl Inspection {
    pub fn new(client: AppClient, personal_token: Option<String>) -> Self {
        Self { client, personal_token }
    }

    /// The check that a branch should require.
    pub fn check_name(branch: &str, default_branch: &str) -> String {
        check_name(branch, default_branch)
    }

    pub fn is_repository_name(text: &str) -> bool {
        is_full_name(text)
    }

    pub fn app_id(&self) -> u64 {
        self.client.app_id
    }

    async fn read(&self, scope: Option<Scope>, path: String) -> Result<Value, GitHubError> {
        self.client.send(scope, Call::get(path)).await?.json()
    }

    async fn read_as_admin(
        &self,
        repo: &RepoRef,
        otherwise: Purpose,
        path: &str,
    ) -> Result<Value, GitHubError> {
        let call = Call::get(format!("/repos/{}/{path}", repo.full_name));
        let reply: Arc<Reply> = match &self.personal_token {
            Some(token) => {
                let caller = Caller::Installation { id: repo.installation, token };
                self.client.transport.send(caller, &call).await?.into()
            }
            None => self.client.send_for(repo, otherwise, call).await?,
        };
        reply.json()
    }

    pub async fn app(&self) -> Result<Value, GitHubError> {
        self.read(None, "/app".into()).await
    }

    /// Suspended ones too.
    pub async fn installations(&self) -> Result<Vec<Value>, GitHubError> {
        self.client.list(None, "/app/installations", None).await
    }

    /// `None` if the App has no webhook.
    pub async fn webhook(&self) -> Result<Option<Value>, GitHubError> {
        if_found(self.read(None, "/app/hook/config".into()).await)
    }

    /// The latest, newest first.
    pub async fn deliveries(&self, most: usize) -> Result<Vec<Value>, GitHubError> {
        self.client.send(None, Call::get(format!("/app/hook/deliveries?per_page={most}"))).await?.json()
    }

    /// The repository and its default branch. `None` if the App is not installed on one of that name.
    pub async fn repository(&self, full_name: &str) -> Result<Option<(RepoRef, String)>, GitHubError> {
        if !is_full_name(full_name) {
            return Ok(None);
        }
        let found = if_found(self.read(None, format!("/repos/{full_name}/installation")).await)?;
        let Some(found) = found else { return Ok(None) };
        let installation = found["id"].as_u64().ok_or_else(|| unexpected("an installation has no id"))?;
        let call = Call::get(format!("/repos/{full_name}"));
        let RepositoryJson { id, default_branch, .. } =
            self.client.send(Some(Scope::listing(installation)), call).await?.json()?;
        Ok(Some((RepoRef { installation, id, full_name: full_name.to_owned() }, default_branch)))
    }

    pub async fn branch_names(&self, repo: &RepoRef) -> Result<Vec<String>, GitHubError> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let path = format!("/repos/{}/branches", repo.full_name);
        let all: Vec<Named> = self.client.list(Some(Scope::of(repo, Purpose::Fetch)), &path, None).await?;
        Ok(all.into_iter().map(|branch| branch.name).collect())
    }

    /// With a summary of its classic protection. `None` if there is no such branch.
    pub async fn branch(&self, repo: &RepoRef, branch: &str) -> Result<Option<Value>, GitHubError> {
        let path = format!("/repos/{}/branches/{}", repo.full_name, utf8_percent_encode(branch, ESCAPED));
        if_found(self.read(Some(Scope::of(repo, Purpose::Fetch)), path).await)
    }

    /// `None` if the branch has no such file.
    pub async fn file(&self, repo: &RepoRef, branch: &str, file: &str) -> Result<Option<Value>, GitHubError> {
        let (file, branch) = (utf8_percent_encode(file, ESCAPED), utf8_percent_encode(branch, ESCAPED));
        let path = format!("/repos/{}/contents/{file}?ref=refs/heads/{branch}", repo.full_name);
        if_found(self.read(Some(Scope::of(repo, Purpose::Fetch)), path).await)
    }

    /// The rules of every active ruleset that covers the branch.
    pub async fn rules(&self, repo: &RepoRef, branch: &str) -> Result<Vec<Value>, GitHubError> {
        let path =
            format!("/repos/{}/rules/branches/{}", repo.full_name, utf8_percent_encode(branch, ESCAPED));
        self.client.list(Some(Scope::of(repo, Purpose::List)), &path, None).await
    }

    /// It has `bypass_actors` only for someone who may edit it.
    pub async fn ruleset(&self, repo: &RepoRef, id: u64) -> Result<Value, GitHubError> {
        self.read_as_admin(repo, Purpose::List, &format!("rulesets/{id}")).await
    }

    pub async fn classic_protection(&self, repo: &RepoRef, branch: &str) -> Result<Value, GitHubError> {
        let path = format!("branches/{}/protection", utf8_percent_encode(branch, ESCAPED));
        self.read_as_admin(repo, Purpose::ReadProtection, &path).await
    }
}

/// After a rename, the old name redirects.
fn if_found(result: Result<Value, GitHubError>) -> Result<Option<Value>, GitHubError> {
    match result {
        Err(error) if matches!(error.status(), Some(301 | 404)) => Ok(None),
        result => result.map(Some),
    }
}
