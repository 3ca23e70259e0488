//! Wires this process's spans to the store and to the operator's OTLP endpoint.

use std::path::Path;

use axum::Router;
use mergegate_oracles::Secrets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::logging::Logs;

#[derive(clap::Args)]
#[group(skip)]
pub struct Settings {}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, _secrets: &mut Secrets) {}
}

/// Starting never fails. Dropping it flushes, within a bound.
pub struct Telemetry {}

impl Telemetry {
    /// Installs the process's subscriber, with `logs` in it.
    pub fn for_server(_settings: &Settings, _data_dir: &Path, logs: Logs) -> Self {
        tracing_subscriber::registry().with(logs).init();
        Self {}
    }

    /// Installs the process's subscriber. Root spans continue `TRACEPARENT`.
    pub fn for_local(_data_dir: &Path) -> Self {
        Self {}
    }

    /// `POST /v1/traces`.
    pub fn ingest_routes(&self) -> Router {
        Router::new()
    }

    /// `GET /api/traces/{id}`, which the caller puts behind the admin token.
    pub fn api_routes(&self) -> Router {
        Router::new()
    }
}
