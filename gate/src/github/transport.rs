//! The one layer that owns timeouts, retries and rate limits.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use http::header::{AUTHORIZATION, IF_NONE_MATCH};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use mergegate_core::words::root_cause;
use octocrab::Octocrab;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::connection::http_client;
use super::creations::Creations;
use super::error::{GitHubError, Result};
use crate::metrics::{Tally, count};

const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// GitHub allows 100, and a sweep wakes every repository at once.
const REQUESTS_AT_ONCE: usize = 64;
const MAX_REPLY_BYTES: usize = 64 << 20;
pub(super) const GRAPHQL: &str = "/graphql";
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// It has no `Debug`, so the key cannot slip into a log.
pub struct AppSettings {
    pub api_url: String,
    pub app_id: u64,
    pub private_key_pem: String,
}

/// No retry helps: the operator has to change a setting.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("`{0}` is not a usable URL for GitHub's API")]
    Url(String),
    #[error("the App's private key is not an RSA private key in PEM form")]
    Key,
    #[error("{}", root_cause(&**.0))]
    Client(Box<dyn Error + Send + Sync>),
}

#[derive(Clone, Copy)]
pub(super) enum Caller<'a> {
    App,
    Installation { id: u64, token: &'a str },
}

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) body: Option<Value>,
    pub(super) repeatable: bool,
    pub(super) known_etag: Option<String>,
}

impl Call {
    pub(super) fn get(path: String) -> Self {
        Self { method: Method::GET, path, body: None, repeatable: true, known_etag: None }
    }

    pub(super) fn patch(path: String, body: Value) -> Self {
        Self { method: Method::PATCH, path, body: Some(body), repeatable: true, known_etag: None }
    }

    /// Sent once: a POST that was answered with an error may still have been carried out.
    pub(super) fn post(path: String, body: Value) -> Self {
        Self { method: Method::POST, path, body: Some(body), repeatable: false, known_etag: None }
    }
}

pub(super) struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // The error's own text can quote the reply, and a reply can hold a token.
        let odd = |column| {
            GitHubError::Unavailable(format!("its reply is not the expected JSON, at column {column}"))
        };
        serde_json::from_slice(&self.body).map_err(|error| odd(error.column()))
    }

    pub(super) fn has_next_page(&self) -> bool {
        self.header("link").is_some_and(|links| links.contains("rel=\"next\""))
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.status == StatusCode::NOT_MODIFIED
    }

    fn number(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    fn until_reset(&self) -> Option<Duration> {
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        let seconds = self.number("x-ratelimit-reset")?.saturating_sub(now).saturating_add(1);
        Some(Duration::from_secs(seconds).min(LONGEST_PAUSE))
    }

    /// How long what is left of the quota must be saved for verdicts.
    fn scarcity(&self) -> Option<Duration> {
        let is_scarce = self.number("x-ratelimit-remaining")? < self.number("x-ratelimit-limit")? / 5;
        self.until_reset().filter(|_| is_scarce)
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The id of a renamed repository. The address itself is never followed.
    fn moved_to(&self) -> Option<u64> {
        let location = self.header("location").filter(|_| self.status == StatusCode::MOVED_PERMANENTLY)?;
        location.rsplit_once("/repositories/")?.1.split(['/', '?']).next()?.parse().ok()
    }

    fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        body["message"].as_str().unwrap_or("no message").chars().take(300).collect()
    }

    fn pause(&self) -> Option<Duration> {
        if !matches!(self.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
            return None;
        }
        let until_reset = self.until_reset().filter(|_| self.number("x-ratelimit-remaining") == Some(0));
        let asked = self.number("retry-after").map(Duration::from_secs).or(until_reset);
        let is_limit = self.status == StatusCode::TOO_MANY_REQUESTS || self.message().contains("rate limit");
        asked.or(is_limit.then_some(DEFAULT_PAUSE)).map(|pause| pause.min(LONGEST_PAUSE))
    }
}

pub(super) struct Transport {
    pub(super) requests: Tally,
    pub(super) creations: Creations,
    in_flight: Semaphore,
    /// Signs each request with the App's JWT.
    as_app: Octocrab,
    /// Sends the token that it is given: octocrab's own installation tokens cannot be narrowed.
    with_token: Octocrab,
    /// What Enterprise Server has between the root of its APIs and a REST path.
    rest_prefix: &'static str,
    silent_until: Deadlines,
    scarce_until: Deadlines,
}

/// By installation; `None` is the App itself.
type Deadlines = Mutex<HashMap<Option<u64>, Instant>>;

fn time_left(until: &Deadlines, account: Option<u64>) -> Option<Duration> {
    until.lock().get(&account)?.checked_duration_since(Instant::now())
}

impl Transport {
    pub(super) fn new(settings: &AppSettings) -> Result<Self, SettingsError> {
        let api_url = settings.api_url.trim_end_matches('/');
        let rest_prefix = if api_url.ends_with("/api/v3") { "/v3" } else { "" };
        let root = api_url.strip_suffix(rest_prefix).unwrap_or(api_url);
        let builder = || Octocrab::builder().base_uri(root);
        let bad_url = |_| SettingsError::Url(settings.api_url.clone());
        let as_app =
            builder().map_err(bad_url)?.app_from_rsa_pem(settings.app_id.into(), &settings.private_key_pem);
        let as_app = as_app.ok().filter(|_| settings.private_key_pem.contains("PRIVATE KEY"));
        let as_app = as_app.ok_or(SettingsError::Key)?;
        let bad_client = |error: octocrab::Error| SettingsError::Client(error.into());
        let http = http_client(api_url).build().map_err(|error| SettingsError::Client(error.into()))?;
        Ok(Self {
            as_app: as_app.build_with_reqwest(http.clone()).map_err(bad_client)?,
            with_token: builder().map_err(bad_url)?.build_with_reqwest(http).map_err(bad_client)?,
            creations: Creations::default(),
            rest_prefix,
            requests: Tally::default(),
            in_flight: Semaphore::new(REQUESTS_AT_ONCE),
            silent_until: Mutex::default(),
            scarce_until: Mutex::default(),
        })
    }

    /// Refuses while less than a fifth of the installation's quota is left, and during a pause.
    pub(super) fn spare_quota(&self, installation: u64) -> Result<()> {
        let account = Some(installation);
        let pause = time_left(&self.scarce_until, account).max(time_left(&self.silent_until, account));
        pause.map_or(Ok(()), |pause| Err(GitHubError::RateLimited(pause)))
    }

    pub(super) async fn send(&self, caller: Caller<'_>, call: &Call) -> Result<Reply> {
        let mut delays = RETRY_DELAYS.into_iter().filter(|_| call.repeatable);
        loop {
            match (self.send_once(caller, call).await, delays.next()) {
                (Err(GitHubError::Unavailable(_)), Some(delay)) => tokio::time::sleep(delay).await,
                (result, _) => return result,
            }
        }
    }

    /// Refuses during a pause, and does not wait it out: what the caller has read would be stale by then.
    async fn send_once(&self, caller: Caller<'_>, call: &Call) -> Result<Reply> {
        let _in_flight = self.in_flight.acquire().await;
        let account = if let Caller::Installation { id, .. } = caller { Some(id) } else { None };
        if let Some(remaining) = time_left(&self.silent_until, account) {
            return Err(GitHubError::RateLimited(remaining));
        }
        let request = format!("{} {}", call.method, call.path);
        let reply = tokio::time::timeout(TIMEOUT, self.exchange(caller, call)).await;
        let reply = reply.unwrap_or_else(|_| Err("no answer in time".into()));
        count(&self.requests, "status", reply.as_ref().map_or("none", |reply| reply.status.as_str()));
        let reply =
            reply.map_err(|error| GitHubError::Unavailable(format!("{request}: {}", root_cause(&*error))))?;
        if let Some(installation) = account.filter(|_| reply.number("x-ratelimit-limit").is_some()) {
            self.creations.note_limits(installation);
        }
        // GraphQL has a quota of its own.
        if let Some(pause) = reply.scarcity().filter(|_| call.path != GRAPHQL) {
            self.scarce_until.lock().insert(account, Instant::now() + pause);
        }
        if let Some(pause) = reply.pause() {
            self.silent_until.lock().insert(account, Instant::now() + pause);
            Err(GitHubError::RateLimited(pause))
        } else if reply.status.is_server_error() {
            Err(GitHubError::Unavailable(format!("{request}: {}", reply.status)))
        } else if reply.status.is_success() || (reply.is_unchanged() && call.known_etag.is_some()) {
            Ok(reply)
        } else if let Some(id) = reply.moved_to() {
            Err(GitHubError::Moved(id))
        } else {
            Err(GitHubError::Refused { request, status: reply.status.as_u16(), message: reply.message() })
        }
    }

    async fn exchange(&self, caller: Caller<'_>, call: &Call) -> Result<Reply, Box<dyn Error + Send + Sync>> {
        let prefix = if call.path == GRAPHQL { "" } else { self.rest_prefix };
        let request = http::Request::builder().method(&call.method).uri(format!("{prefix}{}", call.path));
        let request =
            call.known_etag.iter().fold(request, |request, etag| request.header(IF_NONE_MATCH, etag));
        let (client, request) = match caller {
            Caller::App => (&self.as_app, request),
            Caller::Installation { token, .. } => {
                let mut bearer = http::HeaderValue::from_str(&format!("Bearer {token}"))?;
                bearer.set_sensitive(true);
                (&self.with_token, request.header(AUTHORIZATION, bearer))
            }
        };
        let (parts, body) =
            client.execute(client.build_request(request, call.body.as_ref())?).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes().into();
        Ok(Reply { status: parts.status, headers: parts.headers, body })
    }
}
