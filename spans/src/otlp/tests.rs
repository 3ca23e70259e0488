use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use opentelemetry_proto::tonic::trace::v1::{self as trace, ScopeSpans};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;

use super::parts::MOST_PARTS;
use super::*;
use crate::redact::{Content, redact};
use crate::span::Origin;

fn pair(key: String, value: AnyValue) -> KeyValue {
    KeyValue { key, value: Some(value), ..Default::default() }
}

fn any_value() -> impl Strategy<Value = AnyValue> {
    let leaf = prop_oneof![
        any::<String>().prop_map(Any::StringValue),
        any::<bool>().prop_map(Any::BoolValue),
        any::<i64>().prop_map(Any::IntValue),
        any::<i32>().prop_map(|number| Any::DoubleValue(f64::from(number) / 4.0)),
    ];
    leaf.prop_map(|value| AnyValue { value: Some(value) }).prop_recursive(2, 8, 3, |inner| {
        let pairs = vec((any::<String>(), inner.clone()).prop_map(|(key, value)| pair(key, value)), 0..3);
        let list = vec(inner, 0..3).prop_map(|values| Any::ArrayValue(ArrayValue { values }));
        let map = pairs.prop_map(|values| Any::KvlistValue(KeyValueList { values }));
        prop_oneof![list, map].prop_map(|value| AnyValue { value: Some(value) })
    })
}

prop_compose! {
    fn span()(
        ids in any::<([u8; 16], [u8; 8], Option<[u8; 8]>)>(),
        (name, message, start, end) in any::<(String, String, u64, u64)>(),
        code in 0..3,
        attributes in vec((any::<String>(), any_value()).prop_map(|(key, value)| pair(key, value)), 0..3),
    ) -> trace::Span {
        let (trace_id, span_id) = (ids.0.to_vec(), ids.1.to_vec());
        trace::Span {
            events: vec![Event { name: name.clone(), time_unix_nano: end, attributes: attributes.clone(), ..Default::default() }],
            links: vec![Link { trace_id: trace_id.clone(), span_id: span_id.clone(), ..Default::default() }],
            parent_span_id: ids.2.map(Vec::from).unwrap_or_default(),
            status: Some(trace::Status { code, message }),
            start_time_unix_nano: start,
            end_time_unix_nano: end,
            trace_id, span_id, name, attributes,
            ..Default::default()
        }
    }
}

fn request(spans: Vec<trace::Span>) -> ExportTraceServiceRequest {
    let scope_spans = vec![ScopeSpans { spans, ..Default::default() }];
    ExportTraceServiceRequest { resource_spans: vec![ResourceSpans { scope_spans, ..Default::default() }] }
}

/// The same meaning in other words: bare numbers, ids in capitals, nulls and unknown fields.
fn reworded(key: &str, json: &Value) -> Value {
    match json {
        Value::String(text) if key.ends_with("Nano") || key == "intValue" => text.parse().unwrap(),
        Value::String(text) if key.ends_with("Id") => text.to_uppercase().into(),
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Array(items) => items.iter().map(|item| reworded("", item)).chain([Value::Null]).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (key.clone(), reworded(key, value)));
            fields.chain([("unknown".into(), json!([{}]))]).collect()
        }
        _ => json.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn json_in_any_wording_reads_as_protobuf_does(spans in vec(span(), 0..3)) {
        let request = request(spans);
        let json = serde_json::to_value(&request).unwrap();
        prop_assert_eq!(&Format::Protobuf.decode(&request.encode_to_vec()).unwrap(), &request.resource_spans);
        for json in [reworded("", &json), json] {
            prop_assert_eq!(&Format::Json.decode(json.to_string().as_bytes()).unwrap(), &request.resource_spans);
        }
    }

    #[test]
    fn a_damaged_request_is_refused_or_gives_sound_spans(span in span(), damage in vec(any::<(usize, u8)>(), 1..4)) {
        let request = request(vec![span]);
        let bodies = [(Format::Protobuf, request.encode_to_vec()), (Format::Json, serde_json::to_vec(&request).unwrap())];
        for (format, mut body) in bodies {
            let length = body.len();
            prop_assert!(format.decode(&body[..length - 1]).is_err());
            damage.iter().for_each(|(place, byte)| body[place % length] = *byte);
            for span in redact(&format.decode(&body).unwrap_or_default(), Origin::Reported, Content::Keep).spans {
                prop_assert!(span.trace_id.len() == 32 && span.span_id.len() == 16 && span.start_ns <= span.end_ns);
            }
        }
    }
}

#[test]
fn what_real_exporters_get_wrong_is_read() {
    let body = br#"{"resource_spans": [{"resource": null, "scopeSpans": [{"spans": [{
        "name": "cut \ud83d", "startTimeUnixNano": 1.5e18, "kind": "SPAN_KIND_CLIENT",
        "status": {"code": "STATUS_CODE_ERROR"},
        "attributes": [{"key": "a", "value": {}}, {"key": "b", "value": {"doubleValue": null}}, {"key": "c"}]
    }]}]}]}"#;
    let span = Format::Json.decode(body).unwrap().remove(0).scope_spans.remove(0).spans.remove(0);
    assert!(span.name.starts_with("cut \u{fffd}"));
    assert_eq!(span.start_time_unix_nano, 1_500_000_000_000_000_000);
    assert_eq!((span.status.unwrap().code, span.attributes.len()), (2, 3));
}

#[test]
fn other_json_is_refused() {
    let deep = format!(
        r#"{{"resourceSpans":[{{"resource":{{"attributes":[{{"value":{}"#,
        r#"{"arrayValue":{"values":["#.repeat(9999)
    );
    for body in ["", "[]", "null", r#"{"resourceSpans": 1}"#, r#"{"resourceSpans": ["x"]}"#, &deep] {
        assert!(matches!(Format::Json.decode(body.as_bytes()), Err(DecodeError::Json(_))), "{body:.50}");
    }
}

#[test]
fn a_small_body_cannot_take_much_memory() {
    let list = Any::ArrayValue(ArrayValue { values: vec![AnyValue::default(); MOST_PARTS] });
    let attributes = vec![pair(String::new(), AnyValue { value: Some(list) })];
    let links = vec![Link { attributes, ..Default::default() }];
    let body = request(vec![trace::Span { links, ..Default::default() }]).encode_to_vec();
    assert!(matches!(Format::Protobuf.decode(&body), Err(DecodeError::TooManyParts)));

    let many = "{},".repeat(MOST_PARTS);
    let body = format!(r#"{{"resourceSpans": [{many} null]}}"#);
    assert!(matches!(Format::Json.decode(body.as_bytes()), Err(DecodeError::TooManyParts)));
    assert!(Format::Json.decode(format!(r#"{{"text": "\"{many}"}}"#).as_bytes()).is_ok());
}
