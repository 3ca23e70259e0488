use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::finding::{Advice, Finding, Severity};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A SARIF 2.1.0 log with one run.
pub fn sarif(advice: &Advice) -> Value {
    let note = |remark| json!({ "level": "note", "message": { "text": remark } });
    let notifications: Vec<Value> = advice.remarks().into_iter().map(note).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "mergegate advisory", "version": env!("CARGO_PKG_VERSION") } },
            "invocations": [{
                "executionSuccessful": advice.notes.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": advice.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let file = json!({ "uri": utf8_percent_encode(&finding.path, IN_A_PATH).to_string() });
    let judge = finding.judges.first().map_or("", String::as_str);
    let mut result = json!({
        "ruleId": format!("{judge}/{}", finding.rule).trim_end_matches('/'),
        // Code scanning fails a check on an `error`, which advice must not do.
        "level": if finding.severity >= Severity::Major { "warning" } else { "note" },
        // Square brackets would make a link.
        "message": { "text": finding.message().replace('[', "\\[").replace(']', "\\]") },
        "locations": [{ "physicalLocation": {
            "artifactLocation": file,
            "region": { "startLine": finding.line, "endLine": finding.end_line },
        } }],
        "partialFingerprints": { "mergegate/v1": finding.fingerprint },
        "properties": { "severity": finding.severity, "judges": finding.judges, "gate_eligible": false },
    });
    if let Some(suggestion) = &finding.suggestion {
        let lines = json!({ "startLine": finding.line, "startColumn": 1, "endLine": finding.end_line + 1, "endColumn": 1 });
        let text: String = suggestion.lines().flat_map(|line| [line, "\n"]).collect();
        let replacement = json!({ "deletedRegion": lines, "insertedContent": { "text": text } });
        result["fixes"] =
            json!([{ "artifactChanges": [{ "artifactLocation": file, "replacements": [replacement] }] }]);
    }
    result
}
