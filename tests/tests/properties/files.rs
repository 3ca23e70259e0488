//! The policy and task files.

use std::time::Duration;

use mergegate_policy::{Policy, Task};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::json;

use crate::properties::as_saved;

const ID: &str = "[a-z][a-z0-9-]{0,10}[a-z0-9]";
/// Quotes, backslashes and letters of any script, with no space at either end.
const TEXT: &str = r#"[a-z]([\pL'"\\#=$ \[\]]{0,30}[a-z])?"#;

/// The keys in any order and with any spacing, among comments and blank lines. JSON's values are TOML's.
fn table(keys: serde_json::Value) -> impl Strategy<Value = String> {
    let keys: Vec<_> =
        keys.as_object().unwrap().clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
    let styles = vec(("[ \t]{0,3}", "( # [a-zé=\\[\"]{0,9})?\n{1,2}"), keys.len());
    (Just(keys).prop_shuffle(), styles).prop_map(|(keys, styles)| {
        keys.iter()
            .zip(styles)
            .map(|((key, value), (gap, end))| format!("{gap}{key}{gap}={gap}{value}{end}"))
            .collect()
    })
}

/// Each oracle's id, command and timeout in seconds.
type Oracles = Vec<(String, (String, u64))>;

fn policy() -> impl Strategy<Value = (bool, Oracles, String)> {
    let oracles = btree_map(ID, (TEXT, 1..7200_u64), 1..5).prop_map(Vec::from_iter).prop_shuffle();
    (any::<bool>(), oracles).prop_flat_map(|(shadow, oracles)| {
        let top = table(json!({ "version": 1, "mode": shadow.then_some("shadow"), "protected": ["ci/"] }));
        let sections = oracles.iter().map(|(id, (run, seconds))| {
            table(json!({ "id": id, "run": run, "timeout": format!("{seconds}s") }))
        });
        let text = (top, sections.collect::<Vec<_>>())
            .prop_map(|(top, sections)| [vec![top], sections].concat().join("[[oracle]]\n"));
        (Just(shadow), Just(oracles), text)
    })
}

fn task() -> impl Strategy<Value = (serde_json::Value, String)> {
    let optional = (prop::option::of(TEXT), prop::option::of(1..100_000_u32), prop::option::of(1..100_u32));
    (TEXT, optional).prop_flat_map(|(title, (command, issue, attempts))| {
        let keys =
            json!({ "title": title, "verification_cmd": command, "issue": issue, "attempts": attempts });
        (Just(keys.clone()), table(keys))
    })
}

fn with_line(text: &str, at: prop::sample::Index, line: &str) -> (String, usize) {
    let mut lines: Vec<&str> = text.lines().collect();
    let at = at.index(lines.len() + 1);
    lines.insert(at, line);
    (lines.join("\n"), at + 1)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_policy_reads_as_written((shadow, oracles, text) in policy()) {
        let policy = Policy::parse(text.as_bytes())?;
        let read = policy.oracles.into_iter().map(|oracle| (oracle.id, oracle.command.run, oracle.command.timeout));
        let written = oracles.into_iter().map(|(id, (run, seconds))| (id, run, Duration::from_secs(seconds)));
        prop_assert_eq!((policy.shadow, Vec::from_iter(read)), (shadow, Vec::from_iter(written)));
    }

    #[test]
    fn how_a_policy_is_saved_changes_nothing((text, saved) in policy().prop_flat_map(|(.., text)| (Just(text.clone()), as_saved(text)))) {
        let (clean, mut saved) = (Policy::parse(text.as_bytes())?, Policy::parse(saved.as_bytes())?);
        saved.version.clone_from(&clean.version);
        prop_assert_eq!(saved, clean);
    }

    #[test]
    fn an_unknown_key_anywhere_in_a_policy_is_named_with_its_line((.., text) in policy(), at: prop::sample::Index) {
        let (text, line) = with_line(&text, at, "judge = true");
        let problems = Policy::parse(text.as_bytes()).unwrap_err().0;
        prop_assert!(problems.iter().any(|problem| problem.line == line && problem.message.contains("judge")), "{problems:?}");
    }

    #[test]
    fn a_task_reads_as_written(id in ID, (keys, text) in task().prop_flat_map(|(keys, text)| (Just(keys), as_saved(text)))) {
        let read = serde_json::to_value(Task::parse(&id, text.as_bytes())?)?;
        for (key, value) in keys.as_object().unwrap() {
            let default = if key == "attempts" { json!(5) } else { json!(null) };
            prop_assert_eq!(&read[key], if value.is_null() { &default } else { value });
        }
    }

    #[test]
    fn a_task_with_an_unknown_key_is_broken_and_keeps_its_issue((keys, text) in task(), at: prop::sample::Index) {
        let (text, line) = with_line(&text, at, "verify = 'true'");
        let broken = Task::parse("task", text.as_bytes()).unwrap_err();
        prop_assert_eq!((broken.problems.0[0].line, broken.issue), (line, keys["issue"].as_u64()));
    }
}
