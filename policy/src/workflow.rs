//! Whether an edit to a GitHub Actions workflow changes what it runs, or when.
//!
//! A repository's other required checks come from these files, and GitHub takes them from the change itself.

use std::collections::BTreeSet;

use serde_json::Value;

/// Keys that cannot make a failing job pass, wherever in the workflow, a job or a step they stand.
const HARMLESS: &[&str] = &[
    "run-name",
    "description",
    "permissions",
    "concurrency",
    "timeout-minutes",
    "runs-on",
    "fail-fast",
    "max-parallel",
];
/// The values of these are the workflow's own names, so no key in them is known to be harmless.
const OPAQUE: &[&str] = &["on", "env", "inputs", "outputs", "secrets", "services", "container"];

/// The place of the first such edit, like `jobs.test.steps.2.run`. `Err` if a side cannot be read.
pub(crate) fn edit(before: &[u8], after: &[u8]) -> Result<Option<String>, ()> {
    let read = |bytes| serde_saphyr::from_slice::<Value>(bytes).map_err(drop);
    Ok(difference(&[], &read(before)?, &read(after)?))
}

fn difference(place: &[&str], before: &Value, after: &Value) -> Option<String> {
    if before == after || is_harmless(place, before, after) {
        return None;
    }
    let below = |name: &str, before, after| difference(&[place, &[name]].concat(), before, after);
    match (before, after) {
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            (0..before.len()).find_map(|at| below(&(at + 1).to_string(), &before[at], &after[at]))
        }
        _ if before.is_object() || after.is_object() => {
            let keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys());
            // A key with no value still counts, as a trigger does.
            let is_one_sided = |key: &String| before.get(key).xor(after.get(key)).is_some_and(Value::is_null);
            let is_scalar = |side: &Value| !side.is_object() && !side.is_null();
            if keys.clone().any(is_one_sided) || is_scalar(before) || is_scalar(after) {
                return Some(place.join("."));
            }
            BTreeSet::from_iter(keys).into_iter().find_map(|key| below(key, &before[key], &after[key]))
        }
        _ => Some(place.join(".")),
    }
}

fn is_harmless(place: &[&str], before: &Value, after: &Value) -> bool {
    let action = |uses: &Value| {
        uses.as_str().and_then(|uses| uses.split_once('@')).map(|(action, _)| action.to_owned())
    };
    match place {
        _ if place.iter().any(|name| OPAQUE.contains(name)) => false,
        // A job's own name is that of its check.
        ["name"] | [.., "steps", _, "name"] => true,
        [.., "steps", _, "uses"] | ["jobs", _, "uses"] => {
            action(before).is_some() && action(before) == action(after)
        }
        [.., "steps", _, "with", input] => {
            input.ends_with("version") || input.contains("cache") || *input == "persist-credentials"
        }
        // More values switch nothing off. An entry of `include` can replace a cell's values.
        ["jobs", _, "strategy", "matrix", axis] if !matches!(*axis, "include" | "exclude") => {
            let sides = before.as_array().zip(after.as_array());
            sides.is_some_and(|(before, after)| before.iter().all(|value| after.contains(value)))
        }
        [key] | ["jobs", _, key] | ["jobs", _, "strategy", key] | [.., "steps", _, key] => {
            HARMLESS.contains(key)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKFLOW: &str = "name: Tests
on:
  pull_request:
  push:
jobs:
  test:
    runs-on: ubuntu-22.04
    strategy:
      matrix:
        python: ['3.12', '3.13']
    steps:
      - uses: actions/setup-python@v5 # pinned
        with: { python-version: '3.12' }
      - name: Test
        run: tox
";

    fn after(old: &str, new: &str) -> Option<String> {
        assert!(WORKFLOW.contains(old));
        edit(WORKFLOW.as_bytes(), WORKFLOW.replace(old, new).as_bytes()).unwrap()
    }

    #[test]
    fn commands_conditions_and_triggers_are_named() {
        for (old, new, place) in [
            ("run: tox", "run: true || tox", "jobs.test.steps.2.run"),
            ("run: tox", "run: tox\n        continue-on-error: true", "jobs.test.steps.2.continue-on-error"),
            ("    runs-on", "    if: false\n    runs-on", "jobs.test.if"),
            ("    runs-on", "    env: { permissions: x }\n    runs-on", "jobs.test.env.permissions"),
            ("  pull_request:\n", "", "on"),
            ("actions/setup-python", "other/setup-python", "jobs.test.steps.1.uses"),
            (", '3.13'", "", "jobs.test.strategy.matrix.python"),
            ("      - name: Test\n        run: tox\n", "", "jobs.test.steps"),
        ] {
            assert_eq!(after(old, new).as_deref(), Some(place));
        }
    }

    #[test]
    fn versions_names_and_layout_are_free() {
        for (old, new) in [
            ("@v5 # pinned", "@0123456789abcdef # v6"),
            ("version: '3.12'", "version: '3.14'"),
            ("'3.13'", "'3.13', '3.14'"),
            ("name: Test\n", "name: Run the tests\n"),
            ("22.04", "24.04"),
            ("jobs:", "permissions: {}\njobs:"),
            ("run: tox", "run: \"tox\""),
            ("\n", "\r\n"),
            ("name: Tests", "\u{feff}name: Tests"),
        ] {
            assert_eq!(after(old, new), None, "{new}");
        }
    }
}
