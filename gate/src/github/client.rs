//! Sends calls as the App or as one of its installations, and reads lists page by page.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use prometheus_client::registry::Registry;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::GitHubError;
use super::json::unexpected;
use super::revalidation::KnownReplies;
use super::tokens::{Purpose, Scope, Tokens};
use super::transport::{AppSettings, Call, Caller, Reply, SettingsError, Transport};
use super::types::RepoRef;

const MAX_PAGES: usize = 200;
pub(super) const PAGE_SIZE: usize = 100;
pub(super) const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

pub struct AppClient {
    pub(super) app_id: u64,
    pub(super) transport: Transport,
    pub(super) tokens: Tokens,
    known: KnownReplies,
}

impl AppClient {
    /// Sends nothing, so it works while GitHub is down.
    pub fn new(settings: &AppSettings) -> Result<Self, SettingsError> {
        Ok(Self {
            app_id: settings.app_id,
            transport: Transport::new(settings)?,
            tokens: Tokens::default(),
            known: KnownReplies::default(),
        })
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.transport.requests.register(
            registry,
            "github_requests",
            "Calls of GitHub's API, by status. A 304 costs no quota",
        );
    }

    /// Without a scope, the call is the App's own.
    pub(super) async fn send(&self, scope: Option<Scope>, call: Call) -> Result<Arc<Reply>, GitHubError> {
        self.known.revalidate(scope, call, async |call| self.send_as(scope, &call).await).await
    }

    async fn send_as(&self, scope: Option<Scope>, call: &Call) -> Result<Reply, GitHubError> {
        let Some(scope) = scope else { return self.transport.send(Caller::App, call).await };
        let send = async || {
            let token = self.tokens.get(&self.transport, scope).await?;
            self.transport.send(Caller::Installation { id: scope.installation, token: &token }, call).await
        };
        match send().await {
            Err(error) if error.status() == Some(401) => {
                self.tokens.forget(scope.installation);
                send().await
            }
            result => result,
        }
    }

    pub(super) async fn send_for(
        &self,
        repo: &RepoRef,
        purpose: Purpose,
        call: Call,
    ) -> Result<Arc<Reply>, GitHubError> {
        self.send(Some(Scope::of(repo, purpose)), call).await
    }

    /// Every item of a list, which is the whole reply or its `field`. Pages are counted here, so that no
    /// URL in a reply is ever sent a token.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        scope: Option<Scope>,
        path: &str,
        field: Option<&str>,
    ) -> Result<Vec<T>, GitHubError> {
        self.list_until(scope, path, field, |_| false).await
    }

    /// Asks for no page after one that ends in an item that `is_enough`.
    pub(super) async fn list_until<T: DeserializeOwned>(
        &self,
        scope: Option<Scope>,
        path: &str,
        field: Option<&str>,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, GitHubError> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            let reply = self
                .send(scope, Call::get(format!("{path}{separator}per_page={PAGE_SIZE}&page={page}")))
                .await?;
            let found = match field {
                None => reply.json()?,
                Some(field) => Vec::<T>::deserialize(&reply.json::<Value>()?[field])
                    .map_err(|error| unexpected(&format!("{path}: {error}")))?,
            };
            // A full page keeps its ETag when a new one starts after it, so its stored links prove nothing.
            let has_more = found.len() == PAGE_SIZE || reply.has_next_page();
            items.extend(found);
            if !has_more || items.last().is_some_and(&is_enough) {
                return Ok(items);
            }
        }
        Err(unexpected(&format!("{path} has more than {MAX_PAGES} pages")))
    }
}
