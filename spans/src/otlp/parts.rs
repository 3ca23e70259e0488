//! Counts a request's parts before it is decoded: two bytes on the wire can take hundreds in memory.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

pub(super) const MOST_PARTS: usize = 500_000;

#[derive(Clone, Copy)]
enum Part {
    Request,
    ResourceSpans,
    Resource,
    Entity,
    ScopeSpans,
    Span,
    ScopeOrEvent,
    Link,
    Pair,
    Value,
    List,
    Map,
    Text,
}

impl Part {
    /// What the field holds, where that may repeat or may hold fields that do.
    fn field(self, number: u32) -> Option<Self> {
        Some(match (self, number) {
            (Self::Request, 1) => Self::ResourceSpans,
            (Self::ResourceSpans, 1) => Self::Resource,
            (Self::ResourceSpans, 2) => Self::ScopeSpans,
            (Self::Resource, 3) => Self::Entity,
            (Self::Entity, 3 | 4) => Self::Text,
            (Self::ScopeSpans, 1) | (Self::Span, 11) => Self::ScopeOrEvent,
            (Self::ScopeSpans, 2) => Self::Span,
            (Self::Span, 13) => Self::Link,
            (Self::Resource | Self::Map, 1) | (Self::ScopeOrEvent, 3) | (Self::Link, 4) | (Self::Span, 9) => {
                Self::Pair
            }
            (Self::Pair, 2) | (Self::List, 1) => Self::Value,
            (Self::Value, 5) => Self::List,
            (Self::Value, 6) => Self::Map,
            _ => return None,
        })
    }
}

pub(super) fn few_in_protobuf(body: &[u8]) -> Result<bool, DecodeError> {
    let mut unread = vec![(Part::Request, body)];
    let mut parts = 0;
    while let Some((part, mut bytes)) = unread.pop() {
        while !bytes.is_empty() && !matches!(part, Part::Text) {
            let (number, wire_type) = decode_key(&mut bytes)?;
            let before = bytes;
            skip_field(wire_type, number, &mut bytes, DecodeContext::default())?;
            if let Some(inner) = part.field(number).filter(|_| wire_type == WireType::LengthDelimited) {
                let (mut field, _) = before.split_at(before.len() - bytes.len());
                decode_varint(&mut field)?;
                unread.push((inner, field));
                parts += 1;
            }
            if parts > MOST_PARTS {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

pub(super) fn few_in_json(body: &[u8]) -> bool {
    let (mut parts, mut in_text) = (0, false);
    let mut bytes = body.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => _ = bytes.next(),
            b'{' | b'[' if !in_text => parts += 1,
            _ => {}
        }
    }
    parts <= MOST_PARTS
}
