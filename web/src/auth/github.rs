//! Signs people in with GitHub, and asks with their own token what they may see. It spends none of the App's quota.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mergegate_core::words::root_cause;
use mergegate_gate::github::{RepoRef, http_client};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, ETAG, HeaderValue, IF_NONE_MATCH};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::parts::link;

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Right {
    #[strum(serialize = "no")]
    None,
    Read,
    Write,
}

/// The visitor reads these, so they quote no address and no token.
#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    #[error("The sign-in was declined on GitHub.")]
    Declined,
    #[error("GitHub refused the sign-in. Check the App's callback URL.")]
    Callback,
    #[error("GitHub refused the sign-in: {0}.")]
    Refused(String),
    #[error("GitHub did not say who you are.")]
    NoLogin,
    #[error("GitHub answered {0}.")]
    Status(StatusCode),
    #[error("GitHub could not be reached.")]
    Unreachable(#[from] reqwest::Error),
}

type Result<T, E = SignInError> = std::result::Result<T, E>;

pub struct GitHubApp {
    pub api_url: String,
    pub client_id: String,
    pub client_secret: String,
}

pub struct GitHubUsers {
    client: Client,
    app: GitHubApp,
    /// Without one, GitHub uses the App's first callback URL.
    callback: Option<String>,
}

pub struct Person {
    pub login: String,
    token: String,
    /// By repository id.
    answers: Mutex<HashMap<u64, Answer>>,
    revoked: AtomicBool,
}

#[derive(Clone)]
struct Answer {
    right: Right,
    /// An answer that has not changed costs the person no quota.
    etag: Option<HeaderValue>,
    asked: Instant,
}

impl Person {
    pub fn new(login: String, token: String) -> Self {
        Self { login, token, answers: Mutex::default(), revoked: AtomicBool::new(false) }
    }

    pub fn has_revoked(&self) -> bool {
        self.revoked.load(Ordering::Relaxed)
    }
}

impl GitHubUsers {
    pub fn new(app: GitHubApp, callback: Option<String>) -> reqwest::Result<Self> {
        let same_origin = Policy::custom(|attempt| {
            let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
            let may_follow = stays && attempt.previous().len() <= MOST_REDIRECTS;
            if may_follow { attempt.follow() } else { attempt.stop() }
        });
        let client = http_client(&app.api_url).timeout(TIMEOUT).redirect(same_origin);
        Ok(Self { client: client.build()?, app, callback })
    }

    pub fn authorize_url(&self, state: &str, verifier: &str) -> String {
        let query = [
            ("client_id", &*self.app.client_id),
            ("redirect_uri", self.callback.as_deref().unwrap_or_default()),
            ("state", state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
            ("code_challenge_method", "S256"),
        ];
        link(&self.oauth_url("authorize"), &query)
    }

    fn oauth_url(&self, step: &str) -> String {
        format!("{}/login/oauth/{step}", web_url_of(&self.app.api_url))
    }

    pub async fn sign_in(&self, code: &str, verifier: &str) -> Result<Person> {
        let mut form = vec![
            ("client_id", &*self.app.client_id),
            ("client_secret", &self.app.client_secret),
            ("code", code),
            ("code_verifier", verifier),
        ];
        form.extend(self.callback.as_deref().map(|callback| ("redirect_uri", callback)));
        let exchange = self.client.post(self.oauth_url("access_token")).form(&form);
        let granted = json(exchange.header(ACCEPT, "application/json")).await?;
        let refused = || SignInError::Refused(granted["error"].as_str().unwrap_or("no token came").into());
        let token = granted["access_token"].as_str().ok_or_else(refused)?;
        let user = json(self.get("user", token)).await?;
        let login = user["login"].as_str().ok_or(SignInError::NoLogin)?;
        Ok(Person::new(login.to_owned(), token.to_owned()))
    }

    fn get(&self, path: &str, token: &str) -> RequestBuilder {
        let request = self.client.get(format!("{}/{path}", self.app.api_url.trim_end_matches('/')));
        request.bearer_auth(token)
    }

    pub async fn right(&self, person: &Person, repo: &RepoRef, believed_for: Duration) -> Result<Right> {
        let last = person.answers.lock().get(&repo.id).cloned();
        if let Some(last) = last.as_ref().filter(|last| last.asked.elapsed() < believed_for) {
            return Ok(last.right);
        }
        let answer = self.ask(person, repo, last).await.inspect_err(|error| {
            let (login, why) = (&person.login, root_cause(error));
            tracing::warn!(login, repository = repo.full_name, why, "access is not established");
        })?;
        Ok(person.answers.lock().entry(repo.id).insert_entry(answer).get().right)
    }

    async fn ask(&self, person: &Person, repo: &RepoRef, last: Option<Answer>) -> Result<Answer> {
        let (asked, mut request) =
            (Instant::now(), self.get(&format!("repos/{}", repo.full_name), &person.token));
        if let Some(etag) = last.as_ref().and_then(|last| last.etag.clone()) {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let reply = request.send().await?;
        match (reply.status(), last) {
            (StatusCode::NOT_MODIFIED, Some(last)) => Ok(Answer { asked, ..last }),
            (StatusCode::NOT_FOUND, _) => Ok(Answer { right: Right::None, etag: None, asked }),
            (StatusCode::OK, _) => {
                let etag = reply.headers().get(ETAG).cloned();
                let found = reply.json().await?;
                Ok(Answer { right: right_in(&found, repo.id), etag, asked })
            }
            (StatusCode::UNAUTHORIZED, _) => {
                person.revoked.store(true, Ordering::Relaxed);
                Ok(Answer { right: Right::None, etag: None, asked })
            }
            (status, _) => Err(SignInError::Status(status)),
        }
    }
}

async fn json(request: RequestBuilder) -> Result<Value> {
    let reply = request.send().await?;
    match reply.status() {
        status if status.is_client_error() || status.is_server_error() => Err(SignInError::Status(status)),
        _ => Ok(reply.json().await?),
    }
}

/// Where GitHub's pages are, with no trailing slash.
pub fn web_url_of(api_url: &str) -> String {
    let api_url = api_url.trim_end_matches('/');
    api_url.strip_suffix("/api/v3").map_or_else(|| api_url.replacen("://api.", "://", 1), str::to_owned)
}

/// A name can pass to another repository, so the answer counts only for the same id.
fn right_in(repository: &Value, id: u64) -> Right {
    match &repository["permissions"] {
        _ if repository["id"] != id => Right::None,
        permissions if permissions["push"] == true => Right::Write,
        permissions if permissions["pull"] == true => Right::Read,
        _ => Right::None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_web_host_follows_from_the_api() {
        for (api, web) in [
            ("https://api.github.com", "https://github.com"),
            ("https://api.acme.ghe.com/", "https://acme.ghe.com"),
            ("https://git.acme.example/api/v3/", "https://git.acme.example"),
            ("https://api.acme.example:8443/api/v3", "https://api.acme.example:8443"),
        ] {
            assert_eq!(web_url_of(api), web);
            let app = GitHubApp { api_url: api.into(), client_id: "id".into(), client_secret: String::new() };
            let url = GitHubUsers::new(app, None).unwrap().authorize_url("", "");
            assert!(url.starts_with(&format!("{web}/login/oauth/authorize?client_id=id&")), "{url}");
        }
    }

    #[test]
    fn rights_to_another_repository_of_the_same_name_count_for_nothing() {
        let repository = json!({ "id": 7, "permissions": { "pull": true, "push": true } });
        assert_eq!((right_in(&repository, 7), right_in(&repository, 8)), (Right::Write, Right::None));
        assert_eq!(right_in(&json!({ "id": 7 }), 7), Right::None);
    }
}
