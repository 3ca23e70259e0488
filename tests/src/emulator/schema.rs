//! The schemas of GitHub's OpenAPI description: validating against them and filling in from them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use crate::harness::fixture;

/// A part of the description.
pub type Schema = &'static Value;

/// An entry such as `paths/app` or `components/schemas/team`. The whole description is 13 MB, so
/// `scripts/fixtures` gives each entry a file, and a test reads only those that it meets.
pub fn described(entry: &str) -> Schema {
    static READ: LazyLock<Mutex<HashMap<String, Schema>>> = LazyLock::new(Mutex::default);
    READ.lock().unwrap_or_else(PoisonError::into_inner).entry(entry.to_owned()).or_insert_with(|| {
        let bytes = std::fs::read(fixture(&format!("github/{entry}.json"))).expect("read the entry");
        Box::leak(serde_json::from_slice(&bytes).expect("the entry is JSON"))
    })
}

pub fn resolve(schema: Schema) -> Schema {
    match schema["$ref"].as_str() {
        Some(reference) => resolve(described(reference.trim_start_matches("#/"))),
        None => schema,
    }
}

pub fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Adds the required fields that `value` lacks, at any depth. What is there stays, right or wrong.
pub fn complete(schema: Schema, value: &mut Value) {
    let schema = resolve(schema);
    for part in elements(&schema["allOf"]).chain(first_alternative(schema)) {
        complete(part, value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| complete(&schema["items"], item)),
        Value::Object(fields) => {
            let properties = &schema["properties"];
            for name in elements(&schema["required"]).filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| placeholder(&properties[name]));
            }
            for (name, field) in fields {
                complete(&properties[name], field);
            }
        }
        _ => {}
    }
}

fn first_alternative(schema: Schema) -> Option<Schema> {
    schema["oneOf"].get(0).or(schema["anyOf"].get(0))
}

fn placeholder(schema: Schema) -> Value {
    let schema = resolve(schema);
    if schema["nullable"] == true {
        return Value::Null;
    }
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    if let Some(part) = first_alternative(schema).or(schema["allOf"].get(0)) {
        return placeholder(part);
    }
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("string"), Some("date-time")) => json!("2020-01-01T00:00:00Z"),
        (Some("string"), Some("uri" | "uri-template")) => json!("https://github.invalid/"),
        (Some("string"), Some("email")) => json!("nobody@github.invalid"),
        (Some("string"), _) => json!(""),
        (Some("integer" | "number"), _) => json!(0),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        _ => json!({}),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum UndeclaredKeys {
    Allow,
    Report,
}

pub struct Mismatch {
    pub message: String,
    pub is_undeclared_key: bool,
}

pub fn mismatches(schema: Schema, value: &Value, undeclared: UndeclaredKeys) -> Vec<Mismatch> {
    let validator = validator(resolve(schema), undeclared);
    let errors = validator.iter_errors(value).map(|error| Mismatch {
        // Masked, because the value may be a token or 64 KB of text.
        message: format!("at \"{}\": {}", error.instance_path(), error.masked()),
        is_undeclared_key: matches!(error.kind(), ValidationErrorKind::AdditionalProperties { .. }),
    });
    errors.collect()
}

fn validator(schema: Schema, undeclared: UndeclaredKeys) -> Arc<Validator> {
    // An entry lives for ever, so an address names a schema.
    type Compiled = HashMap<(usize, UndeclaredKeys), Arc<Validator>>;
    static COMPILED: LazyLock<Mutex<Compiled>> = LazyLock::new(Mutex::default);
    let mut compiled = COMPILED.lock().expect("every schema so far compiled");
    let entry = compiled.entry((std::ptr::from_ref(schema).addr(), undeclared)).or_insert_with(|| {
        let options = jsonschema::options().with_draft(Draft::Draft4).should_validate_formats(true);
        Arc::new(options.build(&to_json_schema(schema, undeclared)).expect("the schema compiles"))
    });
    entry.clone()
}

/// Inlines references and rewrites `nullable`, which JSON Schema lacks.
fn to_json_schema(schema: Schema, undeclared: UndeclaredKeys) -> Value {
    let schema = resolve(schema);
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let convert = |part| to_json_schema(part, undeclared);
    let mut converted = Value::Object(Map::new());
    for (keyword, value) in keywords {
        converted[keyword] = match (keyword.as_str(), value) {
            ("description" | "title" | "example" | "examples" | "default" | "nullable", _) => continue,
            ("items" | "additionalProperties" | "not", _) => convert(value),
            ("allOf" | "anyOf" | "oneOf", _) => elements(value).map(convert).collect(),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name.clone(), convert(field))).collect()
            }
            _ => value.clone(),
        };
    }
    let lists_its_keys =
        keywords.contains_key("properties") && !keywords.contains_key("additionalProperties");
    if undeclared == UndeclaredKeys::Report && lists_its_keys {
        converted["additionalProperties"] = json!(false);
    }
    if schema["nullable"] == true {
        // Unlike `anyOf`, a wider type keeps the path of a nested mismatch in its message.
        let only_typed = ["enum", "allOf", "anyOf", "oneOf"].iter().all(|word| !keywords.contains_key(*word));
        match keywords.get("type") {
            Some(kind) if only_typed => converted["type"] = json!([kind, "null"]),
            _ => converted = json!({ "anyOf": [{ "type": "null" }, converted] }),
        }
    }
    converted
}
