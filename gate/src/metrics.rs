//! Numbers for an operator. No label names a repository, so they are safe to show to anyone.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

/// A counter with one label.
#[derive(Clone, Default)]
pub(crate) struct Tally(Family<[(&'static str, String); 1], Counter>);

impl Tally {
    pub(crate) fn add(&self, label: &'static str, value: impl ToString) {
        self.0.get_or_create(&[(label, value.to_string())]).inc();
    }

    pub(crate) fn register(&self, registry: &mut Registry, name: &str, help: &str) {
        registry.register(name, help, self.0.clone());
    }
}

pub(crate) struct Metrics {
    pub(crate) webhooks: Tally,
    pub(crate) verdicts: Tally,
    pub(crate) passes: Tally,
    pub(crate) time_to_verdict: Histogram,
    pub(crate) last_sweep: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let [webhooks, verdicts, passes] = Default::default();
        Self {
            webhooks,
            verdicts,
            passes,
            time_to_verdict: Histogram::new(exponential_buckets(0.25, 2.0, 15)),
            last_sweep: Gauge::default(),
        }
    }
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        self.webhooks.register(registry, "webhooks", "Deliveries, by the status of the answer");
        self.verdicts.register(registry, "verdicts", "Published verdicts");
        self.passes.register(
            registry,
            "reconciles",
            "Reads of a repository, by whether they and the writes that followed went well",
        );
        registry.register_with_unit(
            "time_to_verdict",
            "From a queued check to its conclusion",
            Unit::Seconds,
            self.time_to_verdict.clone(),
        );
        registry.register_with_unit(
            "last_sweep_timestamp",
            "When a sweep last listed the installations",
            Unit::Seconds,
            self.last_sweep.clone(),
        );
    }
}
