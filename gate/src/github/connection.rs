//! The HTTP client behind every call of GitHub's API.

use http::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use reqwest::ClientBuilder;
use reqwest::redirect::Policy;

/// It follows `HTTPS_PROXY` and `NO_PROXY`, and no redirect. No token goes through a proxy in the clear.
pub fn http_client(api_url: &str) -> ClientBuilder {
    let headers = [
        (ACCEPT, "application/vnd.github+json"),
        (HeaderName::from_static("x-github-api-version"), "2022-11-28"),
    ];
    let headers = HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let client = ClientBuilder::new().default_headers(headers).redirect(Policy::none());
    let client = if api_url.starts_with("http:") { client.no_proxy() } else { client };
    client.user_agent(concat!("mergegate/", env!("CARGO_PKG_VERSION")))
}
