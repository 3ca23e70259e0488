//! The pages outside the REST API. Each acts at once, as if the person had pressed its button.

mod manifest;
mod sign_in;

pub use manifest::Registration;
pub use sign_in::Authorization;
use url::Url;

use super::http::{Reply, Request};
use super::state::State;

pub type Page = fn(&mut State, &Request) -> Result<Reply, Reply>;

pub fn find(request: &Request) -> Option<Page> {
    let segments: Vec<_> = request.path.split('/').skip(1).collect();
    match (request.method.as_str(), segments.as_slice()) {
        ("GET", ["login", "oauth", "authorize"]) => Some(sign_in::authorize),
        ("POST", ["login", "oauth", "access_token"]) => Some(sign_in::exchange),
        ("POST", ["settings", "apps", "new"] | ["organizations", _, "settings", "apps", "new"]) => {
            Some(manifest::register)
        }
        _ => None,
    }
}

fn refusal(status: u16, reason: impl Into<String>) -> Reply {
    Reply::raw(status, reason.into()).with_header("content-type", "text/plain; charset=utf-8")
}

/// Sends the browser back with one parameter, and with the `state` that it brought.
fn redirect(request: &Request, target: &str, name: &str, value: &str) -> Result<Reply, Reply> {
    let mut url =
        Url::parse(target).map_err(|error| refusal(422, format!("{target} is not a URL: {error}")))?;
    let state = request.parameter("state").map(|state| ("state", state));
    url.query_pairs_mut().append_pair(name, value).extend_pairs(state);
    Ok(Reply::raw(302, "").with_header("location", url))
}
