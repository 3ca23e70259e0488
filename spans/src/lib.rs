//! Telemetry for mergegate: OpenTelemetry export, an OTLP receiver and a span store.
//!
//! It knows no other crate of the workspace, and nothing here can reach a verdict.

mod api;
mod dialects;
mod otlp;
mod own;
mod receiver;
mod redact;
#[cfg(test)]
mod samples;
mod senders;
mod span;
mod store;
mod trace;
mod traceparent;

pub use api::trace_route;
pub use own::{Process, Recorder, Warn};
pub use receiver::receiver_route;
pub use redact::Content;
pub use senders::{IngestToken, Repositories, Senders, is_loopback};
pub use span::{Attributes, Event, Kind, Link, Origin, Span, Usage};
pub use store::{Found, Query, Retention, Store, StoreError};
pub use trace::{Attempt, Placement, Repository, Row, Summary, Trace};
