//! A stateful GitHub for tests: the REST API, a little of GraphQL and git over real HTTP, and signed webhooks.
//!
//! Requests, replies and webhook payloads are checked against GitHub's OpenAPI description; see
//! [`GitHub::violations`]. The Rust API is synchronous and panics on misuse.

mod app;
mod auth;
mod changes;
mod contract;
mod diff;
mod faults;
mod git;
mod git_http;
mod graphql;
mod http;
mod merging;
mod model;
mod queue;
mod quota;
mod render;
mod repo;
mod routes;
mod rules;
mod rulesets;
mod schema;
mod server;
mod settings;
mod state;
mod web;
mod webhooks;
mod world;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use auth::Holder;
pub use auth::{APP_LOGIN, FOREIGN_APP_ID, IssuedToken, Permissions};
pub use faults::{Effect, Fault};
pub use merging::MergeMethod;
pub use model::{CheckRun, Comment, MergeGroup, Review, ReviewComment};
pub use repo::{NewPull, Repo};
pub use rules::Rules;
pub use server::LoggedRequest;
use tokio::runtime::Runtime;
pub use webhooks::{Delivery, sign};
use world::World;

/// One GitHub with one App, installed once, on every repository. It stops when dropped.
pub struct GitHub {
    world: Arc<World>,
    runtime: Option<Runtime>,
}

impl GitHub {
    /// Starts serving on a free loopback port.
    pub fn start() -> Self {
        Self::start_with_api_at("")
    }

    /// Starts as Enterprise Server: the API is under `/api/v3`, and has no rate limit unless one is set.
    pub fn start_enterprise() -> Self {
        Self::start_with_api_at("/api/v3")
    }

    fn start_with_api_at(api_root: &str) -> Self {
        // So that missing fixtures fail the test, and not a request in the background.
        crate::harness::fixture("github");
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("github-emulator")
            .enable_all()
            .build()
            .expect("start a runtime");
        let listener = TcpListener::bind("127.0.0.1:0").expect("bind a loopback port");
        let url = format!("http://{}", listener.local_addr().expect("a bound listener has an address"));
        let world = Arc::new(World::new(url, api_root, runtime.handle().clone()));
        runtime.spawn(server::serve(listener, world.clone()));
        Self { world, runtime: Some(runtime) }
    }

    /// The root of the API, with no trailing slash.
    pub fn api_url(&self) -> String {
        self.world.api_url.clone()
    }

    /// The root of the pages and the clone URLs, with no trailing slash.
    pub fn web_url(&self) -> String {
        self.world.url.clone()
    }

    pub fn app_id(&self) -> u64 {
        auth::APP_ID
    }

    pub fn installation_id(&self) -> u64 {
        auth::INSTALLATION_ID
    }

    /// The App's key in PKCS#1 form, as GitHub hands it out.
    pub fn private_key_pem(&self) -> String {
        auth::private_key_pem()
    }

    /// Creates a private, empty repository from `owner/name`. Its default branch is `main`.
    pub fn create_repo(&self, full_name: &str) -> Repo {
        Repo::create(self.world.clone(), full_name)
    }

    /// Queues webhooks instead of sending them.
    pub fn hold_webhooks(&self) {
        self.world.state().held_webhooks.get_or_insert_default();
    }

    /// Empties the queue and keeps holding. What is not passed to [`Self::deliver`] is lost.
    pub fn take_held_webhooks(&self) -> Vec<Delivery> {
        self.world.state().held_webhooks.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The last of that event, and the rest are lost. The App's own writes can add others at any moment.
    pub fn take_held_webhook(&self, event: &str) -> Delivery {
        self.take_held_webhooks()
            .into_iter()
            .rfind(|held| held.event == event)
            .expect("such a webhook is held")
    }

    /// Sends the held webhooks in order and stops holding.
    pub fn release_webhooks(&self) {
        let held = self.world.state().held_webhooks.take();
        for delivery in held.unwrap_or_default() {
            self.deliver(&delivery);
        }
    }

    /// Sends one webhook, even while others are held. Returns the status, if anything answered.
    pub fn deliver(&self, delivery: &Delivery) -> Option<u16> {
        webhooks::deliver(&self.world, delivery)
    }

    /// Every answered request, git's included, oldest first. A test that has seen a request's effect on the
    /// API finds that request here.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        let unlogged = self.world.state().unlogged.clone();
        crate::harness::wait_for("the emulator to log its requests", || {
            unlogged.iter().all(|request| request.strong_count() == 0).then_some(())
        });
        self.world.state().requests.clone()
    }

    /// Every installation token, oldest first.
    pub fn issued_tokens(&self) -> Vec<IssuedToken> {
        self.world.state().tokens.iter().filter(|token| token.user().is_none()).cloned().collect()
    }

    /// Ends every installation token now, as if its hour had passed.
    pub fn expire_tokens(&self) {
        self.world.state().end_tokens(|holder| *holder == Holder::Installation);
    }

    /// Leaves the installation this many requests until the reset. After it, the quota never runs out.
    pub fn set_quota(&self, remaining: u64, reset_in: Duration) {
        // The header holds whole seconds, and a client that waits until then must get through.
        let reset = model::now() + Duration::from_secs(reset_in.as_secs() + 1);
        self.world.state().quota.window = Some(quota::Window { remaining, reset });
    }

    /// How many requests have counted against the installation's quota.
    pub fn quota_spent(&self) -> u64 {
        self.world.state().quota.spent
    }

    /// Every way in which a request, reply or webhook departed from GitHub's OpenAPI description.
    pub fn violations(&self) -> Vec<String> {
        self.world.state().violations.clone()
    }

    /// Adds a fault. When several match a request, the earliest that is not used up applies.
    pub fn inject(&self, fault: Fault) {
        self.world.state().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.world.state().faults.clear();
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        // Dropping a runtime blocks, which panics when the caller is itself async.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
