//! Spans for tests, made the way that real ones are.

use serde_json::{Value, json};

use crate::otlp::Format;
use crate::redact::{Batch, Content, redact};
use crate::span::{Origin, Span};

fn any(value: &Value) -> Value {
    match value {
        Value::Bool(_) => json!({ "boolValue": value }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": value }),
        Value::Number(_) => json!({ "intValue": value }),
        Value::Array(items) => {
            json!({ "arrayValue": { "values": items.iter().map(any).collect::<Value>() } })
        }
        Value::Object(_) => json!({ "kvlistValue": { "values": pairs(value.clone()) } }),
        _ => json!({ "stringValue": value }),
    }
}

pub fn pairs(object: Value) -> Value {
    object
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| json!({ "key": key, "value": any(value) }))
        .collect()
}

pub fn sent(name: &str, attributes: Value) -> Value {
    json!({ "traceId": trace_id(1), "spanId": span_id(1), "name": name, "attributes": pairs(attributes) })
}

pub fn request(spans: &[Value]) -> Value {
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] })
}

pub fn batch(request: &Value, origin: Origin, content: Content) -> Batch {
    redact(&Format::Json.decode(request.to_string().as_bytes()).unwrap(), origin, content)
}

pub fn reported(name: &str, attributes: Value) -> Span {
    batch(&request(&[sent(name, attributes)]), Origin::Reported, Content::Withhold).spans.remove(0)
}

pub fn gate(name: &str, attributes: Value) -> Span {
    batch(&request(&[sent(name, attributes)]), Origin::Gate, Content::Withhold).spans.remove(0)
}

pub fn trace_id(number: u64) -> String {
    format!("{number:032x}")
}

pub fn span_id(number: u64) -> String {
    format!("{number:016x}")
}

impl Span {
    /// A span starts at its own number. Parent 0 is none.
    pub fn at(self, trace: u64, id: u64, parent: u64) -> Self {
        let parent_span_id = (parent != 0).then(|| span_id(parent));
        Self {
            trace_id: trace_id(trace),
            span_id: span_id(id),
            parent_span_id,
            start_ns: id,
            end_ns: id + 1,
            ..self
        }
    }
}
