//! The two ways in to the pages: a gate's, with signing in, and a local one behind a secret path.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::HOST;
use axum::http::uri::PathAndQuery;
use axum::http::{StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use mergegate_advisory::Service;
use mergegate_gate::{Gate, is_same_token};
use mergegate_spans::{Store, is_loopback};

use crate::address::Address;
use crate::auth::{Auth, GitHubApp, GitHubUsers, Right, Sessions, new_secret};
use crate::gate_source::GateSource;
use crate::pages::router;
use crate::source::Source;
use crate::visit::Site;

pub struct Options {
    /// With no trailing slash.
    pub public_url: Option<String>,
    pub admin_token: Option<String>,
    /// Without it, nobody can sign in with GitHub.
    pub app: Option<GitHubApp>,
    pub trace_access: Right,
    /// How long GitHub's word on a person's access is believed.
    pub recheck_access: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("MERGEGATE_PUBLIC_URL may have a plain path, but no `?`, `#`, `;` or `//` in it")]
    PublicUrl,
    #[error("cannot set up signing in: {0}")]
    Client(#[from] reqwest::Error),
}

pub fn server_site(
    options: Options,
    gate: Gate,
    advice: Service,
    spans: Store,
) -> Result<Router, SetupError> {
    let Options { public_url, admin_token, app, trace_access, recheck_access } = options;
    let address = Address::of(public_url.as_deref()).ok_or(SetupError::PublicUrl)?;
    let callback = public_url.map(|url| format!("{url}/sign-in/callback"));
    let github = app.map(|app| GitHubUsers::new(app, callback)).transpose()?;
    let auth = Auth { admin_token, github, sessions: Sessions::default(), trace_access, recheck_access };
    Ok(router(Site { source: Box::new(GateSource::new(gate, advice)), spans, address, auth: Some(auth) }))
}

/// The pages, and the secret that their paths start with. A cookie would not do, since a browser sends it
/// to every port of this machine, whoever listens there.
pub fn local_site(source: impl Source + 'static, spans: Store) -> (Router, String) {
    let token = new_secret();
    let pages = router(Site { source: Box::new(source), spans, address: Address::under(&token), auth: None });
    let admitted = from_fn_with_state(Arc::from(token.as_str()), admit);
    (Router::new().fallback_service(pages).layer(admitted), token)
}

/// Takes the token off the front of the path.
async fn admit(State(token): State<Arc<str>>, mut request: Request, next: Next) -> Response {
    // Any web site can point a name of its own at 127.0.0.1.
    if !request.headers().get(HOST).and_then(|host| host.to_str().ok()).is_some_and(is_loopback) {
        return (StatusCode::FORBIDDEN, "open these pages as localhost or 127.0.0.1\n").into_response();
    }
    let path = request.uri().path_and_query().map_or("", PathAndQuery::as_str).trim_start_matches('/');
    let (offered, page) = path.split_once('/').unwrap_or((path, ""));
    let Some(page) = format!("/{page}").parse::<Uri>().ok().filter(|_| is_same_token(&token, offered)) else {
        let why = "open the address that `mergegate ui` printed; it changes with each start\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    };
    *request.uri_mut() = page;
    next.run(request).await
}
