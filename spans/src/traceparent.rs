//! W3C trace context, from `TRACEPARENT` or a commit's trailer.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;

use crate::span::{Span, TRAILER};

pub(crate) fn parse(text: &str) -> Option<SpanContext> {
    let carrier = HashMap::from([("traceparent".to_owned(), text.to_ascii_lowercase())]);
    let context = TraceContextPropagator::new().extract_with_context(&Default::default(), &carrier);
    Some(context.span().span_context().clone()).filter(SpanContext::is_valid)
}

/// The trace and the span that the commit of a run names.
pub(crate) fn of_trailer(run: &Span) -> Option<(String, String)> {
    let named = parse(&run.own(TRAILER)?)?;
    Some((named.trace_id().to_string(), named.span_id().to_string()))
}
