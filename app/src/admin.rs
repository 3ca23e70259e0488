//! A client of a running gate's admin API.

use std::path::Path;
use std::time::Duration;

use mergegate_core::words::root_cause;
use mergegate_git::LocalRepo;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::exit::Failure;
use crate::settings::http_url;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(next_help_heading = "The gate")]
pub struct AdminArgs {
    /// The repository on GitHub [default: the one that `origin` names]
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// The gate's address [default: that of MERGEGATE_LISTEN]
    #[arg(long, env = "MERGEGATE_URL", value_name = "URL", value_parser = http_url)]
    url: Option<String>,
    #[arg(long, env = "MERGEGATE_LISTEN", default_value = "127.0.0.1:8080", hide = true)]
    listen: String,
    /// The gate's admin token
    #[arg(long, env = "MERGEGATE_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
}

impl AdminArgs {
    /// Whether anything says that the gate is meant.
    pub fn is_given(&self) -> bool {
        self.repository.is_some() || self.url.is_some() || self.admin_token.is_some()
    }

    pub fn named_repository(&self) -> Option<&str> {
        self.repository.as_deref()
    }

    pub fn repository(&self, dir: &Path) -> Result<String, Failure> {
        let named = self.repository.clone().or_else(|| LocalRepo::discover(dir).ok()?.origin_name());
        named.ok_or_else(|| Failure::usage("name the repository with --repository OWNER/NAME"))
    }

    /// `prepare` adds a query or a body to the request for `/api/<route>`.
    pub async fn call(
        &self,
        method: Method,
        route: &str,
        prepare: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let token = self.admin_token.as_deref().filter(|token| !token.is_empty());
        let token = token
            .ok_or_else(|| Failure::usage("this needs the gate's admin token; set MERGEGATE_ADMIN_TOKEN"))?;
        let url = self.url.clone().unwrap_or_else(|| format!("http://{}", self.listen));
        let unreachable = |error: reqwest::Error| {
            let cause = root_cause(&error);
            Failure::error(format!(
                "cannot reach the gate at {url}: {cause}; set MERGEGATE_URL to its address"
            ))
        };
        // The token follows no redirect, and goes through no proxy in the clear.
        let client = Client::builder().timeout(TIMEOUT).redirect(Policy::none()).user_agent("mergegate");
        let client = if url.starts_with("http:") { client.no_proxy() } else { client };
        let client = client.build().map_err(unreachable)?;
        let request =
            client.request(method, format!("{}/api/{route}", url.trim_end_matches('/'))).bearer_auth(token);
        let reply = prepare(request).send().await.map_err(unreachable)?;
        let status = reply.status();
        let body: Value = reply.json().await.unwrap_or_default();
        match body["error"].as_str() {
            None if status.is_success() && body.is_object() => Ok(body),
            Some(why) if status.is_client_error() => Err(Failure::usage(format!("the gate refused: {why}"))),
            why => Err(Failure::error(format!(
                "the gate at {url} answered {status}: {}",
                why.unwrap_or("this is not its API")
            ))),
        }
    }
}

/// A part of the gate's answer.
pub fn field<T: DeserializeOwned>(answer: &Value, name: &str) -> Result<T, Failure> {
    T::deserialize(&answer[name]).map_err(|error| {
        Failure::error(format!("cannot read `{name}` in the gate's answer; is it a newer version? {error}"))
    })
}
