//! SARIF 2.1.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_sarif::sarif::{self, ArtifactLocation, Replacement, ReportingDescriptor, ResultKind, Run, Sarif};

use super::{Column, Diagnostic, Edit};
use crate::failure::Failure;
use crate::finding::Severity;

pub(super) fn read(document: Value) -> Result<Vec<Diagnostic>, Failure> {
    if !document["version"].as_str().is_some_and(|version| version.starts_with("2.1")) {
        return Err(Failure::new("malformed", "its SARIF is not of version 2.1"));
    }
    let log: Sarif = serde_json::from_value(document)
        .map_err(|error| Failure::new("malformed", "its SARIF is not valid").with_detail(error))?;
    let mut diagnostics = Vec::new();
    for run in &log.runs {
        let has_failed = run.invocations.iter().flatten().any(|call| !call.execution_successful);
        let results = run.results.as_ref().filter(|results| !has_failed || !results.is_empty());
        let results =
            results.ok_or_else(|| Failure::new("tool_failed", "its SARIF says that no scan took place"))?;
        diagnostics.extend(
            results.iter().filter(|result| is_a_finding(result)).map(|result| diagnostic(run, result)),
        );
    }
    Ok(diagnostics)
}

fn is_a_finding(result: &sarif::Result) -> bool {
    let stands = |status: &Option<Value>| status.as_ref().is_none_or(|status| status == "accepted");
    !matches!(result.kind, Some(ResultKind::Pass | ResultKind::NotApplicable))
        && result.baseline_state.as_ref().is_none_or(|state| state != "absent")
        && !result.suppressions.iter().flatten().any(|suppression| stands(&suppression.status))
}

fn diagnostic(run: &Run, result: &sarif::Result) -> Diagnostic {
    let id = result.rule_id.as_ref().or_else(|| result.rule.as_ref()?.id.as_ref());
    let tool = std::iter::once(&run.tool.driver).chain(run.tool.extensions.iter().flatten());
    let by_id = tool.flat_map(|component| component.rules.iter().flatten()).find(|rule| Some(&rule.id) == id);
    let rule =
        by_id.or_else(|| run.tool.driver.rules.as_ref()?.get(usize::try_from(result.rule_index?).ok()?));

    let place = result.locations.iter().flatten().find_map(|location| location.physical_location.as_ref());
    let path = place.and_then(|place| path_of(run, place.artifact_location.as_ref()?)).unwrap_or_default();
    let region = place.and_then(|place| place.region.as_ref());
    let line = region.and_then(|region| number(region.start_line)).unwrap_or(1);
    let end_line = region.and_then(|region| {
        number::<u32>(region.end_line)?.checked_sub((region.end_column == Some(1)).into())
    });
    Diagnostic {
        line,
        end_line: end_line.unwrap_or(line),
        severity: severity(result, rule),
        rule: id.or(rule.map(|rule| &rule.id)).cloned().unwrap_or_default(),
        message: message(result, rule),
        snippet: region.and_then(|region| region.snippet.as_ref()?.text.clone()),
        edits: edits(run, result, &path).unwrap_or_default(),
        path,
    }
}

fn number<T: TryFrom<i64>>(value: Option<i64>) -> Option<T> {
    value?.try_into().ok()
}

fn severity(result: &sarif::Result, rule: Option<&ReportingDescriptor>) -> Severity {
    let score =
        rule.and_then(|rule| rule.properties.as_ref()?.additional_properties.get("security-severity"));
    let score = score.and_then(|score| score.as_f64().or_else(|| score.as_str()?.parse().ok()));
    let own = result.level.as_ref().and_then(|level| serde_json::to_value(level).ok());
    let level = own.or_else(|| rule?.default_configuration.as_ref()?.level.clone());
    match level.as_ref().and_then(Value::as_str) {
        _ if !matches!(result.kind, None | Some(ResultKind::Fail)) => Severity::Nit,
        _ if score.is_some_and(|score| score >= 9.0) => Severity::Critical,
        Some("error") => Severity::Major,
        Some("note" | "none") => Severity::Nit,
        _ => Severity::Minor,
    }
}

fn message(result: &sarif::Result, rule: Option<&ReportingDescriptor>) -> String {
    let by_id = || Some(rule?.message_strings.as_ref()?.get(result.message.id.as_ref()?)?.text.as_str());
    let of_rule = || Some(rule?.short_description.as_ref()?.text.as_str());
    let template = result.message.text.as_deref().or_else(by_id).or_else(of_rule).unwrap_or("No message");
    // Cut at each step, or arguments that hold placeholders could multiply.
    let clip = |text: &str| text[..text.floor_char_boundary(2000)].to_owned();
    let arguments = result.message.arguments.iter().flatten().take(10).enumerate();
    arguments.fold(clip(template), |text, (index, argument)| {
        clip(&text.replace(&format!("{{{index}}}"), &clip(argument)))
    })
}

fn path_of(run: &Run, location: &ArtifactLocation) -> Option<String> {
    let listed = || run.artifacts.as_ref()?.get(number::<usize>(location.index)?)?.location.as_ref();
    let mut location = if location.uri.is_some() { location } else { listed()? };
    let mut uri = location.uri.clone()?;
    // Bases may form a loop.
    for _ in 0..8 {
        let base = location.uri_base_id.as_ref().and_then(|id| run.original_uri_base_ids.as_ref()?.get(id));
        let Some(base) = base.filter(|_| !uri.starts_with("file:") && !uri.starts_with('/')) else { break };
        if let Some(folder) = &base.uri {
            uri = format!("{}/{uri}", folder.trim_end_matches('/'));
        }
        location = base;
    }
    let path = uri.strip_prefix("file://").or_else(|| uri.strip_prefix("file:")).unwrap_or(&uri);
    Some(percent_decode_str(path).decode_utf8_lossy().into_owned())
}

/// Those of the first fix, if it stays within the file.
fn edits(run: &Run, result: &sarif::Result, path: &str) -> Option<Vec<Edit>> {
    let [change] = &result.fixes.as_ref()?.first()?.artifact_changes[..] else { return None };
    if path_of(run, &change.artifact_location)? != path {
        return None;
    }
    let counts_utf16 = run.column_kind.as_ref().is_some_and(|kind| kind == "utf16CodeUnits");
    let column = if counts_utf16 { Column::Utf16 } else { Column::Character };
    let edit = |Replacement { deleted_region: region, inserted_content, .. }: &Replacement| {
        let line = number(region.start_line)?;
        Some(Edit {
            start: (line, column(number(region.start_column).unwrap_or(1))),
            end: (
                number(region.end_line).unwrap_or(line),
                number(region.end_column).map_or(Column::EndOfLine, column),
            ),
            text: inserted_content.as_ref().map_or(Some(String::new()), |content| content.text.clone())?,
        })
    };
    change.replacements.iter().map(edit).collect()
}
