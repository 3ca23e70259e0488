//! reviewdog's formats: a document with `diagnostics`, or one diagnostic by itself.

use serde::Deserialize;
use serde_json::Value;

use super::{Column, Diagnostic, Edit};
use crate::finding::Severity;

#[derive(Deserialize)]
struct Entry {
    message: String,
    location: Option<Location>,
    #[serde(default)]
    severity: Value,
    #[serde(default)]
    code: Value,
    suggestions: Option<Vec<Suggestion>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Location {
    path: String,
    range: Option<Range>,
}

#[derive(Deserialize)]
struct Suggestion {
    range: Range,
    #[serde(default)]
    text: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Range {
    start: Point,
    end: Option<Point>,
}

/// Zero stands for a number that is not given.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Point {
    line: u32,
    column: usize,
}

pub(super) fn read(mut document: Value) -> Option<Vec<Diagnostic>> {
    let usual = severity(&document["severity"]).unwrap_or(Severity::Minor);
    let entries: Vec<Entry> = match document.get_mut("diagnostics").map(Value::take) {
        Some(entries) => serde_json::from_value::<Option<_>>(entries).ok()?.unwrap_or_default(),
        None if document.get("location").is_some() => vec![serde_json::from_value(document).ok()?],
        // Protobuf's JSON leaves out an empty list.
        None if document.get("source").is_some() || document.as_object()?.is_empty() => Vec::new(),
        None => return None,
    };
    let diagnostic = |entry: Entry| {
        let location = entry.location.unwrap_or_default();
        let Range { start, end } = location.range.unwrap_or_default();
        let end = end.unwrap_or(start);
        Diagnostic {
            path: location.path,
            line: start.line.max(1),
            end_line: end.line.saturating_sub((end.column == 1).into()),
            severity: severity(&entry.severity).unwrap_or(usual),
            rule: entry.code["value"].as_str().unwrap_or_default().to_owned(),
            message: entry.message,
            snippet: None,
            edits: entry.suggestions.into_iter().flatten().map(edit).collect(),
        }
    };
    Some(entries.into_iter().map(diagnostic).collect())
}

fn severity(value: &Value) -> Option<Severity> {
    match value.to_string().trim_matches('"').to_uppercase().as_str() {
        "ERROR" | "1" => Some(Severity::Major),
        "WARNING" | "2" => Some(Severity::Minor),
        "INFO" | "3" => Some(Severity::Nit),
        _ => None,
    }
}

fn edit(Suggestion { range: Range { start, end }, text }: Suggestion) -> Edit {
    let end = end.filter(|end| end.line > 0).unwrap_or(start);
    let at = |line: u32, column: usize| (line, Column::Byte(column.max(1)));
    if start.column == 0 && end.column == 0 {
        // With no columns, the range is of whole lines and includes its end.
        let text = if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" };
        return Edit { start: at(start.line, 1), end: at(end.line.saturating_add(1), 1), text };
    }
    Edit { start: at(start.line, start.column), end: at(end.line, end.column), text }
}
