//! An operator's numbers, at `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use mergegate_gate::github::AppClient;
use mergegate_gate::{Gate, Reconciler};
use mergegate_oracles::Load;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn route(
    reconciler: &Reconciler,
    github: &AppClient,
    data_size: Gauge,
    load: impl Fn() -> Load + Clone + Send + Sync + 'static,
) -> Router {
    let mut registry = Registry::with_prefix("mergegate");
    reconciler.register_metrics(&mut registry);
    github.register_metrics(&mut registry);
    let [unfinished, running, waiting]: [Gauge; 3] = Default::default();
    registry.register("checks_unfinished", "Checks that are queued or in progress", unfinished.clone());
    registry.register("jobs_running", "Jobs that run, here or on a worker", running.clone());
    registry.register("jobs_waiting", "Jobs that wait for a slot", waiting.clone());
    registry.register_with_unit("data_size", "The data folder, at its last clean-up", Unit::Bytes, data_size);
    let (registry, gate) = (Arc::new(registry), Gate::new(reconciler));
    let show = move || {
        let load = load();
        unfinished.set(gate.running().len() as i64);
        running.set(load.running as i64);
        waiting.set(load.waiting as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        std::future::ready(([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    Router::new().route("/metrics", get(show))
}
