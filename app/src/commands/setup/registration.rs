//! The two calls that `setup` makes, both without credentials.

use std::time::Duration;

use mergegate_core::words::root_cause;
use mergegate_gate::github::http_client;
use reqwest::{Client, Method, Response, StatusCode};
use serde::Deserialize;

use crate::exit::Failure;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Api {
    client: Client,
    url: String,
}

/// It has no `Debug`, so that its secrets cannot be printed.
#[derive(Deserialize)]
pub struct Registered {
    pub id: u64,
    pub name: String,
    pub html_url: String,
    pub pem: String,
    pub webhook_secret: String,
    pub client_id: String,
    pub client_secret: String,
}

impl Registered {
    pub fn install_url(&self) -> String {
        format!("{}/installations/new", self.html_url)
    }
}

impl Api {
    /// Proves that GitHub's API answers there.
    pub async fn reach(url: &str) -> Result<Self, Failure> {
        let client = http_client(url).timeout(TIMEOUT).build().map_err(Failure::error)?;
        let api = Self { client, url: url.to_owned() };
        match api.send(Method::GET, "/app").await?.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => Ok(api),
            status if status.is_server_error() => Err(Failure::error(format!("{url} answered {status}"))),
            status => Err(Failure::usage(format!(
                "{url} is not GitHub's API: it answered {status}. Enterprise Server has it at https://HOST/api/v3"
            ))),
        }
    }

    pub async fn convert(&self, code: &str) -> Result<Registered, Failure> {
        let reply = self.send(Method::POST, &format!("/app-manifests/{code}/conversions")).await?;
        match reply.status() {
            // The parser's own message could quote a secret.
            status if status.is_success() => reply.json().await.map_err(|_| {
                Failure::error(
                    "GitHub's answer lacks the App's secrets; delete the App there, and create it again",
                )
            }),
            StatusCode::NOT_FOUND => Err(Failure::usage(
                "GitHub does not know this code: it is mistyped, used, or over an hour old",
            )),
            status => Err(Failure::error(format!("GitHub answered {status}"))),
        }
    }

    async fn send(&self, method: Method, path: &str) -> Result<Response, Failure> {
        let request = self.client.request(method, format!("{}{path}", self.url));
        request.send().await.map_err(|error| {
            // The URL holds the code.
            let cause = root_cause(&error.without_url());
            Failure::error(format!("cannot reach GitHub at {}: {cause}", self.url))
        })
    }
}
