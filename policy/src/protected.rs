//! Protected paths, and protected keys such as `package.json#scripts`.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::text::decode_exactly;
use mergegate_reports::{Runner, pytest};
use serde_json::Value as Json;

use crate::patterns::{PatternError, Patterns};
use crate::reader::Value;

/// The one key of a `conftest.py`: all of it but new, plain fixtures.
pub(crate) const HOOKS: &str = "hooks";
const FORMATS: &[&str] = &[".json", ".toml", ".ini", ".cfg"];
const WORKFLOWS: &[&str] = &[
    "/.github/workflows/*.yml",
    "/.github/workflows/*.yaml",
    "/.github/**/action.yml",
    "/.github/**/action.yaml",
];

/// What the policy lists, and what is always protected. Its `!` makes exceptions to both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Protected {
    pub(crate) paths: [Patterns; 2],
    pub(crate) keys: Vec<ProtectedKeys>,
    pub(crate) workflows: Patterns,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ProtectedKeys {
    pub(crate) files: Patterns,
    pub(crate) keys: BTreeSet<String>,
}

impl Protected {
    /// Whether the plan needs this file's content, to compare parts of it.
    pub fn reads(&self, path: &str) -> bool {
        self.keys.iter().any(|keys| keys.files.matches(path))
            || self.workflows.matches(path)
            || pytest::lists_packages(path)
    }

    /// Whether the file, or a key in it, is protected.
    pub fn covers(&self, path: &str) -> bool {
        self.paths.iter().chain(self.keys.iter().map(|keys| &keys.files)).any(|files| files.matches(path))
    }

    pub(crate) fn read(value: Option<Value<'_>>) -> Self {
        let items = value.into_iter().flat_map(|value| value.items("[\"ci/\", \"package.json#bin\"]"));
        let listed: Vec<String> = items.filter_map(read_entry).collect();
        let (paths, keys) = split_keys(listed.iter().map(String::as_str));
        let is_excepted = |entry: &str| listed.iter().any(|listed| listed.strip_prefix('!') == Some(entry));
        let (usual_paths, usual_keys) = split_keys(Runner::settings().filter(|entry| !is_excepted(entry)));

        let report = |why: &PatternError| value.iter().for_each(|value| value.report(why.to_string()));
        let patterns = |lines: Vec<String>| Patterns::try_from(lines).inspect_err(report).unwrap_or_default();
        let exceptions: Vec<String> =
            paths.iter().filter_map(|path| path.strip_prefix('!')).flat_map(with_all_below).collect();
        let excepting = |lines: &[&str]| {
            patterns(lines.iter().map(|line| (*line).to_owned()).chain(exceptions.clone()).collect())
        };
        let usual_keys =
            usual_keys.into_iter().map(|(file, keys)| ProtectedKeys { files: excepting(&[file]), keys });
        let keys = keys.into_iter().filter(|(file, _)| !file.starts_with('!'));
        let keys = keys.map(|(file, keys)| ProtectedKeys { files: patterns(vec![file.to_owned()]), keys });
        Self {
            paths: [patterns(paths.into_iter().map(str::to_owned).collect()), excepting(&usual_paths)],
            keys: usual_keys.chain(keys).collect(),
            workflows: excepting(WORKFLOWS),
        }
    }
}

/// The paths, and the keys by their file.
fn split_keys<'a>(
    entries: impl Iterator<Item = &'a str>,
) -> (Vec<&'a str>, BTreeMap<&'a str, BTreeSet<String>>) {
    let (mut paths, mut keys) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for entry in entries {
        match key_of(entry) {
            None => paths.push(entry),
            Some((file, key)) => drop(keys.entry(file).or_default().insert(key.to_owned())),
        }
    }
    (paths, keys)
}

/// By gitignore rules, an exception for a folder would not reach a file that another pattern names.
fn with_all_below(exception: &str) -> [String; 2] {
    let folder = exception.trim_end_matches('/');
    [format!("!{exception}"), format!("!{}{folder}/**", if folder.contains('/') { "" } else { "**/" })]
}

fn read_entry(item: Value<'_>) -> Option<String> {
    let entry = item.pattern()?;
    let is_unknown = |excepted: &str| Runner::settings().all(|usual| usual != excepted);
    match key_of(&entry) {
        Some(_) if entry.strip_prefix('!').is_some_and(is_unknown) => {
            item.expected("after `!` a path, or a key that is protected by default")
        }
        Some((file, HOOKS)) if file.ends_with("conftest.py") => Some(entry),
        Some((file, key)) if key.is_empty() || !FORMATS.iter().any(|end| file.ends_with(end)) => {
            item.expected("a key after `#`, in a .json, .toml, .ini or .cfg file, or `conftest.py#hooks`")
        }
        _ => Some(entry),
    }
}

/// The file and the key of `file#key`.
fn key_of(entry: &str) -> Option<(&str, &str)> {
    entry.split_once('#').filter(|(file, _)| !file.ends_with('\\'))
}

/// The value of `key` in one line, however the file lays it out. `Err` if the file cannot be read.
pub(crate) fn value_of(path: &str, content: Option<&[u8]>, key: &str) -> Result<Option<String>, ()> {
    let Some(content) = content else { return Ok(None) };
    let text = &*decode_exactly(content).ok_or(())?;
    let document: Json = if path.ends_with(".json") {
        serde_json::from_str(text).map_err(drop)?
    } else if path.ends_with(".toml") {
        serde_json::to_value(text.parse::<toml::Table>().map_err(drop)?).map_err(drop)?
    } else {
        return Ok(section(text, key));
    };
    let mut found: Vec<Json> = find(&document, key).into_iter().cloned().collect();
    found.iter_mut().for_each(Json::sort_all_objects);
    Ok((!found.is_empty()).then(|| found.iter().map(Json::to_string).collect::<Vec<_>>().join(", ")))
}

/// A dot separates keys, or is part of one. Every reading counts, so that none can shadow another.
fn find<'a>(document: &'a Json, key: &str) -> Vec<&'a Json> {
    let nested =
        key.match_indices('.').filter_map(|(at, _)| Some(find(document.get(&key[..at])?, &key[at + 1..])));
    document.get(key).into_iter().chain(nested.flatten()).collect()
}

/// The lines of an INI section. Parsers differ on odd headers, so only a plain one ends it.
fn section(text: &str, name: &str) -> Option<String> {
    let mut lines = Vec::new();
    let mut inside = false;
    for line in text.split(|c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}')) {
        let header = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if header.is_some_and(|(header, _)| [name, "DEFAULT"].contains(&header.trim())) {
            inside = true;
        } else if line.starts_with('[') && line.trim_end().ends_with(']') && !line.contains(['#', ';']) {
            inside = false;
        }
        if inside && !line.trim().is_empty() {
            lines.push(line.trim_end());
        }
    }
    (!lines.is_empty()).then(|| lines.join(" ⏎ "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(path: &str, text: &str, key: &str) -> Option<String> {
        value_of(path, Some(text.as_bytes()), key).unwrap()
    }

    #[test]
    fn layout_does_not_count() {
        let table = value("p.toml", "version = 1\n[tool.pytest]\na = 1\nb = 2", "tool.pytest");
        assert_eq!(table.as_deref(), Some(r#"{"a":1,"b":2}"#));
        assert_eq!(
            value("p.toml", "version = 2\ntool = { pytest = { b = 2, a = 1 } }", "tool.pytest"),
            table
        );
        assert_eq!(
            value("p.json", "\u{feff}{\"tool\": {\"pytest\": {\"b\": 2, \"a\": 1}}}", "tool.pytest"),
            table
        );
    }

    #[test]
    fn a_key_with_a_dot_cannot_shadow_a_nested_one() {
        assert_eq!(value("p.json", r#"{"a.b": 1, "a": {"b": 2}}"#, "a.b").as_deref(), Some("1, 2"));
    }

    #[test]
    fn an_ini_section_is_a_key() {
        let text = "[metadata]\nversion = 1\n[tool:pytest]\naddopts =\n  [x]\n[flake8]\nmax = 1";
        assert_eq!(
            value("setup.cfg", text, "tool:pytest").as_deref(),
            Some("[tool:pytest] ⏎ addopts = ⏎   [x]")
        );
        assert_eq!(value("setup.cfg", text, "pytest"), None);
    }

    #[test]
    fn a_broken_file_is_not_an_absent_key() {
        assert_eq!(value_of("p.json", Some(b"{"), "a"), Err(()));
        assert_eq!(value_of("p.json", None, "a"), Ok(None));
    }
}
