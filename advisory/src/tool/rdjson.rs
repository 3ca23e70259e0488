//! reviewdog's formats: a document with `diagnostics`, or one diagnostic by itself.

use mergegate_core::json::items;
use serde_json::{Value, json};

use super::diagnostic::{Column, Diagnostic, Edit};
use super::report::{Report, number, or_absent};
use crate::finding::Severity;

/// Returns whether the document is of these formats.
pub(super) fn read(document: &Value, report: &mut Report) -> bool {
    let entries = match document.get("diagnostics") {
        Some(Value::Array(entries)) => &entries[..],
        Some(Value::Null) => &[],
        None if document.get("location").is_some() => std::slice::from_ref(document),
        // Protobuf's JSON leaves out an empty list.
        None if document.get("source").is_some() || *document == json!({}) => &[],
        _ => return false,
    };
    let usual = severity(&document["severity"]).unwrap_or(Severity::Minor);
    for entry in entries {
        match diagnostic(entry, usual) {
            Some(diagnostic) => report.diagnostics.push(diagnostic),
            None => report.odd_parts += 1,
        }
    }
    report.scans += 1;
    true
}

fn diagnostic(entry: &Value, usual: Severity) -> Option<Diagnostic> {
    let location = &entry["location"];
    let (line, _) = point(&location["range"]["start"]).unwrap_or_default();
    let (end_line, end_column) = point(&location["range"]["end"]).unwrap_or_default();
    Some(Diagnostic {
        message: entry["message"].as_str()?.to_owned(),
        path: or_absent(&location["path"], Value::as_str, "")?.to_owned(),
        line: line.max(1),
        end_line: end_line.saturating_sub((end_column == 1).into()).max(line),
        severity: severity(&entry["severity"]).unwrap_or(usual),
        rule: entry["code"]["value"].as_str().unwrap_or_default().to_owned(),
        snippet: None,
        edits: items(&entry["suggestions"]).map(edit).collect::<Option<_>>().unwrap_or_default(),
    })
}

/// A line and a column. Zero stands for a number that is not given.
fn point(point: &Value) -> Option<(u32, usize)> {
    Some((or_absent(&point["line"], number, 0)?, or_absent(&point["column"], number, 0)?))
}

fn severity(value: &Value) -> Option<Severity> {
    match value.to_string().trim_matches('"').to_uppercase().as_str() {
        "ERROR" | "1" => Some(Severity::Major),
        "WARNING" | "2" => Some(Severity::Minor),
        "INFO" | "3" => Some(Severity::Nit),
        _ => None,
    }
}

fn edit(suggestion: &Value) -> Option<Edit> {
    let text = or_absent(&suggestion["text"], Value::as_str, "")?.to_owned();
    let (start, end) = (point(&suggestion["range"]["start"])?, point(&suggestion["range"]["end"])?);
    let ((line, column), (end_line, end_column)) = (start, if end.0 > 0 { end } else { start });
    let at = |line: u32, column: usize| (line, Column::Byte(column.max(1)));
    if column == 0 && end_column == 0 {
        // With no columns, the range is of whole lines and includes its end.
        let text = if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" };
        return Some(Edit { start: at(line, 1), end: at(end_line.saturating_add(1), 1), text });
    }
    Some(Edit { start: at(line, column), end: at(end_line, end_column), text })
}
