//! Which oracles a change calls for.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::Change;
use crate::patterns::Patterns;
use crate::policy::{Oracle, Policy, with_needs};

pub(super) fn applicable_oracles<'a>(
    policy: &'a Policy,
    change: &Change,
    inputs: Option<&Patterns>,
) -> BTreeSet<&'a str> {
    let is_checked = |path: &&str| !policy.unchecked.matches(path);
    let covers = |oracle: &Oracle, path: &str| oracle.paths.as_ref().is_some_and(|paths| paths.matches(path));
    let paths = || change.landing().map(|changed| changed.path.as_str());
    let remaining: Vec<&str> =
        change.landing().flat_map(|changed| changed.names()).filter(is_checked).collect();

    // With no difference from the base, the question is whether the commit itself is sound.
    let runs_all = change.paths.is_empty()
        || inputs.is_some_and(|inputs| paths().any(|path| inputs.matches(path)))
        || remaining.iter().any(|path| !policy.oracles.iter().any(|oracle| covers(oracle, path)));
    let applies = |oracle: &&Oracle| {
        runs_all || remaining.iter().any(|path| oracle.paths.is_none() || covers(oracle, path))
    };

    let needs_of: BTreeMap<&str, &[String]> =
        policy.oracles.iter().map(|oracle| (oracle.id.as_str(), oracle.needs.as_slice())).collect();
    with_needs(policy.oracles.iter().filter(applies).map(|oracle| oracle.id.as_str()), &needs_of)
}
