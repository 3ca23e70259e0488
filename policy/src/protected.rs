//! Protected paths, and protected keys such as `package.json#scripts`.

use serde_json::Value as Json;

use crate::patterns::Patterns;
use crate::reader::Value;

const FORMATS: &[&str] = &[".json", ".toml", ".ini", ".cfg"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Protected {
    pub(crate) paths: Patterns,
    pub(crate) keys: Vec<ProtectedKey>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ProtectedKey {
    pub(crate) files: Patterns,
    pub(crate) key: String,
}

impl Protected {
    /// Whether the plan needs this file's content, to compare keys in it.
    pub fn has_keys_in(&self, path: &str) -> bool {
        self.keys.iter().any(|key| key.files.matches(path))
    }

    pub(crate) fn read(value: Value<'_>) -> Option<Self> {
        let (mut paths, mut keys) = (Vec::new(), Vec::new());
        for item in value.items("[\"conftest.py\", \"package.json#scripts\"]") {
            let Some(pattern) = item.pattern() else { continue };
            match pattern.split_once('#').filter(|(file, _)| !file.ends_with('\\')) {
                None => paths.push(pattern),
                Some((file, key))
                    if FORMATS.iter().any(|end| file.ends_with(end))
                        && !key.is_empty()
                        && !file.starts_with('!') =>
                {
                    let files =
                        Patterns::try_from(vec![file.to_owned()]).map_or_else(|why| item.reject(why), Some);
                    keys.extend(files.map(|files| ProtectedKey { files, key: key.to_owned() }));
                }
                Some(_) => drop(item.expected::<()>("a key after `#`, in a .json, .toml, .ini or .cfg file")),
            }
        }
        Some(Self { paths: Patterns::try_from(paths).map_or_else(|why| value.reject(why), Some)?, keys })
    }
}

/// The value of `key` in one line, however the file lays it out. `Err` if the file cannot be read.
pub(crate) fn value_of(path: &str, content: Option<&[u8]>, key: &str) -> Result<Option<String>, ()> {
    let Some(content) = content else { return Ok(None) };
    let text = std::str::from_utf8(content).map_err(drop)?.trim_start_matches('\u{feff}');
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
        let header = line
            .trim()
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
            .map(|(header, _)| header.trim());
        if header.is_some_and(|header| header == name || header == "DEFAULT") {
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
