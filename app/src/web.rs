//! The web pages, for `serve` and for `ui`.

mod access;
mod ansi;
mod assets;
mod brief;
mod cache;
mod frame;
mod layout;
mod local;
mod logs;
mod parts;
mod run;
mod runs;
mod source;
mod tasks;
mod trace;
mod traces;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{get, post};
use clap::builder::NonEmptyStringValueParser;
use mergegate_gate::Gate;
use mergegate_oracles::Secrets;
use mergegate_spans::Store;

use self::access::{Address, Door, GitHubUsers, Right, Sessions, Visit, sign_in};
use self::frame::Lane;
use self::layout::Refusal;
pub use self::local::{UiArgs, ui};
use self::source::{GateSource, Source};
use crate::advice::Advice;
use crate::exit::Failure;
use crate::settings::duration;
use crate::telemetry::Telemetry;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Pages")]
pub struct Settings {
    /// The App's client id, for signing in with GitHub
    #[arg(long, env = "MERGEGATE_CLIENT_ID", value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    client_id: Option<String>,
    /// A client secret of the App
    #[arg(long, env = "MERGEGATE_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    client_secret: Option<String>,
    /// The access to a repository that seeing its traces needs. With `read`, a public repository's are public
    #[arg(long, env = "MERGEGATE_TRACE_ACCESS", value_name = "ACCESS", default_value = "write")]
    trace_access: Right,
    /// How long GitHub's word on a person's access is believed
    #[arg(long, env = "MERGEGATE_RECHECK_ACCESS", value_name = "DURATION", default_value = "60s", value_parser = duration)]
    recheck_access: Duration,
}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.client_secret.iter().for_each(|secret| secrets.add(secret));
    }
}

pub struct Wiring<'a> {
    pub gate: Gate,
    pub advice: &'a Advice,
    pub telemetry: &'a Telemetry,
    pub admin_token: Option<String>,
    pub github_api_url: String,
    /// With no trailing slash.
    pub public_url: Option<String>,
}

struct Site {
    source: Box<dyn Source>,
    spans: Store,
    address: Address,
    /// `None` for `ui`, where whoever has the address sees all.
    door: Option<Door>,
}

pub fn routes(settings: Settings, wiring: Wiring<'_>) -> Result<Router, Failure> {
    let address = Address::of(wiring.public_url.as_deref()).map_err(Failure::usage)?;
    let github = match (settings.client_id, settings.client_secret) {
        (Some(id), Some(secret)) => {
            let callback = wiring.public_url.map(|url| format!("{url}/sign-in/callback"));
            Some(GitHubUsers::new(&wiring.github_api_url, id, secret, callback).map_err(Failure::error)?)
        }
        (None, None) => None,
        _ => {
            return Err(Failure::usage(
                "set both MERGEGATE_CLIENT_ID and MERGEGATE_CLIENT_SECRET, or neither",
            ));
        }
    };
    let door = Door {
        admin_token: wiring.admin_token,
        github,
        sessions: Sessions::default(),
        trace_access: settings.trace_access,
        recheck_access: settings.recheck_access,
    };
    let source = Box::new(GateSource::new(wiring.gate, wiring.advice));
    Ok(pages(Site { source, spans: wiring.telemetry.store(), address, door: Some(door) }))
}

fn pages(site: Site) -> Router {
    let records = Router::new()
        .route("/", get(async |visit: Visit| visit.go_to("runs")))
        .route("/runs", get(runs::page))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/approve", post(run::approve))
        .route("/runs/{id}/logs/{name}", get(logs::page))
        .route("/traces", get(traces::page))
        .route("/traces/{id}", get(trace::page))
        .route("/traces/{id}/spans/{key}", get(trace::span_page))
        .fallback(async || Refusal::not_found("There is no such page", "Check the address."));
    let boards = Router::new().route("/tasks", get(tasks::page)).route("/brief", get(brief::page));

    // Each has a lane of its own, so that pages that wait for GitHub hold up no other.
    let site = Arc::new(site);
    let framed = |routes: Router| routes.layer(from_fn_with_state(Arc::new(Lane::new(&site)), frame::serve));
    framed(records)
        .merge(framed(boards).reset_fallback())
        .merge(framed(sign_in::routes()).reset_fallback())
        .merge(framed(sign_in::callback_route()).reset_fallback())
        .route("/assets/{name}", get(assets::file))
        .layer(map_response(frame::add_headers))
}
