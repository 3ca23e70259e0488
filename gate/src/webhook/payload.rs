//! Reads a delivery, and keeps only the few keys that a hint is made from. Most of a payload is links.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// GitHub sends JSON, or a form with the JSON in its `payload` field.
pub(super) fn parse(body: &[u8]) -> Option<Value> {
    let Pruned(payload) = match body.starts_with(b"payload=") {
        true => serde_json::from_str(&url::form_urlencoded::parse(body).next()?.1).ok()?,
        false => serde_json::from_str(str::from_utf8(body).ok()?).ok()?,
    };
    payload.is_object().then_some(payload)
}

/// At any depth.
#[rustfmt::skip]
fn is_read(key: &str) -> bool {
    matches!(
        key,
        "action" | "app" | "body" | "changes" | "check_run" | "check_suite" | "comment" | "commit_id" | "conclusion"
            | "from" | "full_name" | "head" | "head_sha" | "id" | "installation" | "issue" | "login" | "merge_group"
            | "number" | "output" | "performed_via_github_app" | "pull_request" | "pull_requests" | "ref"
            | "repository" | "review" | "sender" | "sha" | "slug" | "state" | "summary" | "title" | "type"
            | "updated_at" | "user"
    )
}

struct Pruned(Value);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Pruned {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Pruner).map(Self)
    }
}

struct Pruner;

impl<'de> Visitor<'de> for Pruner {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut kept = serde_json::Map::new();
        while let Some(Key(key)) = entries.next_key()? {
            if is_read(&key) {
                kept.insert(key.into_owned(), entries.next_value::<Pruned>()?.0);
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Pruned>().transpose())
            .map(|item| item.map(|item| item.0))
            .collect()
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, switch: bool) -> Result<Value, E> {
        Ok(switch.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_form_and_drops_what_is_not_read() {
        assert_eq!(
            parse(b"payload=%7B%22id%22%3A+1%2C%22url%22%3A2%7D"),
            Some(serde_json::json!({ "id": 1 }))
        );
        assert_eq!(parse(br#"{"url": [}"#), None);
    }

    #[test]
    fn every_key_that_a_hint_looks_up_is_kept() {
        let looked_up = [include_str!("hint.rs"), include_str!("../webhook.rs")].concat();
        let keys: Vec<&str> = looked_up
            .split("[\"")
            .skip(1)
            .filter_map(|rest| rest.split_once("\"]"))
            .map(|(key, _)| key)
            .collect();
        assert!(keys.len() > 30);
        assert_eq!(keys.into_iter().filter(|key| !is_read(key)).collect::<Vec<_>>(), [""; 0]);
    }
}
