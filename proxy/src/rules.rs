//! Decides where a run may connect, and which credential a request gets.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::Method;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use mergegate_core::Hosts;
use tokio::time::timeout;
use url::{Host, Url};

use crate::address;
use crate::defaults::Defaults;
use crate::outbound::Outbound;
use crate::registry::{Kind, Registry};
use crate::report::Refusal;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CARGO_CONFIG_BYTES: usize = 64 * 1024;

pub(crate) struct Rules {
    pub(crate) policy_hosts: Option<Hosts>,
    pub(crate) operator_hosts: Option<Hosts>,
    pub(crate) registries: Vec<Registry>,
    pub(crate) defaults: Defaults,
    pub(crate) outbound: Outbound,
}

pub(crate) enum Route {
    /// The proxy reads each request, so that it can add a credential and refuse a write.
    Registry,
    /// To one of these addresses, which were judged, and to no other.
    Public(Vec<SocketAddr>),
    /// The operator's proxy resolves a name that the operator has allowed.
    ByName,
}

impl Rules {
    pub(crate) async fn route(&self, url: &Url) -> Result<Route, Refusal> {
        let has_upstream = self.outbound.has_upstream_for(url);
        for index in self.registries.iter().filter(|registry| registry.has_origin_of(url)) {
            self.find_downloads(index).await;
        }
        if !self.is_configured(url) {
            let route = self.public_route(url, has_upstream).await;
            // Asking the package managers takes time, and matters only here.
            if (route.is_ok() && !has_upstream) || !self.is_default(url).await {
                return route;
            }
        }
        let has_credential = self.configured().any(|it| it.has_origin_of(url) && it.credential.is_some());
        if has_credential || has_upstream || url.scheme() == "http" || url.domain().is_none() {
            return Ok(Route::Registry);
        }
        Ok(public_addresses(url).await.map_or(Route::Registry, Route::Public))
    }

    pub(crate) fn is_configured(&self, url: &Url) -> bool {
        self.configured().any(|registry| registry.has_origin_of(url))
    }

    /// That of the registry with the longest path.
    pub(crate) fn credential(&self, url: &Url) -> Option<&HeaderValue> {
        let covering =
            self.configured().filter(|registry| registry.credential.is_some() && registry.covers(url));
        covering.max_by_key(|registry| registry.url.path().len())?.credential.as_ref()
    }

    fn configured(&self) -> impl Iterator<Item = &Registry> {
        self.registries
            .iter()
            .chain(self.registries.iter().filter_map(|index| Some(&**index.downloads.get()?)))
    }

    async fn is_default(&self, url: &Url) -> bool {
        if url.scheme() != "https" || url.port().is_some() || url.domain().is_none() {
            return false;
        }
        let defaults = self.defaults.registries().await;
        if defaults.iter().any(|registry| registry.has_origin_of(url)) {
            return true;
        }
        for index in defaults {
            if self.find_downloads(index).await.is_some_and(|downloads| downloads.has_origin_of(url)) {
                return true;
            }
        }
        false
    }

    async fn public_route(&self, url: &Url, has_upstream: bool) -> Result<Route, Refusal> {
        let allows = |hosts: &Hosts| hosts.allows(url.host_str().unwrap_or_default());
        // Before any lookup, which itself carries a name to the outside.
        if !self.policy_hosts.as_ref().is_none_or(allows) {
            return Err(Refusal::NotInPolicy);
        }
        if !self.operator_hosts.as_ref().is_none_or(allows) {
            return Err(Refusal::NotAllowedByOperator);
        }
        let is_vouched_for = self.operator_hosts.is_some();
        match public_addresses(url).await {
            Ok(_) | Err(Refusal::NoAddress) if has_upstream && is_vouched_for => Ok(Route::ByName),
            Err(Refusal::NoAddress) if has_upstream => Err(Refusal::NotVouchedFor),
            found => found.map(Route::Public),
        }
    }

    /// Where a cargo registry keeps its files. After a failure, the next request asks again.
    async fn find_downloads<'a>(&self, index: &'a Registry) -> Option<&'a Registry> {
        if index.kind != Kind::Cargo {
            return None;
        }
        let ask = || async { self.ask_for_downloads(index).await.map(Box::new).ok_or(()) };
        Some(index.downloads.get_or_try_init(ask).await.ok()?)
    }

    async fn ask_for_downloads(&self, index: &Registry) -> Option<Registry> {
        let url = index.url.join("config.json").ok()?;
        let credential = self.credential(&url).cloned();
        let headers = credential.iter().map(|credential| (AUTHORIZATION, credential.clone())).collect();
        let request = self.outbound.for_registries.get(url).headers(headers).timeout(LOOKUP_TIMEOUT);
        let body = reqwest::Body::from(request.send().await.ok()?);
        let body = Limited::new(body, MAX_CARGO_CONFIG_BYTES).collect().await.ok()?.to_bytes();
        let config: serde_json::Value = serde_json::from_slice(&body).ok()?;
        // It can be a template, such as `/files/{crate}/{version}`.
        let template = config["dl"].as_str()?;
        let fixed = template.split_once('{').and_then(|(start, _)| Some(start.rsplit_once('/')?.0));
        let url = Url::parse(fixed.unwrap_or(template)).ok()?;
        Some(Registry::new(&url, Kind::Other, credential.filter(|_| index.has_origin_of(&url))))
    }
}

async fn public_addresses(url: &Url) -> Result<Vec<SocketAddr>, Refusal> {
    let port = url.port_or_known_default().ok_or(Refusal::NoAddress)?;
    let mut found: Vec<SocketAddr> = match url.host().ok_or(Refusal::NoAddress)? {
        Host::Ipv4(address) => vec![(IpAddr::V4(address), port).into()],
        Host::Ipv6(address) => vec![(IpAddr::V6(address), port).into()],
        // RFC 6761 asks that such a name is not looked up.
        Host::Domain(name) if name.ends_with(".invalid") => return Err(Refusal::NoAddress),
        Host::Domain(name) => match timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, port))).await {
            Ok(Ok(found)) => found.collect(),
            _ => return Err(Refusal::NoAddress),
        },
    };
    let own = address::own_networks().map_err(|_| Refusal::NoAddress)?;
    found.retain(|found| address::is_public(found.ip(), &own));
    if found.is_empty() { Err(Refusal::NotPublic) } else { Ok(found) }
}

/// git's fetch and npm's audit are reads, though they use POST.
pub(crate) fn is_read(method: &Method, url: &Url, headers: &HeaderMap) -> bool {
    let posts = |kind: &str, ends: &[&str]| {
        method == Method::POST
            && url.query().is_none()
            && headers.get_all(CONTENT_TYPE).iter().eq([kind])
            && ends.iter().any(|end| url.path().ends_with(end))
    };
    let audits = [
        "/-/npm/v1/security/advisories/bulk",
        "/-/npm/v1/security/audits",
        "/-/npm/v1/security/audits/quick",
    ];
    [Method::GET, Method::HEAD].contains(method)
        || posts("application/x-git-upload-pack-request", &["/git-upload-pack"])
        || posts("application/json", &audits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetch_is_a_read_and_a_push_is_not() {
        let reads = |path: &str, kind: &'static str| {
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
            is_read(&Method::POST, &format!("https://one.example/{path}").parse().unwrap(), &headers)
        };
        assert!(reads("index/git-upload-pack", "application/x-git-upload-pack-request"));
        assert!(!reads("index/git-receive-pack", "application/x-git-receive-pack-request"));
        assert!(!reads("index/git-upload-pack", "multipart/form-data"));
        assert!(!reads("index/git-upload-pack?_method=PUT", "application/x-git-upload-pack-request"));
    }
}
