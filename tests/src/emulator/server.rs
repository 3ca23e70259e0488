//! What happens to every request: credentials, contract, faults, webhooks and the log.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::Value;

use super::auth::{self, Holder, IssuedToken, Permissions};
use super::contract::Operation;
use super::faults::{self, Effect};
use super::git_http::{self, GitPath};
use super::http::{Body, Reply, Request};
use super::state::RepoState;
use super::world::World;
use super::{graphql, quota, routes, web, webhooks};

const MAX_BODY_BYTES: usize = 32 << 20;

/// A request that the emulator answered.
#[derive(Clone, Debug)]
pub struct LoggedRequest {
    pub method: String,
    /// As sent, so still percent-encoded.
    pub path: String,
    /// As sent, without the `?`.
    pub query: String,
    /// Null if there was none, or it was not JSON.
    pub body: Value,
    pub if_none_match: Option<String>,
    pub api_version: Option<String>,
    pub status: u16,
    /// Those of the token used; `None` for the App's JWT and for missing or dead credentials.
    pub permissions: Option<Permissions>,
    pub received_at: Instant,
}

pub(super) async fn serve(listener: TcpListener, world: Arc<World>) {
    listener.set_nonblocking(true).expect("make the listener non-blocking");
    let listener = tokio::net::TcpListener::from_std(listener).expect("register the listener");
    let router =
        Router::new().fallback(receive).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).with_state(world);
    axum::serve(listener, router).await.expect("serve HTTP");
}

async fn receive(State(world): State<Arc<World>>, parts: Parts, body: Bytes) -> Response {
    let request = Request {
        server_url: world.url.clone(),
        api_url: world.api_url.clone(),
        method: parts.method.to_string(),
        path: parts.uri.path().to_owned(),
        query: parts.uri.query().unwrap_or_default().to_owned(),
        headers: parts.headers,
        json: serde_json::from_slice(&body).unwrap_or_default(),
        body,
    };
    let shared = world.clone();
    let reply = tokio::task::spawn_blocking(move || answer(&shared, request)).await.unwrap_or_else(|error| {
        world
            .state()
            .violations
            .push(format!("{} {}: the emulator failed: {error}", parts.method, parts.uri));
        Reply::error(500, "Server Error")
    });
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    match reply.body {
        Body::Raw(bytes) => response.body(bytes.into()),
        Body::Json(value) => {
            response.header("content-type", "application/json; charset=utf-8").body(value.to_string().into())
        }
    }
    .expect("the status and headers are valid")
}

fn answer(world: &Arc<World>, request: Request) -> Reply {
    let received_at = Instant::now();
    let git_path = GitPath::parse(&request.path);
    let secret = if git_path.is_some() { auth::git_secret(&request) } else { auth::api_secret(&request) };
    let token = secret.and_then(|secret| auth::find_token(world, &secret));
    let fault = faults::strike(&mut world.state().faults, &request);
    while matches!(fault, Some(Effect::Stall))
        && !world.state().faults.is_empty()
        && received_at.elapsed().as_secs() < 50
    {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let until_logged = Arc::new(());
    let api =
        || quota::conditional(&request, answer_api(world, &request, token.as_ref(), fault, &until_logged));
    let reply = if let Some(path) = git_path {
        faults::apply(fault, || git_http::answer(world, &request, &path, token.as_ref()))
    } else if let Some(page) = web::find(&request) {
        faults::apply(fault, || page(&mut world.state(), &request).unwrap_or_else(|refusal| refusal))
    } else if graphql::is_for(&request) {
        faults::apply(fault, || graphql::answer(&mut world.state(), &request, token.as_ref()))
    } else if token.as_ref().is_some_and(|token| token.holder == Holder::Installation) {
        metered(world, &request, api)
    } else {
        api()
    };
    world.state().requests.push(LoggedRequest {
        if_none_match: request.header("if-none-match").map(str::to_owned),
        api_version: request.header("x-github-api-version").map(str::to_owned),
        method: request.method,
        path: request.path,
        query: request.query,
        body: request.json,
        status: reply.status,
        permissions: token.map(|token| token.permissions),
        received_at,
    });
    reply
}

fn answer_api(
    world: &Arc<World>,
    request: &Request,
    token: Option<&IssuedToken>,
    fault: Option<Effect>,
    until_logged: &Arc<()>,
) -> Reply {
    let report = |violations: Vec<String>| {
        let located = violations.iter().map(|found| format!("{} {}: {found}", request.method, request.path));
        world.state().violations.extend(located);
    };
    let found = routes::find(&world.state(), request);
    let Some(route) = found else {
        report(vec!["no such operation is emulated".to_owned()]);
        return faults::apply(fault, Reply::not_found);
    };
    let operation = Operation::find(&request.method, route.template);
    let check = operation.check_request(request);
    report(check.violations);
    faults::apply(fault, || {
        let mut state = world.state();
        state.unlogged.retain(|earlier| earlier.strong_count() > 0);
        state.unlogged.push(Arc::downgrade(until_logged));
        let mut reply =
            route.run(&mut state, request, token, check.refusal).unwrap_or_else(|refusal| refusal);
        let outbox = state.repos.iter_mut().flat_map(RepoState::settle).collect();
        drop(state);
        report(operation.complete_reply(&mut reply));
        if token.is_some_and(|token| token.holder == Holder::Maintainer) {
            webhooks::dispatch(world, outbox);
        } else {
            webhooks::dispatch_unawaited(world, outbox);
        }
        reply
    })
}

fn metered(world: &World, request: &Request, answer: impl FnOnce() -> Reply) -> Reply {
    let allowed = if request.method == "POST" && !world.is_enterprise() {
        world.state().quota.create()
    } else {
        Ok(())
    };
    let paid = allowed.and_then(|()| world.state().quota.spend());
    let was_paid = paid.is_ok();
    let reply = paid.map_or_else(|refusal| refusal, |()| answer());
    let quota = &mut world.state().quota;
    if reply.status == 304 {
        quota.refund();
    } else if was_paid {
        quota.spent += 1;
    }
    if world.is_enterprise() && quota.window.is_none() { reply } else { quota.with_headers(reply) }
}
