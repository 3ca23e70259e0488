//! A GitHub client that only reads how the App and its repositories are set up. None of it reaches a verdict.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{AppClient, Purpose, Scope, escaped};
use super::error::{Result, absent_on};
use super::json::{Id, RepositoryJson, field};
use super::transport::{Call, Caller};
use super::types::{RepoRef, is_full_name};

/// After a rename, the old name redirects.
const NOT_FOUND: &[u16] = &[301, 404];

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

    pub fn app_id(&self) -> u64 {
        self.client.app_id
    }

    async fn read_as_app<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.read(None, path).await?.json()
    }

    async fn read_as_admin(&self, repo: &RepoRef, otherwise: Purpose, path: &str) -> Result<Value> {
        let Some(token) = &self.personal_token else { return self.client.get(repo, otherwise, path).await };
        let caller = Caller::Installation { id: repo.installation, token };
        self.client.transport.send(caller, &Call::get(repo.path(path))).await?.json()
    }

    pub async fn app(&self) -> Result<Value> {
        self.read_as_app("/app").await
    }

    /// Suspended ones too.
    pub async fn installations(&self) -> Result<Vec<Value>> {
        self.client.list_installations().await
    }

    /// `None` if the App has no webhook.
    pub async fn webhook(&self) -> Result<Option<Value>> {
        absent_on(NOT_FOUND, self.read_as_app("/app/hook/config").await)
    }

    /// The latest, newest first.
    pub async fn deliveries(&self, most: usize) -> Result<Vec<Value>> {
        self.read_as_app(&format!("/app/hook/deliveries?per_page={most}")).await
    }

    /// The repository and its default branch. `None` if the App is not installed on one of that name.
    pub async fn repository(&self, full_name: &str) -> Result<Option<(RepoRef, String)>> {
        if !is_full_name(full_name) {
            return Ok(None);
        }
        let found = self.read_as_app(&format!("/repos/{full_name}/installation")).await;
        let Some(Id { id: installation }) = absent_on(NOT_FOUND, found)? else { return Ok(None) };
        let reply =
            self.client.read(Some(Scope::listing(installation)), &format!("/repos/{full_name}")).await?;
        let RepositoryJson { id, default_branch, .. } = reply.json()?;
        Ok(Some((RepoRef { installation, id, full_name: full_name.to_owned() }, default_branch)))
    }

    pub async fn branch_names(&self, repo: &RepoRef) -> Result<Vec<String>> {
        let branches = self.client.list(repo, Purpose::Fetch, "branches").await?;
        branches.iter().map(|branch| field(branch, "/name")).collect()
    }

    /// With a summary of its classic protection. `None` if there is no such branch.
    pub async fn branch(&self, repo: &RepoRef, branch: &str) -> Result<Option<Value>> {
        let path = format!("branches/{}", escaped(branch));
        absent_on(NOT_FOUND, self.client.get(repo, Purpose::Fetch, &path).await)
    }

    /// `None` if the branch has no such file.
    pub async fn file(&self, repo: &RepoRef, branch: &str, file: &str) -> Result<Option<Value>> {
        let path = format!("contents/{}?ref=refs/heads/{}", escaped(file), escaped(branch));
        absent_on(NOT_FOUND, self.client.get(repo, Purpose::Fetch, &path).await)
    }

    /// The rules of every active ruleset that covers the branch.
    pub async fn rules(&self, repo: &RepoRef, branch: &str) -> Result<Vec<Value>> {
        self.client.list(repo, Purpose::List, &format!("rules/branches/{}", escaped(branch))).await
    }

    /// It has `bypass_actors` only for someone who may edit it.
    pub async fn ruleset(&self, repo: &RepoRef, id: u64) -> Result<Value> {
        self.read_as_admin(repo, Purpose::List, &format!("rulesets/{id}")).await
    }

    pub async fn classic_protection(&self, repo: &RepoRef, branch: &str) -> Result<Value> {
        let path = format!("branches/{}/protection", escaped(branch));
        self.read_as_admin(repo, Purpose::ReadProtection, &path).await
    }
}
