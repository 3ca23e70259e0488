//! Says in words what a part of a policy does. No model has a part in this.

use mergegate_core::words::count;
use toml::{Table, Value};

pub(super) fn items(list: Option<&Value>) -> Vec<&str> {
    match list {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.and_then(Value::as_str)),
    }
}

/// Every item, since one that is left out could be the one that matters.
fn list(value: Option<&Value>) -> Option<String> {
    let name = |item: &str| match item {
        "@bots" => "a bot".to_owned(),
        "@agents" => "a bot or a coding agent".to_owned(),
        _ => format!("`{item}`"),
    };
    Some(Vec::from_iter(items(value).into_iter().map(name)).join(" or ")).filter(|text| !text.is_empty())
}

pub(super) fn rule(rule: &Table) -> String {
    let (of, number) = (|key| list(rule.get(key)), |key| rule.get(key)?.as_integer().map(|it| it as usize));
    let is_on = |key| rule.get(key).and_then(Value::as_bool) == Some(true);
    let conditions = [
        of("authors").map(|who| format!(" by {who}")),
        of("except_authors").map(|who| format!(" that is not by {who}")),
        of("paths").map(|paths| format!(" that touches {paths}")),
        of("except_paths").map(|paths| format!(" (leaving aside {paths})")),
    ];
    let effects = [
        of("forbid")
            .map(|paths| format!("fails if it adds or edits {paths}, though it may remove such files")),
        of("require_change").map(|paths| format!("fails unless it also adds or edits {paths}")),
        is_on("require_task").then(|| "fails unless it claims a task that has a command".to_owned()),
        number("max_open_tasks")
            .map(|most| format!("fails if its author has over {} open", count(most, "task"))),
        is_on("require_proof")
            .then(|| "is held unless its tests notice a fault in each changed hunk".to_owned()),
        number("approvals").map(|people| format!("is held until it has {}", count(people, "approval"))),
    ];
    let effects = Vec::from_iter(effects.into_iter().flatten());
    let effects = if effects.is_empty() { "is not affected".into() } else { effects.join(", and ") };
    format!("A change{} {effects}.", conditions.into_iter().flatten().collect::<String>())
}

pub(super) fn oracle(oracle: &Table) -> String {
    let paths = list(oracle.get("paths")).map(|paths| format!(" that touches {paths}")).unwrap_or_default();
    format!("A change{paths} must pass {}.", list(oracle.get("run")).unwrap_or_default())
}

pub(super) fn change(key: &str, was: Option<&Value>, is: Option<&Value>) -> String {
    match (was, is) {
        (Some(was), Some(is)) => format!("`{key}` goes from {was} to {is}"),
        (None, Some(is)) => format!("`{key}` is set to {is}"),
        _ => format!("`{key}` is removed"),
    }
}

/// A top-level key.
pub(super) fn setting(key: &str, was: Option<&Value>, is: Option<&Value>) -> String {
    let meaning = match (key, is.and_then(Value::as_str)) {
        ("mode", Some("shadow")) => "No verdict blocks anything",
        ("mode", _) => "Verdicts block",
        ("test", Some("merge")) => "A change is judged as merged into its target",
        ("test", _) => "A change is judged on its own head",
        ("removed_tests", Some("hold")) => "A test that is renamed, moved or removed needs an approval",
        ("removed_tests", _) => "A test that is removed harmlessly is only listed",
        ("weakened_tests", Some("off")) => "Tests may be edited to check less",
        ("weakened_tests", _) => "A test that is edited to check less is held",
        ("tripwires", Some("list" | "off")) => "Code that looks made for its tests is not held",
        ("tripwires", _) => "Code that looks made for its tests is held",
        ("base_failures", Some("allow")) => "A test that fails on the base too is excused",
        ("base_failures", _) => "A test that fails on the base too blocks",
        ("protected", _) => "A change to these paths needs an approval",
        ("unchecked", _) => "A change to these paths runs no oracle",
        ("tests", _) => "These files are guarded as tests",
        ("approvers", _) => "Only these people may approve; with no list, admins and maintainers may",
        ("waivers", _) => "These people may let a failed oracle pass",
        ("branches", _) => "These branches are judged by their own policy",
        _ => "It is part of what the oracles run in",
    };
    format!("{}. {meaning}.", change(key, was, is))
}
