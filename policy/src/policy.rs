//! `.mergegate/policy.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::exam::POLICY_FILE;
use crate::patterns::Patterns;
use crate::problem::Problems;
use crate::reader::{Table, Value, decode, read_document};
use crate::words::nearest;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const DEFAULT_SETUP_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const MAX_ORACLES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// A hash of the file's content.
    pub version: String,
    pub tests: Patterns,
    pub protected: Patterns,
    pub unchecked: Patterns,
    pub setup: Option<Setup>,
    /// In the file's order. Never empty.
    pub oracles: Vec<Oracle>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    pub run: String,
    pub inputs: Option<Patterns>,
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Oracle {
    pub id: String,
    pub run: String,
    pub layer: Layer,
    pub paths: Option<Patterns>,
    pub needs: Vec<String>,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
}

/// Groups results for display, and decides nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    Syntax,
    #[default]
    Runtime,
    System,
}

impl Policy {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problems> {
        let text = decode(POLICY_FILE, bytes)?;
        read_document(POLICY_FILE, &text, |table| read_policy(table, &text))
    }

    pub fn oracle(&self, id: &str) -> Option<&Oracle> {
        self.oracles.iter().find(|oracle| oracle.id == id)
    }
}

fn read_policy(table: &mut Table<'_>, text: &str) -> Option<Policy> {
    table.refuse_unenforced(&["branches", "approvers", "waivers", "removed_tests", "rule"]);
    table.require("version", "version = 1").and_then(|value| value.integer(1, 1));
    read_default_only(table, "mode", "enforce", "shadow");
    read_default_only(table, "test", "head", "merge");
    Some(Policy {
        version: digest(&text)[..12].to_owned(),
        tests: table.get("tests").and_then(Value::patterns).unwrap_or_default(),
        protected: table.get("protected").and_then(read_protected).unwrap_or_default(),
        unchecked: table.get("unchecked").and_then(Value::patterns).unwrap_or_default(),
        setup: table.get("setup").and_then(|value| value.table(read_setup)),
        oracles: read_oracles(table.require("oracle", "[[oracle]]")?),
    })
}

/// A key of which this version enforces the default value alone.
fn read_default_only(table: &mut Table<'_>, key: &'static str, default: &str, reserved: &str) {
    if let Some(value) = table.get(key)
        && value.choice(&[(default, false), (reserved, true)]) == Some(true)
    {
        value.report(format!("`{key} = \"{reserved}\"` is not enforced by this version of mergegate"));
    }
}

fn read_protected(value: Value<'_>) -> Option<Patterns> {
    let patterns = value.patterns()?;
    if Vec::from(patterns.clone()).iter().any(|line| line.contains('#')) {
        return value.reject("single keys (`file#key`) are not enforced by this version of mergegate");
    }
    Some(patterns)
}

fn read_setup(table: &mut Table<'_>) -> Option<Setup> {
    let run = table.require("run", "run = \"npm ci\"").and_then(Value::text);
    let inputs = table.get("inputs").and_then(Value::patterns);
    let timeout = table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_SETUP_TIMEOUT);
    Some(Setup { run: run?, inputs, timeout })
}

/// An oracle with the places of its names, for problems that show only once all are read.
struct Placed<'a> {
    oracle: Oracle,
    id: Value<'a>,
    needs: Vec<Value<'a>>,
}

fn read_oracles(value: Value<'_>) -> Vec<Oracle> {
    let sections = value.sections();
    if sections.len() > MAX_ORACLES {
        value.report(format!("there are {} oracles; the limit is {MAX_ORACLES}", sections.len()));
        return Vec::new();
    }
    let placed: Vec<Placed<'_>> =
        sections.into_iter().filter_map(|section| section.table(read_oracle)).collect();
    let needs_of: BTreeMap<&str, &[String]> =
        placed.iter().map(|placed| (placed.oracle.id.as_str(), placed.oracle.needs.as_slice())).collect();
    let mut seen = BTreeSet::new();
    for Placed { oracle, id, needs } in &placed {
        if !seen.insert(&oracle.id) {
            id.report(format!("another oracle already has the id `{}`", oracle.id));
        }
        for (needed, place) in oracle.needs.iter().zip(needs) {
            if !needs_of.contains_key(needed.as_str()) {
                let hint =
                    nearest(needed, needs_of.keys().copied()).map(|id| format!("; did you mean `{id}`?"));
                place.report(format!("`needs`: no oracle has the id `{needed}`{}", hint.unwrap_or_default()));
            } else if with_needs([needed.as_str()], &needs_of).contains(oracle.id.as_str()) {
                place.report(format!("`needs` forms a cycle: `{}` would wait for itself", oracle.id));
            }
        }
    }
    placed.into_iter().map(|placed| placed.oracle).collect()
}

/// The given oracles and all that they need, directly or not.
pub(crate) fn with_needs<'a>(
    ids: impl IntoIterator<Item = &'a str>,
    needs_of: &BTreeMap<&'a str, &'a [String]>,
) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending: Vec<&str> = ids.into_iter().collect();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(needs_of.get(id).into_iter().copied().flatten().map(String::as_str));
        }
    }
    reached
}

fn read_oracle<'a>(table: &mut Table<'a>) -> Option<Placed<'a>> {
    const LAYERS: &[(&str, Layer)] =
        &[("syntax", Layer::Syntax), ("runtime", Layer::Runtime), ("system", Layer::System)];
    table.refuse_unenforced(&[
        "report",
        "base_tests",
        "quarantine",
        "retries",
        "repeat",
        "clean",
        "git",
        "cache",
    ]);
    let id = table.require("id", "id = \"unit\"");
    let run = table.require("run", "run = \"cargo test\"").and_then(Value::text);
    let needs = table.get("needs").map(|value| value.items("[\"build\"]")).unwrap_or_default();
    let (needs, need_places) = needs.into_iter().filter_map(|need| Some((need.id()?, need))).unzip();
    let oracle = Oracle {
        run: run.unwrap_or_default(),
        layer: table.get("layer").and_then(|value| value.choice(LAYERS)).unwrap_or_default(),
        paths: table.get("paths").and_then(Value::selecting_patterns),
        needs,
        timeout: table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
        env: table.get("env").map(read_env).unwrap_or_default(),
        id: id?.id()?,
    };
    Some(Placed { oracle, id: id?, needs: need_places })
}

fn read_env(value: Value<'_>) -> BTreeMap<String, String> {
    let read_variable = |variable: Value<'_>| {
        let name = variable.key();
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return variable
                .reject(format!("`env`: expected a name of letters, digits and `_`, found {name:?}"));
        }
        Some((name.to_owned(), variable.string()?))
    };
    value.entries("{ NAME = \"value\" }").into_iter().filter_map(read_variable).collect()
}
