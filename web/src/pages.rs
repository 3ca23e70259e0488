//! Every page, and its address.

mod artifacts;
mod brief;
mod logs;
mod run;
mod runs;
mod sign_in;
mod tasks;
mod trace;
mod traces;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use axum::routing::{get, post};

use crate::page::Refusal;
use crate::visit::{Site, Visit};
use crate::{assets, frame};

pub fn router(site: Site) -> Router {
    let from_the_store = Router::new()
        .route("/", get(async |visit: Visit| visit.go_to("runs")))
        .route("/runs", get(runs::page))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/approve", post(run::approve))
        .route("/runs/{id}/logs/{name}", get(logs::page))
        .route("/runs/{id}/artifacts/{name}", get(artifacts::download))
        .route("/traces", get(traces::page))
        .route("/traces/{id}", get(trace::page))
        .route("/traces/{id}/spans/{key}", get(trace::span_page))
        .fallback(async || Refusal::not_found("There is no such page", "Check the address."));
    let from_github = Router::new().route("/tasks", get(tasks::page)).route("/brief", get(brief::page));

    // Each group has a lane of its own, so that pages that wait for GitHub hold up no other.
    let site = Arc::new(site);
    let framed = |routes: Router| frame::framed(&site, routes);
    framed(from_the_store)
        .merge(framed(from_github).reset_fallback())
        .merge(framed(sign_in::routes()).reset_fallback())
        .merge(framed(sign_in::callback_route()).reset_fallback())
        .route("/assets/{name}", get(assets::file))
        .layer(map_response(frame::add_headers))
}
