//! Records the gate's own spans: those of `tracing` whose target is `spans`.

mod export;
mod outbox;

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::Context;
use opentelemetry::trace::{Link, SpanContext, SpanId, TraceId, TracerProvider};
use opentelemetry_otlp::RetryPolicy;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    IdGenerator, RandomIdGenerator, Sampler, SdkTracerProvider, Span, SpanData, SpanLimits, SpanProcessor,
};
use tracing::Subscriber;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry};

use self::export::{Export, variable};
use self::outbox::Outbox;
pub use self::outbox::Warn;
use crate::span::{Origin, TRAILER};
use crate::store::Store;
use crate::traceparent;

const STORE_LINGER: Duration = Duration::from_millis(50);
const EXPORT_LINGER: Duration = Duration::from_secs(1);
/// For a slow disk. A locked store gives up sooner by itself.
const STORE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    /// Tries a failed export again.
    Service,
    /// Continues `TRACEPARENT`.
    Command,
}

/// Dropping it delivers what is left, within a bound.
pub struct Recorder {
    to_store: Arc<Outbox>,
    to_endpoint: Option<(Arc<Outbox>, String)>,
    export_wait: Duration,
    warn: Warn,
}

impl Recorder {
    /// Sets the process's subscriber, with `logs` in it. It neither fails nor waits: all faults become warnings.
    pub fn install(
        store: Store,
        process: Process,
        export_wait: Duration,
        warn: Warn,
        logs: Option<Box<dyn Layer<Registry> + Send + Sync>>,
    ) -> Self {
        let (retries, caller) = match process {
            Process::Service => (RetryPolicy::recommended(), None),
            Process::Command => {
                (RetryPolicy::disabled(), variable("TRACEPARENT").and_then(|text| traceparent::parse(&text)))
            }
        };
        let enabled = variable("OTEL_SDK_DISABLED").is_none_or(|value| !value.eq_ignore_ascii_case("true"));
        let resource = export::resource();
        let stored_resource = (&resource).into();
        let export = if enabled { Export::from_environment(resource, retries) } else { Ok(None) };
        let (to_store, to_endpoint) = (Arc::<Outbox>::default(), Arc::<Outbox>::default());
        let mut outboxes = vec![Arc::clone(&to_store)];
        outboxes.extend(matches!(export, Ok(Some(_))).then(|| Arc::clone(&to_endpoint)));

        // First, so that the log has every warning.
        let spans = enabled.then(|| layer(Dispatcher { caller, outboxes }));
        if let Err(error) = tracing_subscriber::registry().with(logs).with(spans).try_init() {
            warn(&format!("spans are not recorded: {error}"));
        }
        to_store.start(STORE_LINGER, warn, move |batch| {
            if batch.is_empty() {
                return store.prune();
            }
            let spans = group_spans_by_resource_and_scope(batch, &stored_resource);
            store.add(spans, Origin::Gate, [].into()).map(drop)
        });
        let export = export.inspect_err(|why| warn(&format!("spans are not exported: {why}"))).ok().flatten();
        let to_endpoint = export.map(|mut export| {
            let host = export.host.clone();
            to_endpoint.start(EXPORT_LINGER, warn, move |batch| export.send(batch));
            (to_endpoint, host)
        });
        Self { to_store, to_endpoint, export_wait, warn }
    }
}

fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(dispatcher: Dispatcher) -> impl Layer<S> {
    let provider = SdkTracerProvider::builder()
        // An agent's sampling and limits, which a command inherits, must not thin out the record.
        .with_sampler(Sampler::AlwaysOn)
        .with_span_limits(SpanLimits::default())
        .with_id_generator(Ids(dispatcher.caller.as_ref().map(SpanContext::trace_id)))
        .with_span_processor(dispatcher)
        .build();
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("mergegate"))
        .with_context_activation(false)
        .with_location(false)
        .with_target(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(filter_fn(|metadata| metadata.target() == "spans"))
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let started = Instant::now();
        self.to_store.close();
        if let Some((outbox, host)) = &self.to_endpoint {
            outbox.close();
            if !outbox.wait(self.export_wait) {
                (self.warn)(&format!(
                    "spans may not have been exported: {host} did not answer within MERGEGATE_EXPORT_WAIT"
                ));
            }
        }
        if !self.to_store.wait(STORE_PATIENCE.saturating_sub(started.elapsed())) {
            (self.warn)("spans may not have been stored: the disk is slow");
        }
    }
}

/// Gives every root the caller's trace. With `Dispatcher`, that continues it for crates that know only `tracing`.
#[derive(Debug)]
struct Ids(Option<TraceId>);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        self.0.unwrap_or_else(|| RandomIdGenerator::default().new_trace_id())
    }

    fn new_span_id(&self) -> SpanId {
        RandomIdGenerator::default().new_span_id()
    }
}

#[derive(Debug)]
struct Dispatcher {
    caller: Option<SpanContext>,
    outboxes: Vec<Arc<Outbox>>,
}

impl SpanProcessor for Dispatcher {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, mut span: SpanData) {
        if let Some(caller) = self.caller.as_ref().filter(|_| span.parent_span_id == SpanId::INVALID) {
            (span.parent_span_id, span.parent_span_is_remote) = (caller.span_id(), true);
        }
        for event in &mut span.events.events {
            event.attributes.retain(|pair| !["level", "target"].contains(&pair.key.as_str()));
        }
        // Other viewers cannot graft a run, but they can follow a link.
        let trailer = span.attributes.iter().find(|pair| pair.key.as_str() == TRAILER);
        span.links.links.extend(
            trailer.and_then(|pair| traceparent::parse(&pair.value.as_str())).map(Link::with_context),
        );
        self.outboxes.iter().for_each(|outbox| outbox.push(span.clone()));
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}
