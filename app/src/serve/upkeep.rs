//! Keeps the data folder under its limit, and shows an operator's numbers at `/metrics`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use bytesize::ByteSize;
use mergegate_gate::github::AppClient;
use mergegate_gate::{Gate, Reconciler};
use mergegate_oracles::{Load, tidy};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Registry, Unit};

/// Measuring the folder reads all of it.
const SWEEPS_BETWEEN_CLEANUPS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

pub struct Upkeep {
    pub reconciler: Reconciler,
    pub data_dir: PathBuf,
    pub limit: ByteSize,
    pub sweep_interval: Duration,
    pub data_size: Gauge,
}

impl Upkeep {
    pub async fn run(&self) {
        loop {
            let (data_dir, limit, reconciler) = (self.data_dir.clone(), self.limit, self.reconciler.clone());
            if let Ok(size) =
                tokio::task::spawn_blocking(move || tidy(&data_dir, limit, |id| reconciler.is_idle(id))).await
            {
                self.data_size.set(size.as_u64().cast_signed());
                if size > limit {
                    tracing::warn!(%size, %limit, "the data folder is over MERGEGATE_MAX_DATA, and all that is left in it is needed");
                }
            }
            tokio::time::sleep(
                self.sweep_interval.saturating_mul(SWEEPS_BETWEEN_CLEANUPS).min(LONGEST_PAUSE),
            )
            .await;
        }
    }

    pub fn metrics_route(
        &self,
        github: &AppClient,
        load: impl Fn() -> Load + Clone + Send + Sync + 'static,
    ) -> Router {
        let mut registry = Registry::with_prefix("mergegate");
        self.reconciler.register_metrics(&mut registry);
        github.register_metrics(&mut registry);
        let [unfinished, running, waiting]: [Gauge; 3] = Default::default();
        registry.register("checks_unfinished", "Checks that are queued or in progress", unfinished.clone());
        registry.register("jobs_running", "Jobs that run, here or on a worker", running.clone());
        registry.register("jobs_waiting", "Jobs that wait for a slot", waiting.clone());
        registry.register_with_unit(
            "data_size",
            "The data folder, at its last clean-up",
            Unit::Bytes,
            self.data_size.clone(),
        );
        let (registry, gate) = (Arc::new(registry), Gate::new(&self.reconciler));
        let show = move || {
            let load = load();
            for (gauge, count) in
                [(&unfinished, gate.running().len()), (&running, load.running), (&waiting, load.waiting)]
            {
                gauge.set(count as i64);
            }
            let mut text = String::new();
            // Writing to a string cannot fail.
            let _ = encode(&mut text, &registry);
            std::future::ready((
                [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
                text,
            ))
        };
        Router::new().route("/metrics", get(show))
    }
}
