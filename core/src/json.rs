//! Reads documents that others wrote. A value of the wrong type reads as empty.

use serde_json::Value;

pub fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|items| items.iter()).unwrap_or_default()
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The texts in a list, or a single one.
pub fn texts(value: &Value) -> Vec<&str> {
    items(value).chain([value]).filter_map(Value::as_str).collect()
}
