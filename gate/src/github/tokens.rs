//! Installation tokens, each narrowed to one purpose and one repository.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::error::GitHubError;
use super::transport::{Call, Caller, Transport};
use super::types::RepoRef;
use crate::lock;

/// A token lives for an hour. The rest is for a long fetch.
const REUSED_FOR: Duration = Duration::from_secs(35 * 60);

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
    pub(super) installation: u64,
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

#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<Scope, (String, Instant)>>);

impl Tokens {
    pub(super) async fn get(&self, transport: &Transport, scope: Scope) -> Result<String, GitHubError> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
        }
        if let Some((token, _)) = self.cache().get(&scope).filter(|(_, minted)| minted.elapsed() < REUSED_FOR)
        {
            return Ok(token.clone());
        }
        let mut body = json!({ "permissions": scope.purpose.permissions() });
        if let Some(id) = scope.repository {
            body["repository_ids"] = json!([id]);
        }
        let call = Call::post(format!("/app/installations/{}/access_tokens", scope.installation), body)
            .repeatable(true);
        let reply = transport.send(Caller::App, &call).await.map_err(|error| match error.status() {
            Some(403 | 404 | 422) => GitHubError::NoAccess(error.to_string()),
            _ => error,
        })?;
        let Minted { token } = reply.json()?;
        self.cache().insert(scope, (token.clone(), Instant::now()));
        Ok(token)
    }

    /// One dead token suggests that the installation's others are dead too.
    pub(super) fn forget(&self, installation: u64) {
        self.cache().retain(|scope, _| scope.installation != installation);
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<Scope, (String, Instant)>> {
        lock(&self.0)
    }
}
