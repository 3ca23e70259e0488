//! `.mergegate/policy.toml`.

use std::sync::LazyLock;

use mergegate_core::Digest;
use mergegate_reports::Runner;

use crate::oracle::{Oracle, read_oracles};
use crate::patterns::Patterns;
use crate::people::{Account, Logins};
use crate::problem::Problems;
use crate::protected::Protected;
use crate::reader::{Table, Value, decode, read_document};
use crate::rule::{Rule, read_rules};
use crate::surroundings::Surroundings;

pub const POLICY_FILE: &str = ".mergegate/policy.toml";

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
    pub holds_weakened_tests: bool,
    pub tripwires: Tripwires,
    /// Whether a test that fails on the base in the same way is excused.
    pub allows_base_failures: bool,
    pub protected: Protected,
    pub unchecked: Patterns,
    pub surroundings: Surroundings,
    /// In the file's order. Never empty.
    pub oracles: Vec<Oracle>,
    pub rules: Vec<Rule>,
}

/// From the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tripwires {
    Hold,
    List,
    Off,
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
    let surroundings = Surroundings::read(table);
    let tripwires = [("hold", Tripwires::Hold), ("list", Tripwires::List), ("off", Tripwires::Off)];
    Some(Policy {
        version: Digest::of(&text)[..12].to_owned(),
        shadow: table.choice("mode", &[("enforce", false), ("shadow", true)]),
        tests_merge: table.choice("test", &[("head", false), ("merge", true)]),
        branches: table.get("branches").and_then(read_branches).unwrap_or_default(),
        tests: table
            .get("tests")
            .and_then(Value::patterns)
            .filter(|tests| !tests.is_empty())
            .unwrap_or_else(|| USUAL_TESTS.clone()),
        approvers: table.get("approvers").map(Logins::read_people),
        waivers: table.get("waivers").map(Logins::read_people).unwrap_or_default(),
        holds_removed_tests: table.choice("removed_tests", &[("list", false), ("hold", true)]),
        holds_weakened_tests: table.choice("weakened_tests", &[("hold", true), ("off", false)]),
        tripwires: table.choice("tripwires", &tripwires),
        allows_base_failures: table.choice("base_failures", &[("block", false), ("allow", true)]),
        protected: Protected::read(table.get("protected")),
        rules: table.get("rule").map(read_rules).unwrap_or_default(),
        unchecked: table.get("unchecked").and_then(Value::patterns).unwrap_or_default(),
        oracles: read_oracles(table.require("oracle", "[[oracle]]")?, &surroundings),
        surroundings,
    })
}

/// Built once, since each open pull request holds its policy's patterns.
static USUAL_TESTS: LazyLock<Patterns> = LazyLock::new(|| {
    let lines: Vec<String> = Runner::usual_tests().map(str::to_owned).collect();
    lines.try_into().expect("the patterns are valid constants")
});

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
