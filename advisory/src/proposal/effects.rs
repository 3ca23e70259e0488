//! What differs between two policies, and whether each difference can let through what was blocked.
//!
//! Only what is sure to tighten goes unmarked.

use std::collections::BTreeSet;

use mergegate_policy::Policy;
use serde::Serialize;
use toml::{Table, Value};

use super::wording::{self, items};

#[derive(Debug, Serialize)]
pub struct Effect {
    /// Such as `rule.billing`, or a top-level key.
    pub key: String,
    pub text: String,
    pub loosens: bool,
}

/// Each side is a valid policy with its text.
pub(super) fn between(old: (&str, &Policy), new: (&str, &Policy)) -> Vec<Effect> {
    let [before, after] = [old.0, new.0].map(|text| text.parse::<Table>().unwrap_or_default());
    let mut effects = Vec::new();
    for (key, was, is) in differences(&before, &after) {
        if matches!(key, "rule" | "oracle") {
            let (was, is) = (by_id(was), by_id(is));
            let tables = differences(&was, &is)
                .map(|(id, was, is)| (id, was.and_then(Value::as_table), is.and_then(Value::as_table)));
            effects.extend(tables.map(|(id, was, is)| of_section(key, id, was, is)));
        } else {
            let loosens = !tightens_top_level(key, was, is, (old.1, new.1));
            effects.push(Effect { key: key.into(), text: wording::setting(key, was, is), loosens });
        }
    }
    effects
}

fn differences<'a>(
    old: &'a Table,
    new: &'a Table,
) -> impl Iterator<Item = (&'a str, Option<&'a Value>, Option<&'a Value>)> {
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key.as_str(), old.get(key), new.get(key))).filter(|(_, was, is)| was != is)
}

fn by_id(sections: Option<&Value>) -> Table {
    let sections = sections.and_then(Value::as_array).into_iter().flatten();
    sections.filter_map(|section| Some((section.get("id")?.as_str()?.to_owned(), section.clone()))).collect()
}

fn of_section(kind: &str, id: &str, was: Option<&Table>, is: Option<&Table>) -> Effect {
    let says = if kind == "rule" { wording::rule } else { wording::oracle };
    let (text, loosens) = match (was, is) {
        // A path that a new oracle claims no longer calls for all the others.
        (None, Some(is)) => (
            format!("New. {}", says(is)),
            kind == "oracle" && ["paths", "inputs"].iter().any(|key| is.contains_key(*key)),
        ),
        (Some(was), Some(is)) => {
            let changes =
                Vec::from_iter(differences(was, is).map(|(key, was, is)| wording::change(key, was, is)));
            let tightens = |(key, was, is)| tightens_section(kind, key, was, is);
            (format!("{}. Now: {}", changes.join("; "), says(is)), !differences(was, is).all(tightens))
        }
        (was, None) => (format!("Removed. It was: {}", was.map(says).unwrap_or_default()), true),
    };
    Effect { key: format!("{kind}.{id}"), text, loosens }
}

fn tightens_section(kind: &str, key: &str, was: Option<&Value>, is: Option<&Value>) -> bool {
    let number = |value: Option<&Value>| value.and_then(Value::as_integer);
    let is_on = is.and_then(Value::as_bool) == Some(true);
    match (kind, key) {
        ("rule", "why") | ("oracle", "layer") => true,
        // With no such condition, it applies to all.
        ("rule", "authors" | "paths") => is.is_none() || (was.is_some() && covers(is, was)),
        ("rule", "forbid") => covers(is, was),
        ("rule", "except_authors" | "except_paths") | ("oracle", "quarantine") => covers(was, is),
        ("rule", "require_change") => was.is_none() || (is.is_some() && covers(was, is)),
        ("rule", "require_task" | "require_proof") | ("oracle", "clean" | "base_tests") => is_on,
        ("rule", "approvals") | ("oracle", "repeat") => number(is) > number(was),
        ("rule", "max_open_tasks") => number(is).is_some_and(|is| number(was).is_none_or(|was| is < was)),
        ("oracle", "retries") => number(is) < number(was),
        _ => false,
    }
}

fn tightens_top_level(
    key: &str,
    was: Option<&Value>,
    is: Option<&Value>,
    (old, new): (&Policy, &Policy),
) -> bool {
    match key {
        "mode" => new.shadow <= old.shadow,
        "test" => new.tests_merge >= old.tests_merge,
        "removed_tests" => new.holds_removed_tests >= old.holds_removed_tests,
        "weakened_tests" => new.holds_weakened_tests >= old.holds_weakened_tests,
        "tripwires" => new.tripwires <= old.tripwires,
        "base_failures" => new.allows_base_failures <= old.allows_base_failures,
        "protected" => covers(is, was),
        "unchecked" | "waivers" | "branches" => covers(was, is),
        // These have defaults, which a list replaces.
        "approvers" => was.is_some() && is.is_some() && covers(was, is),
        "tests" => !items(was).is_empty() && covers(is, was),
        _ => false,
    }
}

/// Whether the list `more` surely matches all that `less` does. Where there are exceptions, their order matters.
fn covers(more: Option<&Value>, less: Option<&Value>) -> bool {
    let (more, less) = (items(more), items(less));
    let has_exception = |list: &[&str]| list.iter().any(|item| item.trim_start().starts_with('!'));
    match more.strip_prefix(&less[..]) {
        Some(added) => !has_exception(added),
        None => !has_exception(&more) && less.iter().all(|item| more.contains(item)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loosens(top: [&str; 2], more: [&str; 2]) -> bool {
        let [old, new] = [0, 1].map(|side| {
            format!("version = 1\n{}\n[[oracle]]\nid = 'a'\nrun = 'x'\n{}", top[side], more[side])
        });
        let parse = |text: &str| Policy::parse(text.as_bytes()).unwrap();
        let effects = between((&old, &parse(&old)), (&new, &parse(&new)));
        assert_eq!(effects.len(), 1, "{effects:?}");
        effects[0].loosens
    }

    #[test]
    fn what_tightens_one_way_loosens_the_other() {
        for (loose, tight) in [
            ("mode = 'shadow'", ""),
            ("", "test = 'merge'"),
            ("tripwires = 'off'", "tripwires = 'list'"),
            ("base_failures = 'allow'", ""),
            ("weakened_tests = 'off'", ""),
            ("protected = ['a']", "protected = ['b', 'a']"),
            ("unchecked = ['docs/']", ""),
            ("waivers = ['alice']", ""),
            ("approvers = ['alice', 'bob']", "approvers = ['bob']"),
        ] {
            assert!(
                !loosens([loose, tight], ["", ""]) && loosens([tight, loose], ["", ""]),
                "{loose} / {tight}"
            );
        }
        let rule = |keys: &str| format!("[[rule]]\nid = 'r'\nrequire_task = true\n{keys}");
        for (loose, tight) in [
            (String::new(), rule("")),
            (rule("approvals = 1"), rule("approvals = 2")),
            (rule("authors = ['@bots']"), rule("")),
            (rule("paths = ['a/']"), rule("paths = ['a/', 'b/']")),
            (rule("except_paths = ['a/']"), rule("")),
            (rule("require_change = ['a', 'b']"), rule("require_change = ['a']")),
            (rule(""), rule("max_open_tasks = 3")),
            ("retries = 2".into(), String::new()),
            (String::new(), "[[oracle]]\nid = 'b'\nrun = 'y'".into()),
        ] {
            assert!(
                !loosens(["", ""], [&loose, &tight]) && loosens(["", ""], [&tight, &loose]),
                "{loose} / {tight}"
            );
        }
    }

    #[test]
    fn what_only_looks_like_an_addition_is_marked() {
        for new in [
            "protected = ['!package.json#scripts']",
            "approvers = ['eve']",
            "tests = ['spec/']",
            "[setup]\nrun = 'x'",
        ] {
            assert!(loosens(["", new], ["", ""]), "{new}");
        }
        assert!(loosens(["protected = ['!a/b', 'a/']", "protected = ['a/', '!a/b']"], ["", ""]));
        assert!(loosens(["", ""], ["", "[[oracle]]\nid = 'b'\nrun = 'true'\npaths = ['*']"]));
        assert!(loosens(["", ""], ["", "paths = ['src/']"]));
    }
}
