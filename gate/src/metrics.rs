//! Numbers for an operator. No label names a repository, so they are safe to show to anyone.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

/// A counter with one label.
pub(crate) type Tally = Family<[(&'static str, String); 1], Counter>;

pub(crate) fn count(tally: &Tally, label: &'static str, value: impl ToString) {
    tally.get_or_create(&[(label, value.to_string())]).inc();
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
        let (webhooks, verdicts, passes, last_sweep) = Default::default();
        let time_to_verdict = Histogram::new(exponential_buckets(0.25, 2.0, 15));
        Self { webhooks, verdicts, passes, time_to_verdict, last_sweep }
    }
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("webhooks", "Deliveries, by the status of the answer", self.webhooks.clone());
        registry.register("verdicts", "Published verdicts", self.verdicts.clone());
        let help = "Reads of a repository, by whether they and the writes that followed went well";
        registry.register("reconciles", help, self.passes.clone());
        let help = "From a queued check to its conclusion";
        registry.register_with_unit("time_to_verdict", help, Unit::Seconds, self.time_to_verdict.clone());
        let help = "When a sweep last listed the installations";
        registry.register_with_unit("last_sweep_timestamp", help, Unit::Seconds, self.last_sweep.clone());
    }
}
