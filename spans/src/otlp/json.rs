//! Reads OTLP's JSON as exporters really write it: with nulls, empty values, numbers in either form, names
//! for enums, and text that was cut in the middle of a surrogate pair.

use std::fmt;
use std::marker::PhantomData;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{self as common, InstrumentationScope};
use opentelemetry_proto::tonic::resource::v1 as resource;
use opentelemetry_proto::tonic::trace::v1 as trace;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(super) fn read(body: &[u8]) -> Result<Vec<trace::ResourceSpans>, serde_json::Error> {
    // serde would take a list for a struct.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Error::custom("expected an object"));
    }
    Ok(serde_json::from_slice::<Request>(body)?.resource_spans.map(ResourceSpans::convert))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    #[serde(alias = "resourceSpans")]
    resource_spans: List<ResourceSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceSpans {
    resource: Option<Holder>,
    #[serde(alias = "scopeSpans")]
    scope_spans: List<ScopeSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScopeSpans {
    scope: Option<Holder>,
    spans: List<Span>,
}

/// A resource, a scope or an event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Holder {
    name: Option<Text>,
    #[serde(alias = "timeUnixNano")]
    time_unix_nano: Option<Scalar>,
    attributes: List<Pair>,
}

/// A link has the ids and attributes of one.
#[derive(Default, Deserialize)]
#[serde(default)]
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
    #[serde(default = "List::default")]
    values: List<T>,
}

impl ResourceSpans {
    fn convert(self) -> trace::ResourceSpans {
        trace::ResourceSpans {
            resource: self.resource.map(|resource| resource::Resource {
                attributes: resource.attributes.map(Pair::convert),
                ..Default::default()
            }),
            scope_spans: self.scope_spans.map(|scoped| trace::ScopeSpans {
                scope: scoped
                    .scope
                    .map(|scope| InstrumentationScope { name: text(scope.name), ..Default::default() }),
                spans: scoped.spans.map(Span::convert),
                ..Default::default()
            }),
            ..Default::default()
        }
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
            attributes: self.attributes.map(Pair::convert),
            events: self.events.map(|event| trace::span::Event {
                name: text(event.name),
                time_unix_nano: time(event.time_unix_nano),
                attributes: event.attributes.map(Pair::convert),
                ..Default::default()
            }),
            links: self.links.map(|link| trace::span::Link {
                trace_id: id(link.trace_id),
                span_id: id(link.span_id),
                attributes: link.attributes.map(Pair::convert),
                ..Default::default()
            }),
            status: self.status.map(|status| trace::Status {
                code: status.code.and_then(|code| code.whole().try_into().ok()).unwrap_or_default(),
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
        let list = |list: Values<Value>| common::ArrayValue { values: list.values.map(Self::convert) };
        let map = |map: Values<Pair>| common::KeyValueList { values: map.values.map(Pair::convert) };
        let value = (self.string_value.map(|text| Any::StringValue(text.0)))
            .or(self.bool_value.map(Any::BoolValue))
            .or_else(|| Some(Any::IntValue(self.int_value?.whole().try_into().ok()?)))
            .or(self.double_value.map(|number| Any::DoubleValue(number.real())))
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
    time.and_then(|time| time.whole().try_into().ok()).unwrap_or_default()
}

/// It may be null, and its nulls are left out.
struct List<T>(Vec<T>);

impl<T> List<T> {
    fn map<U>(self, convert: impl FnMut(T) -> U) -> Vec<U> {
        self.0.into_iter().map(convert).collect()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = List<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }
            fn visit_unit<E>(self) -> Result<List<T>, E> {
                Ok(List::default())
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
                let mut list = Vec::new();
                while let Some(item) = items.next_element::<Option<T>>()? {
                    list.extend(item);
                }
                Ok(List(list))
            }
        }
        json.deserialize_any(Items(PhantomData))
    }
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
#[derive(Clone, Copy)]
enum Scalar {
    Whole(i128),
    Real(f64),
}

impl Scalar {
    fn whole(self) -> i128 {
        match self {
            Self::Whole(number) => number,
            Self::Real(number) => number as i128,
        }
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Real(number) => number,
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        struct Number;
        impl Visitor<'_> for Number {
            type Value = Scalar;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number")
            }
            fn visit_i64<E>(self, number: i64) -> Result<Scalar, E> {
                Ok(Scalar::Whole(number.into()))
            }
            fn visit_u64<E>(self, number: u64) -> Result<Scalar, E> {
                Ok(Scalar::Whole(number.into()))
            }
            fn visit_f64<E>(self, number: f64) -> Result<Scalar, E> {
                Ok(Scalar::Real(number))
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
                let code = trace::status::StatusCode::from_str_name(text).map(|code| code as i128);
                let whole = code.or_else(|| text.parse().ok()).map(Scalar::Whole);
                whole
                    .or_else(|| text.parse().ok().map(Scalar::Real))
                    .ok_or_else(|| E::custom("expected a number"))
            }
        }
        json.deserialize_any(Number)
    }
}
