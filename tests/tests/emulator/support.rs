//! An emulator with one repository, a local clone to push from, and a plain HTTP client.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output};

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mergegate_tests::emulator::{Delivery, GitHub, NewPull, Repo};
use mergegate_tests::harness::http_client;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const REPO: &str = "/repos/owner/project";

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Fixture {
    pub github: GitHub,
    pub repo: Repo,
    pub local: TempDir,
    /// The first tip of `main`.
    pub root: String,
    /// A token with all that the App has.
    pub token: String,
    client: Client,
}

pub fn git(dir: &Path, arguments: &[&str]) -> Output {
    Command::new("git")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ])
        .args(["-c", "user.name=contributor", "-c", "user.email=contributor@example.invalid"])
        .args(["-c", "maintenance.auto=false"])
        .current_dir(dir)
        .args(arguments)
        .output()
        .unwrap()
}

pub fn git_stdout(dir: &Path, arguments: &[&str]) -> String {
    let output = git(dir, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The field that `pointer` names, of each element of a JSON array.
pub fn each(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

/// The query of the address that a page sends the browser to.
pub fn redirected(response: &Response) -> BTreeMap<String, String> {
    assert_eq!(response.status(), 302);
    let target = url::Url::parse(response.headers()["location"].to_str().unwrap()).unwrap();
    target.query_pairs().into_owned().collect()
}

impl Fixture {
    pub fn new() -> Self {
        Self::on(GitHub::start())
    }

    pub fn on(github: GitHub) -> Self {
        let repo = github.create_repo("owner/project");
        let local = TempDir::new().unwrap();
        git_stdout(local.path(), &["init"]);
        git_stdout(local.path(), &["commit", "--allow-empty", "-m", "Start"]);
        let root = repo.push(local.path(), "HEAD", "main");
        let client = http_client();
        let mut fixture = Self { github, repo, local, root, token: String::new(), client };
        fixture.token = fixture.token_for(json!({}));
        fixture
    }

    /// Commits one file on top of the root commit.
    pub fn commit(&self, file: &str, content: &str) {
        let local = self.local.path();
        git_stdout(local, &["checkout", "--detach", &self.root]);
        std::fs::write(local.join(file), content).unwrap();
        git_stdout(local, &["add", "."]);
        git_stdout(local, &["commit", "-m", "Change"]);
    }

    pub fn push(&self, branch: &str, file: &str) -> String {
        self.commit(file, branch);
        self.repo.push(self.local.path(), "HEAD", branch)
    }

    /// Returns the pull request's number and head.
    pub fn open_pull(&self, branch: &str) -> (u64, String) {
        let head = self.push(branch, &format!("{branch}.txt"));
        (self.repo.open_pull(NewPull::new(branch)), head)
    }

    /// Times are seconds from now.
    pub fn jwt(&self, issuer: Value, issued: i64, expires: i64) -> String {
        let now = jiff::Timestamp::now().as_second();
        let key = EncodingKey::from_rsa_pem(self.github.private_key_pem().as_bytes()).unwrap();
        let claims = json!({ "iss": issuer, "iat": now + issued, "exp": now + expires });
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap()
    }

    pub fn valid_jwt(&self) -> String {
        self.jwt(json!(self.github.app_id()), -60, 540)
    }

    pub fn ask_for_token(&self, scope: Value) -> Answer {
        let path = format!("/app/installations/{}/access_tokens", self.github.installation_id());
        self.send(&self.valid_jwt(), "POST", &path, scope)
    }

    pub fn token_for(&self, scope: Value) -> String {
        self.ask_for_token(scope).body["token"].as_str().unwrap().to_owned()
    }

    /// Widens the App, and the full token with it.
    pub fn grant(&mut self, permission: &str, level: &str) {
        self.github.grant_app_permission(permission, level);
        self.token = self.token_for(json!({}));
    }

    /// A request from the server's root, with no credentials.
    pub fn page(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.github.web_url()))
    }

    pub fn get_as_app(&self, path: &str) -> Answer {
        self.send(&self.valid_jwt(), "GET", path, Value::Null)
    }

    pub fn send(&self, secret: &str, method: &str, path: &str, body: Value) -> Answer {
        let url = format!("{}{path}", self.github.api_url());
        let request = self.client.request(method.parse().unwrap(), url).bearer_auth(secret);
        let response = if body.is_null() { request } else { request.json(&body) }.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer { status, headers, body: response.json().unwrap() }
    }

    /// Calls a path under the repository with the full token.
    pub fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        self.send(&self.token, method, &format!("{REPO}{path}"), body)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, Value::Null)
    }

    /// Creates a run named `gate`.
    pub fn create_check(&self, sha: &str, mut fields: Value) -> Answer {
        fields["name"] = json!("gate");
        fields["head_sha"] = json!(sha);
        self.call("POST", "/check-runs", fields)
    }

    pub fn url_with(&self, token: &str) -> String {
        self.repo.clone_url().replace("://", &format!("://x-access-token:{token}@"))
    }

    /// Fetches a ref or SHA into an empty repository and returns the commit that came.
    pub fn fetch(&self, wanted: &str) -> Option<String> {
        let empty = TempDir::new().unwrap();
        git_stdout(empty.path(), &["init"]);
        let fetched = git(empty.path(), &["fetch", &self.url_with(&self.token), wanted]).status.success();
        fetched.then(|| git_stdout(empty.path(), &["rev-parse", "FETCH_HEAD"]))
    }

    /// Asserts which webhooks are held, each as `event.action`, and returns the last one's payload.
    #[track_caller]
    pub fn take_webhooks(&self, expected: &[&str]) -> Value {
        let held = self.github.take_held_webhooks();
        let name =
            |held: &Delivery| format!("{}.{}", held.event, held.payload["action"].as_str().unwrap_or(""));
        assert_eq!(held.iter().map(name).collect::<Vec<_>>(), expected);
        held.into_iter().next_back().unwrap().payload
    }

    pub fn assert_conforms(&self) {
        assert_eq!(self.github.violations(), Vec::<String>::new());
    }
}
