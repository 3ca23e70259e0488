//! Holds the published schemas to the real parsers.

use std::collections::BTreeSet;
use std::fs;

use jsonschema::Validator;
use mergegate_advisory::Config;
use mergegate_policy::{Policy, Task};
use mergegate_tests::harness::{Outcome, Project, mergegate};
use serde_json::{Value, json};

use crate::ops::{code_blocks, in_checkout};

struct Format {
    schema: Value,
    validator: Validator,
    parse: fn(&[u8]) -> Result<(), String>,
}

impl Format {
    fn named(name: &str) -> Self {
        let schema = Outcome::of(mergegate().args(["schema", name])).exits(0).json();
        let parse: fn(&[u8]) -> Result<(), String> = match name {
            "policy" => |bytes| Policy::parse(bytes).map(drop).map_err(|why| why.to_string()),
            "task" => |bytes| Task::parse("a", bytes).map(drop).map_err(|why| why.to_string()),
            _ => |bytes| Config::parse(bytes).map(drop).map_err(|why| why.to_string()),
        };
        Self { validator: jsonschema::draft7::new(&schema).unwrap(), schema, parse }
    }

    fn parse(&self, document: &Value) -> Result<(), String> {
        (self.parse)(toml::to_string(document).unwrap().as_bytes())
    }

    /// `valid` has every kind of table that the format has.
    fn agrees_on_every_key(&self, valid: &Value) {
        self.parse(valid).unwrap();
        self.agrees_at(valid, "", &self.schema);
    }

    fn agrees_at(&self, valid: &Value, table: &str, schema: &Value) {
        let with = |key: &str, value: Option<&Value>| {
            let mut document = valid.clone();
            let fields = document.pointer_mut(table).unwrap().as_object_mut().unwrap();
            fields.remove(key);
            fields.extend(value.map(|value| (key.to_owned(), value.clone())));
            document
        };
        let properties = schema["properties"].as_object().unwrap();
        let refusal = self.parse(&with("zzzzzzzz", Some(&json!(1)))).unwrap_err();
        let known: BTreeSet<&str> = after(&refusal, "expected one of: ").unwrap().split(", ").collect();
        assert_eq!(known, properties.keys().map(String::as_str).collect(), "the keys of `{table}`");
        assert!(!self.validator.is_valid(&with("zzzzzzzz", Some(&json!(1)))));

        for (key, property) in properties {
            assert!(property["description"].is_string(), "{table}/{key} has no description");
            let mut values = probes();
            values.extend(
                ["enum", "examples"].iter().flat_map(|list| property[list].as_array()).flatten().cloned(),
            );
            values.extend(property.get("default").cloned());
            // The parser quotes the words that it would take.
            let hint = self.parse(&with(key, Some(&json!("?")))).err().unwrap_or_default();
            values.extend(
                after(&hint, "expected ")
                    .unwrap_or_default()
                    .split('"')
                    .skip(1)
                    .step_by(2)
                    .map(|word| json!(word))
                    .filter(|word| word != "?"),
            );
            for value in values.iter().map(Some).chain([None]) {
                let document = with(key, value);
                let parsed = self.parse(&document);
                assert_eq!(
                    self.validator.is_valid(&document),
                    parsed.is_ok(),
                    "{table}/{key} = {value:?}: {parsed:?}"
                );
            }
            if property["properties"].is_object() {
                self.agrees_at(valid, &format!("{table}/{key}"), property);
            } else if property["items"]["properties"].is_object() {
                self.agrees_at(valid, &format!("{table}/{key}/0"), &property["items"]);
            }
        }
    }
}

/// The rest of the line.
fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_once(start)?.1.lines().next()
}

/// Every type, and both sides of every limit.
fn probes() -> Vec<Value> {
    let numbers = [-1_i64, 0, 1, 2, 10, 11, 20, 21, 50, 51, 100, 101, 10_000, 10_001, (1 << 32) - 1, 1 << 32];
    let texts =
        ["", " ", "word", "é_1.x", "-x", "two words", "90s", "1h 30m", "10", "2027-01-15", "sha256:0"];
    let others =
        json!([true, 1.5, [], ["built"], [""], [1], {}, { "NAME": "x" }, { "NAME": 1 }, { "1": "x" }]);
    let long = ["x".repeat(80), "x".repeat(81), format!("sha256:{}", "0".repeat(64))];
    [json!(numbers), json!(texts), json!(long), others]
        .iter()
        .flat_map(|list| list.as_array().unwrap().clone())
        .collect()
}

#[test]
fn the_policy_schema_agrees_with_its_parser() {
    let format = Format::named("policy");
    let valid = json!({
        "version": 1,
        "setup": { "run": "true" },
        "environment": { "built": { "tools": ["uv", { "name": "nodejs", "from": ".nvmrc" }] } },
        "service": [{ "id": "built", "use": "redis" }],
        "oracle": [{ "id": "unit", "run": "true", "report": "junit.xml" }, { "id": "built", "run": "true" }],
        "rule": [{ "id": "rule", "require_task": true }],
    });
    format.agrees_on_every_key(&valid);
    let kinds =
        [json!({ "use": "postgres" }), json!({ "use": "redis" }), json!({ "run": "true", "ready": "true" })];
    for (index, mut service) in kinds.into_iter().enumerate() {
        let mut valid = valid.clone();
        service["id"] = json!("db");
        valid["service"][0] = service;
        format.agrees_at(
            &valid,
            "/service/0",
            &format.schema["properties"]["service"]["items"]["oneOf"][index],
        );
    }
    for login in ["@person", "@bots", "helper[bot]", "acme/team"] {
        let (mut people, mut accounts) = (valid.clone(), valid.clone());
        (people["approvers"], accounts["rule"][0]["authors"]) = (json!([login]), json!([login]));
        for document in [people, accounts] {
            assert_eq!(format.validator.is_valid(&document), format.parse(&document).is_ok(), "{document}");
        }
    }
}

#[test]
fn the_task_schema_agrees_with_its_parser() {
    let format = Format::named("task");
    format.agrees_on_every_key(&json!({ "title": "Title", "verification_cmd": "true", "report": "libtest" }));
    format.agrees_on_every_key(&json!({ "title": "Title" }));
}

#[test]
fn the_advisory_schema_agrees_with_its_parser() {
    let format = Format::named("advisory");
    for judge in [json!({ "id": "a", "model": "m" }), json!({ "id": "a", "run": "true" })] {
        format.agrees_on_every_key(&json!({ "version": 1, "judge": [judge] }));
    }
}

#[test]
fn schemas_and_parsers_accept_every_example() {
    let mut examples = vec![fs::read_to_string(in_checkout(".mergegate/policy.toml")).unwrap()];
    let folders = ["", "docs", "docs/examples"].map(|folder| fs::read_dir(in_checkout(folder)).unwrap());
    for path in folders.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("md") => {
                let page = fs::read_to_string(path).unwrap();
                examples.extend(code_blocks(&page, "toml").into_iter().map(str::to_owned));
            }
            Some("toml") if path.parent().unwrap().ends_with("examples") => {
                examples.push(fs::read_to_string(path).unwrap())
            }
            _ => {}
        }
    }
    let formats = ["policy", "task", "advisory"].map(Format::named);
    let mut checked = 0;
    for example in examples {
        let table: toml::Table = example.parse().unwrap_or_else(|error| panic!("{error} in:\n{example}"));
        let as_editors_read =
            |value: &toml::Value| value.as_datetime().map_or(json!(value), |date| json!(date.to_string()));
        let mut document: Value =
            table.iter().map(|(key, value)| (key.clone(), as_editors_read(value))).collect();
        let is_of = |format: &&Format| {
            table.keys().any(|key| key != "version" && format.schema["properties"].get(key).is_some())
        };
        // Others show the operator's settings, or another tool's.
        let Some(format) = formats.iter().find(is_of) else { continue };
        // An example may show only a part of a file.
        let rest = json!({ "version": 1, "title": "Title", "oracle": [{ "id": "unit", "run": "true" }] });
        for key in format.schema["required"].as_array().unwrap().iter().filter_map(Value::as_str) {
            document.as_object_mut().unwrap().entry(key).or_insert(rest[key].clone());
        }
        assert_eq!(format.parse(&document), Ok(()), "{example}");
        assert_eq!(
            format.validator.validate(&document).map_err(|error| error.to_string()),
            Ok(()),
            "{example}"
        );
        checked += 1;
    }
    assert!(checked >= 3, "only {checked} examples were found");
}

#[test]
fn written_schemas_come_with_taplos_rules() {
    let project = Project::empty();
    let rules: toml::Table =
        project.run(&["schema", "--write", "our schemas"]).exits(0).stdout.parse().unwrap();
    let files = [("policy", "policy.toml"), ("task", "tasks/*.toml"), ("advisory", "advisory.toml")];
    for (index, (name, file)) in files.into_iter().enumerate() {
        let rule = &rules["rule"][index];
        assert_eq!(rule["include"][0].as_str().unwrap(), format!("**/.mergegate/{file}"));
        let published = fs::read_to_string(in_checkout(&format!("schemas/{name}.json"))).unwrap();
        assert_eq!(project.read(rule["schema"]["path"].as_str().unwrap()), published);
    }
    project.run(&["schema"]).exits(2);
}
