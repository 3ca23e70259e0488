//! tox's default environment, from `tox.ini`, `tox.toml` or `pyproject.toml`.

use std::collections::BTreeMap;

use mergegate_core::json::{entries, items, texts};
use mergegate_core::shell::{is_variable, quote_if_needed};
use serde_json::Value;

use super::PYTEST;
use super::wanted::Wanted;
use crate::init::command::{Call, Env, statements};
use crate::init::notes::excerpt;
use crate::init::project::Folder;
use crate::init::tool::Version;

const MAX_ENVIRONMENTS: usize = 1000;

/// By section and key.
type Ini = BTreeMap<(String, String), Vec<String>>;

#[derive(Default)]
pub struct Tox {
    file: &'static str,
    environments: Vec<String>,
    deps: Vec<String>,
    extras: Vec<String>,
    groups: Vec<String>,
    commands: Vec<String>,
    /// Lines for some environments only, or with a value that only tox knows.
    skipped: Vec<String>,
    pub dir: String,
    pub env: Env,
}

impl Tox {
    pub fn read(folder: &Folder<'_>) -> Self {
        let manifest = folder.data("pyproject.toml");
        let table = &manifest["tool"]["tox"];
        match table["legacy_tox_ini"].as_str() {
            _ if folder.has("tox.ini") => Self::of_ini("tox.ini", &folder.text("tox.ini")),
            _ if folder.has("tox.toml") => Self::of_toml("tox.toml", &folder.data("tox.toml")),
            Some(text) => Self::of_ini("pyproject.toml", text),
            None => Self::of_toml("pyproject.toml", table),
        }
    }

    fn of_ini(file: &'static str, text: &str) -> Self {
        let (ini, mut skipped) = (ini(text), Vec::new());
        let lines =
            |section: &str, key: &str| ini.get(&(section.into(), key.into())).cloned().unwrap_or_default();
        let mut setting = |key: &str| -> Vec<String> {
            let referred = |line: String| match line
                .strip_prefix("{[")
                .and_then(|rest| rest.strip_suffix('}')?.split_once(']'))
            {
                Some((section, key)) => lines(section, &key.replace('_', "")),
                None => vec![line],
            };
            let (conditional, plain): (Vec<_>, Vec<_>) =
                lines("testenv", key).into_iter().flat_map(referred).partition(|line| has_factor(line));
            skipped.extend(conditional);
            plain.iter().map(|line| substituted(line)).collect()
        };
        let names = |lines: Vec<String>| {
            lines.iter().flat_map(|line| line.split(',')).map(|name| name.trim().to_owned()).collect()
        };
        let assignments = setting("setenv");
        Self {
            file,
            environments: lines("tox", "envlist").iter().flat_map(|line| expanded(line)).collect(),
            deps: setting("deps"),
            extras: names(setting("extras")),
            groups: names(setting("dependencygroups")),
            commands: [setting("commandspre"), setting("commands")].concat(),
            dir: setting("changedir").concat(),
            env: known(assignments.iter().filter_map(|line| line.split_once('='))),
            skipped,
        }
    }

    fn of_toml(file: &'static str, table: &Value) -> Self {
        let base = &table["env_run_base"];
        let list = |value: &Value| texts(value).into_iter().map(substituted).collect::<Vec<_>>();
        let command = |words: &Value| {
            let words = items(words).flat_map(|word| list(word.get("default").unwrap_or(word)));
            words
                .filter(|word| !word.is_empty())
                .map(|word| quote_if_needed(&word))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let variables: Vec<_> = entries(&base["set_env"])
            .filter_map(|(name, value)| Some((name, substituted(value.as_str()?))))
            .collect();
        Self {
            file,
            environments: list(&table["env_list"]),
            deps: list(&base["deps"]),
            extras: list(&base["extras"]),
            groups: list(&base["dependency_groups"]),
            commands: items(&base["commands_pre"]).chain(items(&base["commands"])).map(command).collect(),
            dir: list(&base["change_dir"]).concat(),
            env: known(variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))),
            skipped: Vec::new(),
        }
    }

    /// Those of CPython 3 that its environments name, as `py312` or `3.12`.
    pub fn versions(&self) -> Vec<Version> {
        let factors = self.environments.iter().flat_map(|name| name.split('-'));
        let minors = factors.filter_map(|factor| {
            ["py3.", "py3", "3."].iter().find_map(|start| factor.strip_prefix(start))?.parse().ok()
        });
        // conda-forge's older ones no longer run today's pip and pytest.
        minors.filter(|minor| *minor >= 8).map(|minor| Version::Number(vec![3, minor])).collect()
    }

    pub fn add_to(&self, wanted: &mut Wanted, folder: &Folder<'_>) {
        let (unknown, deps): (Vec<&String>, Vec<&String>) =
            self.deps.iter().partition(|line| line.contains('{'));
        for line in deps {
            let words = if line.starts_with('-') {
                line.split_whitespace().map(str::to_owned).collect()
            } else {
                vec![line.clone()]
            };
            wanted.add_pip_arguments(&words);
        }
        wanted.extras.extend(self.extras.iter().filter(|name| !name.is_empty()).cloned());
        wanted.groups.extend(self.groups.iter().filter(|name| !name.is_empty()).cloned());
        wanted.has_only_groups = !self.groups.is_empty();

        let others = self.commands.iter().filter(|command| !PYTEST.iter().any(|name| command.contains(name)));
        let left: Vec<String> =
            self.skipped.iter().chain(unknown).chain(others).map(|line| excerpt(line)).collect();
        if !left.is_empty() {
            folder.notes().leave_out(format!(
                "{}: these lines of tox's: {}",
                folder.locate(self.file),
                left.join(", ")
            ));
        }
    }

    /// Its commands, without the words that only tox can fill in, such as `--basetemp={env_tmp_dir}`.
    pub fn calls(&self) -> Vec<Call> {
        let statements = self.commands.iter().flat_map(|command| statements(command));
        let mut calls: Vec<Call> = statements.filter_map(|statement| statement.first().cloned()).collect();
        for call in &mut calls {
            while let Some(at) = call.words.iter().skip(1).position(|word| word.contains('{')) {
                let is_value = call.word(at).starts_with("--")
                    && !call.word(at).contains('=')
                    && !call.word(at + 1).starts_with('-');
                call.words.drain(at + usize::from(!is_value)..at + 2);
            }
            // No shell reads them under tox.
            call.written = call.words.iter().map(|word| quote_if_needed(word)).collect();
        }
        calls
    }
}

/// Keys lose their underscores, which tox treats as optional.
fn ini(text: &str) -> Ini {
    let (mut ini, mut place) = (Ini::new(), (String::new(), String::new()));
    let indent = |line: &str| line.len() - line.trim_start().len();
    let text = text.replace("\\\n", " ");
    let margin = text.lines().find(|line| line.trim_start().starts_with('[')).map_or(0, indent);
    for line in text.lines() {
        let mut value = line.split(" #").next().unwrap_or_default().trim();
        if value.starts_with(['#', ';']) {
            continue;
        } else if indent(line) <= margin {
            if let Some(section) = value.strip_prefix('[') {
                (place.0, value) = (section.trim_end_matches(']').into(), "");
            } else if let Some((key, rest)) = value.split_once('=') {
                (place.1, value) = (key.trim().replace('_', ""), rest.trim());
            }
        }
        ini.entry(place.clone()).or_default().extend((!value.is_empty()).then(|| value.to_owned()));
    }
    ini
}

/// As in `py312,coverage: pytest-cov`.
fn has_factor(line: &str) -> bool {
    line.split_once(": ")
        .is_some_and(|(factors, _)| factors.chars().all(|c| c.is_alphanumeric() || "!-_.,{}".contains(c)))
}

/// Fills in what does not depend on tox's own folders. The rest keeps its braces.
fn substituted(line: &str) -> String {
    let (mut filled, mut rest) = (String::new(), line);
    while let Some(((before, name), after)) =
        rest.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)))
    {
        let value = match name.replace('_', "").split(':').next().unwrap_or_default() {
            "posargs" => name.split_once(':').map_or("", |(_, default)| default),
            "env" => name.splitn(3, ':').nth(2).unwrap_or("{env}"),
            "toxinidir" | "toxroot" => ".",
            "envpython" => "python",
            "/" => "/",
            ":" => ":",
            _ => &rest[before.len()..rest.len() - after.len()],
        };
        filled.extend([before, value]);
        rest = after;
    }
    filled + rest
}

fn known<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) -> Env {
    let trimmed = variables.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
    trimmed
        .filter(|(name, value)| is_variable(name) && name != "PATH" && !value.contains(['{', '\0']))
        .collect()
}

/// The names in a line such as `py3{12,13}-django{4,5}, lint`.
fn expanded(line: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), vec![line.replace(' ', "")]);
    while let Some(text) = open.pop().filter(|_| done.len() + open.len() < MAX_ENVIRONMENTS) {
        let group = text.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match group {
            Some((before, (choices, after))) => {
                open.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")))
            }
            None => done.extend(text.split(',').map(str::to_owned)),
        }
    }
    done
}
