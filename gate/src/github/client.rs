//! Sends calls as the App or as one of its installations, with tokens that are each narrowed to one purpose
//! and one repository.

use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use prometheus_client::registry::Registry;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{GitHubError, Result, unexpected};
use super::json::field;
use super::transport::{AppSettings, Call, Caller, GRAPHQL, Reply, SettingsError, Transport};
use super::types::RepoRef;

const MAX_PAGES: usize = 200;
pub(super) const PAGE_SIZE: usize = 100;
/// A token lives for an hour. The rest is for a long fetch.
const TOKENS_REUSED_FOR: Duration = Duration::from_secs(35 * 60);
const MAX_KNOWN_BYTES: u64 = 128 << 20;
/// For a known reply's key, its headers and its place in the cache.
const BYTES_BESIDE_A_BODY: usize = 2 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    List,
    Read,
    Fetch,
    Check,
    Answer,
    Chase,
    /// Optional: an App without it cannot read classic branch protection.
    ReadProtection,
}

impl Purpose {
    fn permissions(self) -> Value {
        match self {
            Self::List => json!({ "metadata": "read" }),
            Self::Read => json!({ "contents": "read", "pull_requests": "read" }),
            Self::Fetch => json!({ "contents": "read" }),
            Self::Check => json!({ "checks": "write" }),
            Self::Answer => json!({ "pull_requests": "write" }),
            Self::ReadProtection => json!({ "administration": "read" }),
            Self::Chase => json!({ "issues": "write" }),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    installation: u64,
    repository: Option<u64>,
    purpose: Purpose,
}

impl Scope {
    pub(super) fn listing(installation: u64) -> Self {
        Self { installation, repository: None, purpose: Purpose::List }
    }

    pub(super) fn of(repo: &RepoRef, purpose: Purpose) -> Self {
        Self { installation: repo.installation, repository: Some(repo.id), purpose }
    }
}

pub(super) fn escaped(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(text, ESCAPED)
}

pub struct AppClient {
    pub(super) app_id: u64,
    pub(super) transport: Transport,
    tokens: Cache<Scope, String>,
    /// Replies with an ETag, by path. Every read still asks GitHub, but one that finds nothing new costs no quota.
    known: Cache<(Option<Scope>, String), Arc<Reply>>,
}

impl AppClient {
    /// Sends nothing, so it works while GitHub is down.
    pub fn new(settings: &AppSettings) -> Result<Self, SettingsError> {
        let tokens = Cache::builder().time_to_live(TOKENS_REUSED_FOR).build();
        let known = Cache::builder().max_capacity(MAX_KNOWN_BYTES).eviction_policy(EvictionPolicy::lru());
        let known = known.weigher(|_, reply: &Arc<Reply>| (reply.body.len() + BYTES_BESIDE_A_BODY) as u32);
        let (transport, known) = (Transport::new(settings)?, known.build());
        Ok(Self { app_id: settings.app_id, transport, tokens, known })
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        let help = "Calls of GitHub's API, by status. A 304 costs no quota";
        registry.register("github_requests", help, self.transport.requests.clone());
    }

    pub(super) async fn token(&self, scope: Scope) -> Result<String> {
        if let Some(token) = self.tokens.get(&scope) {
            return Ok(token);
        }
        let mut body = json!({ "permissions": scope.purpose.permissions() });
        if let Some(id) = scope.repository {
            body["repository_ids"] = json!([id]);
        }
        let call = Call::post(format!("/app/installations/{}/access_tokens", scope.installation), body);
        let reply = self.transport.send(Caller::App, &Call { repeatable: true, ..call }).await;
        let reply = reply.map_err(|error| match error.status() {
            Some(403 | 404 | 422) => GitHubError::NoAccess(error.to_string()),
            _ => error,
        })?;
        let token: String = field(&reply.json()?, "/token")?;
        self.tokens.insert(scope, token.clone());
        Ok(token)
    }

    /// Without a scope, the call is the App's own.
    async fn send(&self, scope: Option<Scope>, call: &Call) -> Result<Reply> {
        let Some(scope) = scope else { return self.transport.send(Caller::App, call).await };
        let send = async || {
            let token = self.token(scope).await?;
            self.transport.send(Caller::Installation { id: scope.installation, token: &token }, call).await
        };
        match send().await {
            Err(error) if error.status() == Some(401) => {
                // One dead token suggests that the installation's others are dead too.
                let dead = self.tokens.iter().filter(|(other, _)| other.installation == scope.installation);
                dead.for_each(|(other, _)| self.tokens.invalidate(&*other));
                send().await
            }
            result => result,
        }
    }

    pub(super) async fn send_for(&self, repo: &RepoRef, purpose: Purpose, call: Call) -> Result<Reply> {
        self.send(Some(Scope::of(repo, purpose)), &call).await
    }

    pub(super) async fn read(&self, scope: Option<Scope>, path: &str) -> Result<Arc<Reply>> {
        let key = (scope, path.to_owned());
        let known = self.known.get(&key);
        let known_etag = known.as_ref().and_then(|known| known.header("etag")).map(str::to_owned);
        let reply = self.send(scope, &Call { known_etag, ..Call::get(path.to_owned()) }).await?;
        let reply = known.filter(|_| reply.is_unchanged()).unwrap_or_else(|| Arc::new(reply));
        if reply.header("etag").is_some() {
            self.known.insert(key, Arc::clone(&reply));
        }
        Ok(reply)
    }

    /// Reads a path below the repository.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        repo: &RepoRef,
        purpose: Purpose,
        path: &str,
    ) -> Result<T> {
        self.read(Some(Scope::of(repo, purpose)), &repo.path(path)).await?.json()
    }

    /// Every item of a list below the repository.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        repo: &RepoRef,
        purpose: Purpose,
        path: &str,
    ) -> Result<Vec<T>> {
        self.pages(Some(Scope::of(repo, purpose)), &repo.path(path), None, |_| false).await
    }

    /// The App's installations, suspended ones too.
    pub(super) async fn list_installations<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.pages(None, "/app/installations", None, |_| false).await
    }

    /// The items of a list, which is each whole reply or the part at `pointer`, up to a page that ends in one
    /// that `is_enough`. Pages are counted here, so that no URL in a reply is ever sent a token.
    pub(super) async fn pages<T: DeserializeOwned>(
        &self,
        scope: Option<Scope>,
        path: &str,
        pointer: Option<&str>,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let reply =
                self.read(scope, &format!("{path}{separator}per_page={PAGE_SIZE}&page={page}")).await?;
            let found: Vec<T> = pointer.map_or_else(|| reply.json(), |at| field(&reply.json()?, at))?;
            // A full page keeps its ETag when a new one starts after it, so its stored links prove nothing.
            let has_more = found.len() == PAGE_SIZE || reply.has_next_page();
            items.extend(found);
            if !has_more || items.last().is_some_and(&is_enough) {
                return Ok(items);
            }
        }
        Err(unexpected(&format!("{path} has more than {MAX_PAGES} pages")))
    }

    /// Asks GraphQL for `fields` of one pull request. An answer with any error is no answer.
    /// It is sent once, since its callers can wait for the next read.
    pub(super) async fn query(&self, repo: &RepoRef, pull: u64, fields: &str) -> Result<Value> {
        let (owner, name) = repo.full_name.split_once('/').unwrap_or_default();
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!) {{ \
             repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
        );
        let body = json!({ "query": query, "variables": { "owner": owner, "name": name, "number": pull } });
        let reply: Value =
            self.send_for(repo, Purpose::Read, Call::post(GRAPHQL.into(), body)).await?.json()?;
        if let Some(error) = reply["errors"].get(0) {
            let message = error["message"].as_str().unwrap_or("no message").chars().take(300).collect();
            return Err(GitHubError::Refused { request: "a GraphQL query".into(), status: 200, message });
        }
        field(&reply, "/data/repository/pullRequest")
    }
}
