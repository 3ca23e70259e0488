//! Who may send spans, and which repositories' runs their traces may link to.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName};
use futures::future::BoxFuture;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Lists the gate's repositories by id and `owner/name`. Of two with one name, the first has it now.
/// `None` if they cannot be read.
pub type Repositories = Arc<dyn Fn() -> BoxFuture<'static, Option<Vec<(u64, String)>>> + Send + Sync>;

#[derive(Clone)]
pub enum Senders {
    /// Without a token, the route is closed.
    WithTokens(Vec<IngestToken>, Repositories),
    /// Any program that can reach a loopback listener, but no web page.
    Loopback,
}

#[derive(Clone)]
pub struct IngestToken {
    pub secret: String,
    /// As `owner/name`. A token that names none belongs to the gate's repository, if that has only one.
    pub repositories: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotAdmitted {
    #[error("only programs on this machine may send spans, to localhost")]
    NotLocal,
    #[error("the receiver is closed, because MERGEGATE_INGEST_TOKEN is not set, nor MERGEGATE_INGEST_TOKENS")]
    Closed,
    #[error("send the ingest token as `Authorization: Bearer TOKEN`")]
    NoToken,
    /// Worth another try.
    #[error("the gate cannot read its list of repositories; its log says why")]
    NoRepositories,
}

impl Senders {
    /// Returns the ids of the repositories that the sender's token belongs to.
    pub(crate) async fn admit(&self, headers: &HeaderMap) -> Result<BTreeSet<u64>, NotAdmitted> {
        let Self::WithTokens(tokens, repositories) = self else {
            let is_local = !headers.contains_key(ORIGIN) && header(headers, HOST).is_some_and(is_loopback);
            return is_local.then(BTreeSet::new).ok_or(NotAdmitted::NotLocal);
        };
        let offered: Vec<_> = tokens.iter().filter(|token| offers(headers, &token.secret)).collect();
        if offered.is_empty() {
            return Err(if tokens.is_empty() { NotAdmitted::Closed } else { NotAdmitted::NoToken });
        }
        let known = repositories().await.ok_or(NotAdmitted::NoRepositories)?;
        Ok(offered.into_iter().flat_map(|token| token.ids_among(&known)).collect())
    }
}

impl IngestToken {
    fn ids_among(&self, known: &[(u64, String)]) -> Vec<u64> {
        let id_of = |name: &String| {
            known.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(id, _)| *id)
        };
        match known {
            [(only, _)] if self.repositories.is_empty() => vec![*only],
            _ => self.repositories.iter().filter_map(id_of).collect(),
        }
    }
}

pub(crate) fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Compares digests, so that not even the token's length shows in the time taken.
fn offers(headers: &HeaderMap, token: &str) -> bool {
    let offered = header(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
    offered.is_some_and(|(scheme, offered)| {
        scheme.eq_ignore_ascii_case("bearer")
            && bool::from(Sha256::digest(token).ct_eq(&Sha256::digest(offered)))
    })
}

/// Whether a `Host` header names this machine.
pub fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
