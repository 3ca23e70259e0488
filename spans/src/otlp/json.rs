//! Reads OTLP's JSON as exporters really write it: with nulls, empty values, numbers in either form, names
//! for enums, and text that was cut in the middle of a surrogate pair.

use std::fmt;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{self as common, InstrumentationScope};
use opentelemetry_proto::tonic::resource::v1 as resource;
use opentelemetry_proto::tonic::trace::v1 as trace;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub(super) fn read(body: &[u8]) -> Result<Vec<trace::ResourceSpans>, serde_json::Error> {
    // serde would take a list for a struct.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Error::custom("expected an object"));
    }
    Ok(each(serde_json::from_slice::<Request>(body)?.resource_spans, ResourceSpans::convert))
}

#[derive(Deserialize)]
struct Request {
    #[serde(alias = "resourceSpans")]
    resource_spans: List<ResourceSpans>,
}

#[derive(Deserialize)]
struct ResourceSpans {
    resource: Option<Holder>,
    #[serde(alias = "scopeSpans")]
    scope_spans: List<ScopeSpans>,
}

#[derive(Deserialize)]
struct ScopeSpans {
    scope: Option<Holder>,
    spans: List<Span>,
}

/// A resource, a scope or an event.
#[derive(Deserialize)]
struct Holder {
    name: Option<Text>,
    #[serde(alias = "timeUnixNano")]
    time_unix_nano: Option<Scalar>,
    attributes: List<Pair>,
}

/// A link has the ids and attributes of one.
#[derive(Deserialize)]
struct Span {
    #[serde(alias = "traceId")]
    trace_id: Option<Text>,
    #[serde(alias = "spanId")]
    span_id: Option<Text>,
    #[serde(alias = "parentSpanId")]
    parent_span_id: Option<Text>,
    name: Option<Text>,
    #[serde(alias = "startTimeUnixNano")]
    start_time_unix_nano: Option<Scalar>,
    #[serde(alias = "endTimeUnixNano")]
    end_time_unix_nano: Option<Scalar>,
    attributes: List<Pair>,
    events: List<Holder>,
    links: List<Span>,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Status {
    code: Option<Scalar>,
    message: Option<Text>,
}

#[derive(Deserialize)]
struct Pair {
    key: Option<Text>,
    value: Option<Value>,
}

#[derive(Deserialize)]
struct Value {
    /// Bytes stay in base64.
    #[serde(alias = "stringValue", alias = "bytesValue", alias = "bytes_value")]
    string_value: Option<Text>,
    #[serde(alias = "boolValue")]
    bool_value: Option<bool>,
    #[serde(alias = "intValue")]
    int_value: Option<Scalar>,
    #[serde(alias = "doubleValue")]
    double_value: Option<Scalar>,
    #[serde(alias = "arrayValue")]
    array_value: Option<Values<Value>>,
    #[serde(alias = "kvlistValue")]
    kvlist_value: Option<Values<Pair>>,
}

#[derive(Deserialize)]
struct Values<T> {
    values: List<T>,
}

impl ResourceSpans {
    fn convert(self) -> trace::ResourceSpans {
        let resource = self.resource.map(|resource| each(resource.attributes, Pair::convert));
        let resource = resource.map(|attributes| resource::Resource { attributes, ..Default::default() });
        let scope_spans = each(self.scope_spans, |ScopeSpans { scope, spans }| {
            let scope =
                scope.map(|scope| InstrumentationScope { name: text(scope.name), ..Default::default() });
            trace::ScopeSpans { scope, spans: each(spans, Span::convert), ..Default::default() }
        });
        trace::ResourceSpans { resource, scope_spans, ..Default::default() }
    }
}

impl Span {
    fn convert(self) -> trace::Span {
        trace::Span {
            trace_id: id(self.trace_id),
            span_id: id(self.span_id),
            parent_span_id: id(self.parent_span_id),
            name: text(self.name),
            start_time_unix_nano: time(self.start_time_unix_nano),
            end_time_unix_nano: time(self.end_time_unix_nano),
            attributes: each(self.attributes, Pair::convert),
            events: each(self.events, |event| trace::span::Event {
                name: text(event.name),
                time_unix_nano: time(event.time_unix_nano),
                attributes: each(event.attributes, Pair::convert),
                ..Default::default()
            }),
            links: each(self.links, |link| trace::span::Link {
                trace_id: id(link.trace_id),
                span_id: id(link.span_id),
                attributes: each(link.attributes, Pair::convert),
                ..Default::default()
            }),
            status: self.status.map(|status| trace::Status {
                code: status.code.and_then(|code| code.whole.try_into().ok()).unwrap_or_default(),
                message: text(status.message),
            }),
            ..Default::default()
        }
    }
}

impl Pair {
    fn convert(self) -> common::KeyValue {
        common::KeyValue { key: text(self.key), value: self.value.map(Value::convert), ..Default::default() }
    }
}

impl Value {
    fn convert(self) -> common::AnyValue {
        let list = |list: Values<Value>| common::ArrayValue { values: each(list.values, Self::convert) };
        let map = |map: Values<Pair>| common::KeyValueList { values: each(map.values, Pair::convert) };
        let value = (self.string_value.map(|text| Any::StringValue(text.0)))
            .or(self.bool_value.map(Any::BoolValue))
            .or_else(|| Some(Any::IntValue(self.int_value?.whole.try_into().ok()?)))
            .or(self.double_value.map(|number| Any::DoubleValue(number.real)))
            .or(self.array_value.map(list).map(Any::ArrayValue))
            .or(self.kvlist_value.map(map).map(Any::KvlistValue));
        common::AnyValue { value }
    }
}

fn text(text: Option<Text>) -> String {
    text.map(|text| text.0).unwrap_or_default()
}

/// What is not hex becomes an id of the wrong length, which costs only its own span.
fn id(hex: Option<Text>) -> Vec<u8> {
    hex::decode(text(hex)).unwrap_or_else(|_| vec![0])
}

fn time(time: Option<Scalar>) -> u64 {
    time.and_then(|time| time.whole.try_into().ok()).unwrap_or_default()
}

/// It may be null, and so may its items. They are boxed, so that a null takes little memory.
type List<T> = Option<Vec<Option<Box<T>>>>;

fn each<T, U>(list: List<T>, convert: impl FnMut(T) -> U) -> Vec<U> {
    list.into_iter().flatten().flatten().map(|item| *item).map(convert).collect()
}

struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl Visitor<'_> for Lossy {
            type Value = Text;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        json.deserialize_bytes(Lossy)
    }
}

/// A number, written as one, as a string, or as the name of a status code.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
struct Scalar {
    whole: i128,
    real: f64,
}

impl TryFrom<Box<RawValue>> for Scalar {
    type Error = &'static str;

    fn try_from(json: Box<RawValue>) -> Result<Self, Self::Error> {
        let text = json.get().trim_matches('"');
        let code = trace::status::StatusCode::from_str_name(text).map(|code| f64::from(code as i32));
        let real = code.or_else(|| text.parse().ok()).ok_or("expected a number")?;
        Ok(Self { whole: text.parse().unwrap_or(real as i128), real })
    }
}
