//! The facts that decide what an oracle with `inputs` sees.

use std::collections::BTreeSet;

use mergegate_core::{RepoPath, file_name};
use mergegate_policy::{Change, Policy, Sight};

use super::paths::Sides;

pub(super) fn find(sides: &Sides<'_>, policy: &Policy, change: &mut Change) {
    if policy.oracles.iter().all(|oracle| oracle.inputs.is_none()) || change.paths.is_empty() {
        return;
    }
    let head: Vec<RepoPath> = sides.head.named().map(|(path, _)| path).collect();
    let either = BTreeSet::from_iter(head.iter().chain(change.paths.iter().map(|changed| &changed.path)));
    // Without those, git would list what a `clean` oracle may leave.
    let is_setting = |path: &&RepoPath| policy.protected.covers(path) || file_name(path) == ".gitignore";
    let settings = Vec::from_iter(either.into_iter().filter(is_setting).cloned());
    for (oracle, inputs) in policy.oracles.iter().filter_map(|it| Some((it, it.inputs.as_ref()?))) {
        change.sights.entry(oracle.section).or_insert_with(|| Sight::of(inputs, &head, &settings));
    }
}
