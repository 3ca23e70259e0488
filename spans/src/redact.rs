//! The one way from OTLP to a `Span`, so nothing reaches the store around the allowlist.

mod allowlist;
mod name;
#[cfg(test)]
mod tests;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as otlp, ResourceSpans};
use serde_json::Value;

use self::allowlist::{EVENT_NAMES, is_label, is_word, shape_of};
use self::name::bare_name;
use crate::dialects;
use crate::span::{Attributes, Event, Link, Origin, Span};

const MOST_SPANS: usize = 50_000;
/// Of attributes, events, links or tool calls in one span.
const MOST_ITEMS: usize = 512;
const LONGEST_NAME: usize = 256;
const LONGEST_CONTENT: usize = 64 * 1024;
const RESOURCE_KEYS: &[&str] =
    &["service.", "deployment.", "telemetry.", "vcs.", "session.", dialects::PROCESS];

/// What becomes of prompts, replies, and tools' arguments and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Withhold,
    Keep,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub spans: Vec<Span>,
    /// The ids of the repositories that the sender's token belongs to.
    pub repositories: std::collections::BTreeSet<u64>,
    pub rejected: usize,
    pub why: &'static str,
}

impl Batch {
    pub fn reject(&mut self, why: &'static str) {
        self.rejected += 1;
        self.why = why;
    }
}

pub(crate) fn redact(sent: &[ResourceSpans], origin: Origin, content: Content) -> Batch {
    let mut batch = Batch::default();
    // A resource is copied into each of its spans, so it never keeps content.
    let mut metadata = Redactor { origin: Origin::Reported, content: Content::Withhold, withheld: 0 };
    for group in sent {
        let attributes = group.resource.as_ref().map_or(&[][..], |resource| &resource.attributes);
        let mut resource = metadata.attributes(attributes);
        resource.retain(|key, _| RESOURCE_KEYS.iter().any(|start| key.starts_with(start)));
        for scoped in &group.scope_spans {
            let scope = scoped.scope.as_ref().map(|scope| &scope.name).filter(|name| is_word(name));
            for span in &scoped.spans {
                if batch.spans.len() >= MOST_SPANS {
                    batch.reject("a request may hold 50,000 spans");
                } else if let Some(span) = (Redactor { origin, content, withheld: 0 }).span(span) {
                    let span = Span { resource: resource.clone(), scope: scope.cloned(), ..span };
                    let session = dialects::trace_of_session(&span).filter(|_| origin == Origin::Reported);
                    batch.spans.push(Span { trace_id: session.unwrap_or(span.trace_id), ..span });
                } else {
                    batch.reject(
                        "a trace id must have 16 bytes and a span id 8, not all zero; in JSON, as hex",
                    );
                }
            }
        }
    }
    batch
}

struct Redactor {
    origin: Origin,
    content: Content,
    withheld: usize,
}

impl Redactor {
    fn span(mut self, sent: &otlp::Span) -> Option<Span> {
        let is_root = matches!(sent.parent_span_id[..], [] | [0, 0, 0, 0, 0, 0, 0, 0]);
        let (start_ns, end_ns) = (time(sent.start_time_unix_nano), time(sent.end_time_unix_nano));
        let start_ns = if start_ns == 0 { end_ns } else { start_ns };
        let status = sent.status.as_ref();
        let mut span = Span {
            trace_id: id(&sent.trace_id, 16)?,
            span_id: id(&sent.span_id, 8)?,
            parent_span_id: if is_root { None } else { Some(id(&sent.parent_span_id, 8)?) },
            origin: self.origin,
            name: cut(&sent.name, LONGEST_NAME),
            start_ns,
            end_ns: end_ns.max(start_ns),
            status_message: status.and_then(|status| self.free_text(&status.message)),
            tool_call_ids: call_ids(sent),
            attributes: self.attributes(&sent.attributes),
            events: self.first(&sent.events).iter().map(|event| self.event(event)).collect(),
            links: self.first(&sent.links).iter().filter_map(|link| self.link(link)).collect(),
            ..Span::default()
        };
        span.kind = dialects::kind(&span);
        span.usage = dialects::usage(&span);
        span.error =
            status.is_some_and(|status| status.code() == StatusCode::Error) || dialects::failed(&span);
        if self.origin == Origin::Reported && self.content == Content::Withhold {
            let name = bare_name(&span, sent);
            self.withheld += usize::from(name != span.name);
            span.name = name;
        }
        span.subject = dialects::subject(&span)
            .filter(|subject| is_label(subject) && !span.name.contains(subject))
            .map(str::to_owned);
        span.withheld = self.withheld.try_into().unwrap_or(u32::MAX);
        Some(span)
    }

    fn event(&mut self, sent: &otlp::span::Event) -> Event {
        let is_known = EVENT_NAMES.contains(&sent.name.as_str());
        let name = if is_known { Some(sent.name.clone()) } else { self.free_text(&sent.name) };
        let name = name.unwrap_or_else(|| "event".into());
        Event { name, time_ns: time(sent.time_unix_nano), attributes: self.attributes(&sent.attributes) }
    }

    fn link(&mut self, sent: &otlp::span::Link) -> Option<Link> {
        let (trace_id, span_id) = (id(&sent.trace_id, 16)?, id(&sent.span_id, 8)?);
        Some(Link { trace_id, span_id, attributes: self.attributes(&sent.attributes) })
    }

    fn attributes(&mut self, sent: &[KeyValue]) -> Attributes {
        let mut kept = Attributes::new();
        for KeyValue { key, value, .. } in sent {
            let shape = shape_of(key);
            let room = kept.len() < MOST_ITEMS;
            let unlisted_is_kept = room && (self.content == Content::Keep || self.is_own_metadata(key));
            let value = (shape.is_some() || unlisted_is_kept).then(|| plain(value.as_ref()));
            let value = value.and_then(|value| match shape {
                Some(shape) if shape.fits(&value) => Some(value),
                _ => unlisted_is_kept.then(|| capped(value)),
            });
            self.withheld += usize::from(value.is_none());
            kept.extend(value.map(|value| (self.key(key), value)));
        }
        kept
    }

    fn is_own_metadata(&self, key: &str) -> bool {
        self.origin == Origin::Gate
            && ["mergegate.", "cicd.", "vcs."].iter().any(|start| key.starts_with(start))
    }

    /// A sender may say what the gate said, but never in the gate's own keys.
    fn key(&self, key: &str) -> String {
        let key = cut(key, LONGEST_NAME);
        let is_the_gates =
            || ["mergegate", "gate_eligible"].iter().any(|word| key.to_lowercase().contains(word));
        if self.origin == Origin::Reported && is_the_gates() { format!("reported.{key}") } else { key }
    }

    fn free_text(&mut self, text: &str) -> Option<String> {
        let text = Some(text).filter(|text| !text.is_empty())?;
        self.withheld += usize::from(self.content == Content::Withhold);
        (self.content == Content::Keep).then(|| cut(text, LONGEST_CONTENT))
    }

    fn first<'a, T>(&mut self, items: &'a [T]) -> &'a [T] {
        let (first, rest) = items.split_at(items.len().min(MOST_ITEMS));
        self.withheld += rest.len();
        first
    }
}

fn call_ids(sent: &otlp::Span) -> Vec<String> {
    let pairs = sent.attributes.iter().chain(sent.events.iter().flat_map(|event| &event.attributes));
    let ids = pairs.flat_map(|pair| dialects::call_ids(&pair.key, || plain(pair.value.as_ref())));
    let mut ids: Vec<String> = ids.filter(|id| is_word(id)).take(MOST_ITEMS).collect();
    ids.sort();
    ids.dedup();
    ids
}

fn id(bytes: &[u8], length: usize) -> Option<String> {
    (bytes.len() == length && bytes.iter().any(|byte| *byte != 0)).then(|| hex::encode(bytes))
}

/// SQLite's integers are signed.
fn time(nanoseconds: u64) -> u64 {
    nanoseconds.min(i64::MAX as u64)
}

/// Both decoders limit the depth.
fn plain(sent: Option<&AnyValue>) -> Value {
    match sent.and_then(|sent| sent.value.as_ref()) {
        Some(Any::StringValue(text)) => text.as_str().into(),
        Some(Any::BoolValue(flag)) => (*flag).into(),
        Some(Any::IntValue(number)) => (*number).into(),
        Some(Any::DoubleValue(number)) => (*number).into(),
        Some(Any::BytesValue(bytes)) => hex::encode(bytes).into(),
        Some(Any::ArrayValue(list)) => list.values.iter().map(|item| plain(Some(item))).collect(),
        Some(Any::KvlistValue(map)) => {
            map.values.iter().map(|pair| (pair.key.clone(), plain(pair.value.as_ref()))).collect()
        }
        Some(Any::StringValueStrindex(_)) | None => Value::Null,
    }
}

fn capped(value: Value) -> Value {
    match value {
        Value::String(text) => cut(&text, LONGEST_CONTENT).into(),
        other => {
            let json = other.to_string();
            if json.len() > LONGEST_CONTENT { cut(&json, LONGEST_CONTENT).into() } else { other }
        }
    }
}

fn cut(text: &str, bytes: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(bytes));
    if rest.is_empty() { kept.into() } else { format!("{kept}…") }
}
