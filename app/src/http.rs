//! The client for requests that carry a secret.

use std::time::Duration;

use reqwest::Client;
use reqwest::redirect::Policy;

/// It follows no redirect, and sends nothing through a proxy in the clear.
pub fn client_for(url: &str, timeout: Duration) -> reqwest::Result<Client> {
    let client = Client::builder().timeout(timeout).redirect(Policy::none());
    let client = if url.starts_with("http:") { client.no_proxy() } else { client };
    client.user_agent(concat!("mergegate/", env!("CARGO_PKG_VERSION"))).build()
}
