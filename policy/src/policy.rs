//! `.mergegate/policy.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_core::words::nearest;
use mergegate_core::{CONFIG_DIR, Digest, Hosts};
use mergegate_reports::Runner;
use serde::{Deserialize, Serialize};

use crate::job::{Command, Report};
use crate::patterns::Patterns;
use crate::people::{Account, Logins};
use crate::problem::Problems;
use crate::protected::Protected;
use crate::reader::{Table, Value, decode, read_document};
use crate::rule::{Rule, read_rules};

pub const POLICY_FILE: &str = ".mergegate/policy.toml";

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const DEFAULT_SETUP_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const MAX_ORACLES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// A hash of the file's content.
    pub version: String,
    /// Everything is evaluated, and nothing is enforced.
    pub shadow: bool,
    /// Whether the head is judged as merged into its target's tip.
    pub tests_merge: bool,
    /// The targets that are judged by their own policy.
    pub branches: Patterns,
    /// `None` means the people with admin or maintain rights.
    pub approvers: Option<Logins>,
    pub waivers: Logins,
    pub tests: Patterns,
    pub holds_removed_tests: bool,
    pub protected: Protected,
    pub unchecked: Patterns,
    pub setup: Option<Setup>,
    /// In the file's order. Never empty.
    pub oracles: Vec<Oracle>,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    pub run: String,
    pub inputs: Option<Patterns>,
    /// `None` allows every public host.
    pub hosts: Option<Hosts>,
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Oracle {
    pub id: String,
    pub command: Command,
    pub layer: Tier,
    pub paths: Option<Patterns>,
    pub needs: Vec<String>,
    pub base_tests: bool,
}

/// Groups results for display, and decides nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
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

    /// `is_maintainer` says whether the account has admin or maintain rights on the repository.
    pub fn may_approve(&self, account: &Account, is_maintainer: bool) -> bool {
        !account.is_bot
            && self.approvers.as_ref().map_or(is_maintainer, |approvers| approvers.contains(account))
    }

    pub fn oracle(&self, id: &str) -> Option<&Oracle> {
        self.oracles.iter().find(|oracle| oracle.id == id)
    }
}

fn read_policy(table: &mut Table<'_>, text: &str) -> Option<Policy> {
    table.require("version", "version = 1").and_then(|value| value.integer(1, 1));
    Some(Policy {
        version: Digest::of(&text)[..12].to_owned(),
        shadow: table
            .get("mode")
            .and_then(|value| value.choice(&[("enforce", false), ("shadow", true)]))
            .unwrap_or_default(),
        tests_merge: table
            .get("test")
            .and_then(|value| value.choice(&[("head", false), ("merge", true)]))
            .unwrap_or_default(),
        branches: table.get("branches").and_then(read_branches).unwrap_or_default(),
        tests: table
            .get("tests")
            .and_then(Value::patterns)
            .filter(|tests| !tests.is_empty())
            .unwrap_or_else(usual_tests),
        approvers: table.get("approvers").map(Logins::read_people),
        waivers: table.get("waivers").map(Logins::read_people).unwrap_or_default(),
        holds_removed_tests: table
            .get("removed_tests")
            .and_then(|value| value.choice(&[("list", false), ("hold", true)]))
            .unwrap_or_default(),
        protected: Protected::read(table.get("protected")),
        rules: table.get("rule").map(read_rules).unwrap_or_default(),
        unchecked: table.get("unchecked").and_then(Value::patterns).unwrap_or_default(),
        setup: table.get("setup").and_then(|value| value.table(read_setup)),
        oracles: read_oracles(table.require("oracle", "[[oracle]]")?),
    })
}

fn usual_tests() -> Patterns {
    let lines: Vec<String> = Runner::usual_tests().map(str::to_owned).collect();
    lines.try_into().expect("the patterns are valid constants")
}

/// Each is anchored, so that `stable` does not also trust a branch that someone calls `mine/stable`.
fn read_branches(value: Value<'_>) -> Option<Patterns> {
    let anchored = |pattern: String| match pattern.strip_prefix('!') {
        Some(name) => format!("!/{}", name.trim_start_matches('/')),
        None => format!("/{}", pattern.trim_start_matches('/')),
    };
    let names = value.items("[\"release/*\"]").into_iter().filter_map(Value::pattern);
    Patterns::try_from(names.map(anchored).collect::<Vec<_>>())
        .map_or_else(|why| value.reject(why.to_string()), Some)
}

fn read_hosts(value: Value<'_>) -> Hosts {
    let read =
        |item: Value<'_>| Hosts::of([item.text()?.as_str()]).ok().or_else(|| item.expected(Hosts::FORM));
    value.items("[\"example.com\"]").into_iter().filter_map(read).collect()
}

fn read_setup(table: &mut Table<'_>) -> Option<Setup> {
    let run = table.require("run", "run = \"npm ci\"").and_then(Value::command);
    let inputs = table.get("inputs").and_then(Value::patterns);
    let timeout = table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_SETUP_TIMEOUT);
    let hosts = table.get("hosts").map(read_hosts);
    Some(Setup { run: run?, inputs, hosts, timeout })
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
    const LAYERS: &[(&str, Tier)] =
        &[("syntax", Tier::Syntax), ("runtime", Tier::Runtime), ("system", Tier::System)];
    let id = table.require("id", "id = \"unit\"");
    let needs = table.get("needs").map(|value| value.items("[\"build\"]")).unwrap_or_default();
    let (needs, need_places) = needs.into_iter().filter_map(|need| Some((need.id()?, need))).unzip();
    let oracle = Oracle {
        command: read_command(table),
        layer: table.get("layer").and_then(|value| value.choice(LAYERS)).unwrap_or_default(),
        paths: table.get("paths").and_then(Value::selecting_patterns),
        needs,
        base_tests: table.get("base_tests").and_then(Value::boolean).unwrap_or(true),
        id: id?.id()?,
    };
    Some(Placed { oracle, id: id?, needs: need_places })
}

fn read_command(table: &mut Table<'_>) -> Command {
    let (quarantine, retries) = (table.get("quarantine"), table.get("retries"));
    let test_ids = quarantine.into_iter().flat_map(|value| value.items("[\"tests.test_a::test_b\"]"));
    let run = table.require("run", "run = \"cargo test\"").and_then(Value::command).unwrap_or_default();
    let command = Command {
        env: table.get("env").map(read_env).unwrap_or_default(),
        timeout: table.get("timeout").and_then(Value::timeout).unwrap_or(DEFAULT_TIMEOUT),
        report: table.get("report").map_or_else(
            || Runner::implied_by(&run).map(|runner| Report::Output { runner, is_implied: true }),
            Value::test_report,
        ),
        quarantine: test_ids.filter_map(Value::text).collect(),
        retries: retries.and_then(|value| value.count(0, 10)).unwrap_or(0),
        repeat: table.get("repeat").and_then(|value| value.count(1, 100)).unwrap_or(1),
        clean: table.get("clean").and_then(Value::boolean).unwrap_or_default(),
        sealed: None,
        git: table.get("git").and_then(Value::boolean).unwrap_or_default(),
        cache: table
            .get("cache")
            .into_iter()
            .flat_map(|value| value.items("[\"target\"]"))
            .filter_map(read_cache_folder)
            .collect(),
        run,
    };
    if let Some(value) = quarantine
        .filter(|_| !command.quarantine.is_empty() && !table.has("report") && command.report.is_none())
    {
        value.report("`quarantine` needs a `report`, which tells the tests apart");
    }
    if let Some(value) =
        quarantine.filter(|_| !command.quarantine.is_empty() && goes_on_after_tests(&command.run))
    {
        value.report("with `quarantine`, the tests must be the last step of `run`: a quarantined failure would skip the rest");
    }
    if let Some(value) = retries.filter(|_| command.retries > 0 && command.repeat > 1) {
        value.report("`retries` forgives a failure and `repeat` forbids one; keep one of them");
    }
    command
}

fn read_cache_folder(item: Value<'_>) -> Option<String> {
    let text = item.text()?;
    let folder = text.strip_prefix("./").unwrap_or(&text).trim_end_matches('/');
    let is_name = |name: &str| {
        !matches!(name, "" | "." | ".." | "~" | ".git" | CONFIG_DIR) && !name.contains(['*', '?', '[', '\\'])
    };
    match folder.split('/').all(is_name) {
        true => Some(folder.to_owned()),
        false => item.expected("a folder inside the repository, with no pattern, such as \"target\""),
    }
}

fn goes_on_after_tests(run: &str) -> bool {
    let script = run.replace("\\\n", " ").replace("&&", "\n");
    let mut steps =
        script.split(['\n', ';']).filter(|step| !step.trim().is_empty() && !step.trim().starts_with('#'));
    steps.next_back();
    let runs_tests = |step: &str| {
        let mut words = step
            .split_whitespace()
            .enumerate()
            .map(|(at, word)| (at, word.rsplit('/').next().unwrap_or(word)));
        words.any(|(at, word)| Runner::is_named_by(word) || (at > 0 && word == "test"))
    };
    steps.any(runs_tests)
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
