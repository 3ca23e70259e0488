use serde_json::json;

use super::*;
use crate::change::File;
use crate::finding::Severity;

fn read(report: impl ToString) -> Vec<Diagnostic> {
    read_report(&report.to_string(), "/tree").unwrap().diagnostics
}

fn sarif(mut run: Value) -> Value {
    run["tool"]["driver"]["name"] = "linter".into();
    json!({ "version": "2.1.0", "runs": [run] })
}

fn fixed(diagnostic: &Diagnostic, code: &str) -> Option<((u32, u32), String)> {
    diagnostic.fixed_lines(&File::between("a", "", code))
}

#[test]
fn sarif_paths_are_found_by_every_route() {
    let locations = [
        json!({ "uri": "file:///tree/src/a%20b.py" }),
        json!({ "uri": "./src/a b.py", "uriBaseId": "%SRCROOT%" }),
        json!({ "uri": "a%20b.py", "uriBaseId": "SRC" }),
        json!({ "index": 0 }),
        json!({ "uri": "file:///other/src/a b.py" }),
    ];
    let results = locations.map(|at| json!({ "message": { "text": "m" }, "locations": [{ "physicalLocation": { "artifactLocation": at } }] }));
    let found = read(sarif(json!({
        "originalUriBaseIds": { "SRC": { "uri": "src/", "uriBaseId": "ROOT" }, "ROOT": { "uri": "file:///tree/" } },
        "artifacts": [{ "location": { "uri": "src/a%20b.py" } }],
        "results": results,
    })));
    let paths: Vec<&str> = found.iter().map(|diagnostic| diagnostic.path.as_str()).collect();
    assert_eq!(paths, ["src/a b.py", "src/a b.py", "src/a b.py", "src/a b.py", "/other/src/a b.py"]);
}

#[test]
fn sarif_rules_supply_levels_and_messages() {
    let rule = json!({ "id": "R", "defaultConfiguration": { "level": "error" }, "messageStrings": { "m": { "text": "{0} is unused" } } });
    let found = read(sarif(json!({
        "tool": { "driver": { "rules": [rule, { "id": "S", "properties": { "security-severity": "9.8" } }] } },
        "results": [
            { "ruleIndex": 0, "message": { "id": "m", "arguments": ["x"] } },
            { "ruleId": "R", "level": "note", "message": { "text": "own level" } },
            { "ruleId": "S", "message": { "text": "scored" } },
            { "message": { "text": "plain" } },
            { "kind": "pass", "message": { "text": "passed" } },
            { "suppressions": [{ "kind": "inSource" }], "message": { "text": "suppressed" } },
        ],
    })));
    let seen: Vec<_> = found.iter().map(|one| (one.severity, one.message.as_str())).collect();
    use Severity::*;
    assert_eq!(seen, [(Major, "x is unused"), (Nit, "own level"), (Critical, "scored"), (Minor, "plain")]);
}

#[test]
fn fixes_count_columns_as_their_format_does() {
    let code = "é😀 = old\nnext\n";
    let expected = Some(((1, 1), "é😀 = new\n".to_owned()));
    for (kind, column) in [("unicodeCodePoints", 6), ("utf16CodeUnits", 7)] {
        let at = json!({ "uri": "a" });
        let replacement = json!({ "deletedRegion": { "startLine": 1, "startColumn": column }, "insertedContent": { "text": "new" } });
        let result = json!({
            "message": { "text": "m" },
            "locations": [{ "physicalLocation": { "artifactLocation": at } }],
            "fixes": [{ "artifactChanges": [{ "artifactLocation": at, "replacements": [replacement] }] }],
        });
        assert_eq!(
            fixed(&read(sarif(json!({ "columnKind": kind, "results": [result] })))[0], code),
            expected
        );
    }
    let rdjson = |(line, column), (end_line, end_column), text: &str| {
        let range = json!({ "start": { "line": line, "column": column }, "end": { "line": end_line, "column": end_column } });
        fixed(
            &read(
                json!({ "message": "m", "location": {}, "suggestions": [{ "range": range, "text": text }] }),
            )[0],
            code,
        )
    };
    assert_eq!(rdjson((1, 10), (1, 13), "new"), expected);
    assert_eq!(rdjson((1, 0), (2, 0), "both"), Some(((1, 2), "both\n".into())));
    assert_eq!(rdjson((1, 1), (2, 1), ""), Some(((1, 1), String::new())));
    for (start, end) in [
        ((1, 2), (1, 3)),
        ((1, 13), (1, 10)),
        ((2, 1), (1, 1)),
        ((1, 10), (2, 1)),
        ((9, 1), (9, 2)),
        ((0, 1), (1, 2)),
    ] {
        assert_eq!(rdjson(start, end, "x"), None, "{start:?} {end:?}");
    }
}

#[test]
fn rdjson_comes_whole_or_by_the_line_and_after_a_banner() {
    let one =
        json!({ "message": "m", "location": { "path": "/tree/a", "range": { "start": { "line": 3 } } } });
    let whole = read(format!("> lint\n{:#}\nDone.", json!({ "severity": "ERROR", "diagnostics": [one] })));
    assert_eq!((whole[0].path.as_str(), whole[0].line, whole[0].severity), ("a", 3, Severity::Major));
    assert_eq!(read(format!("\u{feff}{one}\r\n{one}\r\n")).len(), 2);
    assert_eq!(read(json!({ "source": { "name": "linter" } })), []);
}

#[test]
fn what_is_no_report_is_never_read_as_clean() {
    let old = json!({ "version": "1.0.0", "runs": [] }).to_string();
    for output in [
        "",
        "All good",
        "[]",
        r#"{"error": "x"}"#,
        r#"{"diagnostics": [{"#,
        r#"{"diagnostics": [7]}"#,
        "{\n  \"diagnostics\": [,\n    {}\n",
        r#"{"version": "2.1.0", "runs": null}"#,
        &old,
        &sarif(json!({})).to_string(),
    ] {
        assert!(!read_report(output, "/tree").is_ok_and(|report| report.has_a_scan()), "{output}");
    }
}

#[test]
fn a_fix_of_a_very_long_line_is_not_worked_out() {
    let range = json!({ "start": { "line": 1, "column": 1 }, "end": { "line": 1, "column": 2 } });
    let found = read(
        json!({ "message": "m", "location": { "path": "a", "range": range }, "suggestions": [{ "range": range, "text": "b" }] }),
    );
    assert_eq!(fixed(&found[0], "aa\n"), Some(((1, 1), "ba\n".into())));
    assert_eq!(fixed(&found[0], &"a".repeat(100_000)), None);
}
