//! A part of a tool's report that is odd costs that part alone, and a note says what is missing.

use mergegate_tests::harness::{assert_has, assert_lacks};
use serde_json::json;

use crate::advice::*;

/// The advice from one tool for each report, which is named by its number.
fn advice_on(reports: &[String]) -> Value {
    let names: Vec<String> = (0..reports.len()).map(|index| format!("t{index}")).collect();
    let judges = names.iter().map(|name| format!("[[judge]]\nid = '{name}'\nrun = 'cat {name}'\n"));
    let files: Vec<(&str, &str)> =
        names.iter().zip(reports).map(|(name, report)| (&**name, &**report)).collect();
    let project = project(&Models::start(), &judges.collect::<String>(), &files);
    project.commit("Change", &[PAGES, ("bad.js", "let = = 1\n")]);
    project.run(&["review", "--json"]).exits(0).json()
}

fn each(advice: &Value, list: &str, key: &str) -> Value {
    advice[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn result(path: &str, text: &str) -> Value {
    let place = json!({ "artifactLocation": { "uri": path }, "region": { "startLine": 1 } });
    json!({ "level": "error", "message": { "text": text }, "locations": [{ "physicalLocation": place }] })
}

fn sarif(mut runs: Vec<Value>) -> String {
    runs.iter_mut().for_each(|run| run["tool"] = json!({ "driver": { "name": "linter" } }));
    json!({ "version": "2.1.0", "runs": runs }).to_string()
}

#[test]
fn an_odd_part_costs_that_part_alone() {
    let with = |key: &str, odd: Value, text: &str| {
        let mut result = result("pages.py", text);
        result[key] = odd;
        result
    };
    let entry = |text: &str| json!({ "message": text, "location": { "path": "pages.py" } });
    let mut odd_fix = entry("Fifth");
    odd_fix["suggestions"] = json!([{ "range": { "start": { "line": 1, "column": -1 } }, "text": "" }]);
    let advice = advice_on(&[
        sarif(vec![json!({ "results": [
            with("fixes", json!([{ "artifactChanges": null }]), "First"),
            with("ruleIndex", json!("none"), "Second"),
        ] })]),
        sarif(vec![json!({ "results": [7, result("pages.py", "Third")] })]),
        sarif(vec![json!({ "results": null }), json!({ "results": [result("pages.py", "Fourth")] })]),
        json!({ "diagnostics": [odd_fix, { "message": 7 }] }).to_string(),
        format!("{}\n{{\"message\": oops}}\nwarning: slow\n{}\n", entry("Sixth"), entry("Seventh")),
    ]);
    let mut titles: Vec<String> = serde_json::from_value(each(&advice, "findings", "title")).unwrap();
    titles.sort();
    assert_eq!(
        titles,
        ["Fifth", "First", "Fourth", "Second", "Seventh", "Sixth", "Third"],
        "{}",
        advice["notes"]
    );
    assert_eq!(each(&advice, "findings", "suggestion"), Value::from(vec![Value::Null; 7]));
    assert_eq!(
        advice["notes"],
        json!([
            "`t1`: 1 part of its report could not be read.",
            "`t2`: its SARIF says that a scan did not finish.",
            "`t3`: 1 part of its report could not be read.",
            "`t4`: 1 part of its report could not be read.",
        ])
    );
}

#[test]
fn an_error_that_is_only_a_notification_becomes_a_note() {
    let report = |kind: &str, path: &str, results: Value| {
        let call =
            json!({ "executionSuccessful": false, kind: [result(path, "Parsing error: Unexpected token")] });
        sarif(vec![json!({ "results": results, "invocations": [call] })])
    };
    let advice = advice_on(&[
        report("toolConfigurationNotifications", "bad.js", json!([result("pages.py", "Unused")])),
        report("toolExecutionNotifications", "/elsewhere/old.js", json!([])),
    ]);
    assert_eq!(each(&advice, "findings", "title"), json!(["Unused"]));
    assert_has(&advice["notes"][0].to_string(), "1 error kept it from reading all of the code (`bad.js`).");
    assert_has(&advice["notes"][1].to_string(), "1 error kept it from reading all of the code.");
    assert_eq!(each(&advice, "judges", "answered"), json!([true, false]));
    assert_lacks(&advice.to_string(), "Parsing error");
}
