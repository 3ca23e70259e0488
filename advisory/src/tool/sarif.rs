//! SARIF 2.1. It is read as plain JSON, since real tools stray from the schema in parts that do not matter.

use std::collections::HashMap;

use mergegate_core::json::items;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::diagnostic::{Column, Diagnostic, Edit};
use super::report::{Report, ScanError, number, or_absent};
use crate::failure::Failure;
use crate::finding::Severity;

struct Run<'a> {
    json: &'a Value,
    rules: HashMap<&'a str, &'a Value>,
}

pub(super) fn read(log: &Value, report: &mut Report) -> Result<(), Failure> {
    if !log["version"].as_str().is_some_and(|version| version.starts_with("2.1")) {
        return Err(Failure::new("malformed", "its SARIF is not of version 2.1"));
    }
    match log["runs"].as_array() {
        None => report.failed_scans += 1,
        Some(runs) if runs.is_empty() => report.scans += 1,
        Some(runs) => runs.iter().for_each(|run| Run::of(run).read(report)),
    }
    Ok(())
}

impl<'a> Run<'a> {
    fn of(json: &'a Value) -> Self {
        let components = std::iter::once(&json["tool"]["driver"]).chain(items(&json["tool"]["extensions"]));
        let rules = components.flat_map(|component| items(&component["rules"]));
        // In reverse, so that the first of an id stays.
        Self { json, rules: rules.rev().filter_map(|rule| Some((rule["id"].as_str()?, rule))).collect() }
    }

    fn read(&self, report: &mut Report) {
        let (results, calls) = (&self.json["results"], || items(&self.json["invocations"]));
        let has_failed = !results.is_array() || calls().any(|call| call["executionSuccessful"] == false);
        *(if has_failed { &mut report.failed_scans } else { &mut report.scans }) += 1;

        let notifications = calls().flat_map(|call| {
            items(&call["toolConfigurationNotifications"]).chain(items(&call["toolExecutionNotifications"]))
        });
        report.errors.extend(notifications.filter(|one| one["level"] == "error").map(|error| ScanError {
            path: self.path_of(&place(error)["artifactLocation"]).unwrap_or_default(),
            message: message(error, &Value::Null),
        }));
        for result in items(results).filter(|result| is_a_finding(result)) {
            match self.diagnostic(result) {
                Some(diagnostic) => report.diagnostics.push(diagnostic),
                None => report.odd_parts += 1,
            }
        }
    }

    fn diagnostic(&self, result: &Value) -> Option<Diagnostic> {
        result.as_object()?;
        or_absent(&result["locations"], |locations| locations.as_array().map(drop), ())?;
        let id = result["ruleId"].as_str().or(result["rule"]["id"].as_str());
        let by_index = || self.json["tool"]["driver"]["rules"].get(number::<usize>(&result["ruleIndex"])?);
        let rule = id.and_then(|id| self.rules.get(id).copied()).or_else(by_index).unwrap_or(&Value::Null);

        let path = self.path_of(&place(result)["artifactLocation"]).unwrap_or_default();
        let region = &place(result)["region"];
        let line = number(&region["startLine"]).unwrap_or(1);
        let end_line = number::<u32>(&region["endLine"])
            .and_then(|end| end.checked_sub((region["endColumn"] == 1).into()));
        Some(Diagnostic {
            line,
            end_line: end_line.unwrap_or(line),
            severity: severity(result, rule),
            rule: id.or(rule["id"].as_str()).map(clip).unwrap_or_default(),
            message: message(result, rule),
            snippet: region["snippet"]["text"].as_str().map(str::to_owned),
            edits: self.edits(result, &path).unwrap_or_default(),
            path,
        })
    }

    fn path_of(&self, location: &Value) -> Option<String> {
        let listed = || Some(&self.json["artifacts"][number::<usize>(&location["index"])?]["location"]);
        let mut location = if location["uri"].is_string() { location } else { listed()? };
        let mut uri = clip(location["uri"].as_str()?);
        // Bases may form a loop.
        for _ in 0..8 {
            let base = location["uriBaseId"].as_str().and_then(|id| self.json["originalUriBaseIds"].get(id));
            let Some(base) = base.filter(|_| !uri.starts_with("file:") && !uri.starts_with('/')) else {
                break;
            };
            if let Some(folder) = base["uri"].as_str() {
                uri = format!("{}/{uri}", clip(folder).trim_end_matches('/'));
            }
            location = base;
        }
        let path = uri.strip_prefix("file://").or_else(|| uri.strip_prefix("file:")).unwrap_or(&uri);
        Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
    }

    /// Those of the first fix, if it stays within the file.
    fn edits(&self, result: &Value, path: &str) -> Option<Vec<Edit>> {
        let [change] = items(&result["fixes"][0]["artifactChanges"]).as_slice() else { return None };
        if self.path_of(&change["artifactLocation"])? != path {
            return None;
        }
        let column =
            if self.json["columnKind"] == "utf16CodeUnits" { Column::Utf16 } else { Column::Character };
        let edit = |replacement: &Value| {
            let region = &replacement["deletedRegion"];
            let line = number(&region["startLine"])?;
            let end_column =
                or_absent(&region["endColumn"], |end| number(end).map(column), Column::EndOfLine)?;
            Some(Edit {
                start: (line, column(or_absent(&region["startColumn"], number, 1)?)),
                end: (or_absent(&region["endLine"], number, line)?, end_column),
                text: or_absent(&replacement["insertedContent"], |content| content["text"].as_str(), "")?
                    .to_owned(),
            })
        };
        items(&change["replacements"]).map(edit).collect()
    }
}

fn place(result: &Value) -> &Value {
    items(&result["locations"]).find_map(|location| location.get("physicalLocation")).unwrap_or(&Value::Null)
}

fn is_a_finding(result: &Value) -> bool {
    let stands = |suppression: &Value| suppression["status"].is_null() || suppression["status"] == "accepted";
    !matches!(result["kind"].as_str(), Some("pass" | "notApplicable"))
        && result["baselineState"] != "absent"
        && !items(&result["suppressions"]).any(stands)
}

fn severity(result: &Value, rule: &Value) -> Severity {
    let score = &rule["properties"]["security-severity"];
    let score = score.as_f64().or_else(|| score.as_str()?.parse().ok());
    match result["level"].as_str().or(rule["defaultConfiguration"]["level"].as_str()) {
        _ if !matches!(result["kind"].as_str(), None | Some("fail")) => Severity::Nit,
        _ if score.is_some_and(|score| score >= 9.0) => Severity::Critical,
        Some("error") => Severity::Major,
        Some("note" | "none") => Severity::Nit,
        _ => Severity::Minor,
    }
}

fn message(result: &Value, rule: &Value) -> String {
    let message = &result["message"];
    let by_id = || rule["messageStrings"][message["id"].as_str()?]["text"].as_str();
    let template = message["text"].as_str().or(message.as_str()).or_else(by_id);
    let template = template.or(rule["shortDescription"]["text"].as_str()).unwrap_or("No message");
    // Cut at each step, or arguments that hold placeholders could multiply.
    items(&message["arguments"]).take(10).enumerate().fold(clip(template), |text, (index, argument)| {
        let argument = argument.as_str().map_or_else(|| argument.to_string(), str::to_owned);
        clip(&text.replace(&format!("{{{index}}}"), &clip(&argument)))
    })
}

/// One rule or base may be copied into every result.
fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(2000)].to_owned()
}
