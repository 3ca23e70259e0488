//! Reads a change's source and tests, and chooses the faults to plant. Only the trees decide which those are.

mod features;
mod files;
mod hunks;
mod named;
mod tests;

use std::collections::{BTreeSet, HashSet};

use mergegate_core::{Fault, RepoPath};
use mergegate_git::GitError;
use mergegate_policy::{Change, Policy, Reading};

use self::files::Files;
use super::paths::Sides;

/// Of each list of faults, before it is split among the oracles.
const MOST_FAULTS: usize = 500;

pub(super) fn of(sides: &Sides<'_>, policy: &Policy, change: &Change) -> Result<Reading, GitError> {
    let (files, mut reading) = (Files::new(sides, policy), Reading::default());
    let tests = tests::Edits::read(&files, change)?;
    let around = hunks::read(&files, change, &mut reading)?;
    reading.nearest_tests = files.tests_beside(reading.hunks.iter().map(|hunk| &hunk.path));
    reading.nearest_tests.extend(tests.written.iter().cloned());
    if !reading.hunks.is_empty() && !tests.fresh.is_empty() {
        let own = in_turns(reading.hunks.iter().map(|hunk| hunk.faults.clone()));
        reading.challenges = distinct([own, around, named::faults(&files, &tests.fresh_cases)?].concat());
    }
    reading.suspects = distinct(named::faults(&files, &tests.lost)?);
    (reading.tests, reading.weakened) = (tests.fresh, tests.weakened);
    (reading.removes_assertions, reading.edits_assertions) =
        (tests.fewer_assertions > 0, tests.edits_assertions);

    let of_hunks = reading.hunks.iter().flat_map(|hunk| &hunk.faults);
    let bypasses = reading.tripwires.iter().flat_map(|(_, bypass)| bypass);
    let faults = of_hunks.chain(bypasses).chain(&reading.challenges).chain(&reading.suspects);
    for path in BTreeSet::<&RepoPath>::from_iter(faults.map(|fault| &fault.splice.path)) {
        reading.controls.extend(files.head(path)?.code().map(|code| code.edit_without_effect()));
    }
    Ok(reading)
}

/// The first of each list, then the second of each, and so on.
fn in_turns<T>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let mut all = Vec::from_iter(lists.into_iter().flat_map(|list| list.into_iter().enumerate()));
    all.sort_by_key(|(turn, _)| *turn);
    all.into_iter().take(MOST_FAULTS).map(|(_, item)| item).collect()
}

fn distinct(mut faults: Vec<Fault>) -> Vec<Fault> {
    let mut seen = HashSet::new();
    faults.retain(|fault| seen.insert(fault.id()));
    faults
}
