//! Matches the tests of two runs where their ids differ.

use std::borrow::Cow;
use std::collections::HashMap;

use mergegate_reports::{Outcome, Tests};
use regex::regex;

use crate::evidence::Evidence;

/// What stays of an id.
pub(super) type Stem = fn(&str) -> Cow<'_, str>;

/// The tests that ran. One that failed may not vanish either.
pub(super) fn expected(base: &Tests) -> Vec<&str> {
    let ran = base.by_id.iter().filter(|(_, test)| test.outcome != Outcome::Skipped && !test.is_stand_in);
    ran.filter(|(_, test)| !test.is_quarantined).map(|(id, _)| id.as_str()).collect()
}

/// Leaves out each id for which `run` has a new passing test with the same `stem`, one for one.
pub(super) fn unreplaced<'i>(
    mut ids: Vec<&'i str>,
    base: &Tests,
    run: &Evidence,
    stem: Stem,
) -> Vec<&'i str> {
    if ids.is_empty() {
        return ids;
    }
    let mut new: HashMap<Cow<'_, str>, usize> = HashMap::new();
    for (id, _) in run.deciding(Outcome::Passed).into_iter().filter(|(id, _)| !base.by_id.contains_key(*id)) {
        *new.entry(stem(id)).or_default() += 1;
    }
    // One that is still there, but skipped, was not replaced.
    let is_gone = |id: &str| run.test(id).is_none();
    ids.retain(|id| {
        new.get_mut(&*stem(id)).filter(|left| **left > 0 && is_gone(id)).map(|left| *left -= 1).is_none()
    });
    ids
}

pub(super) fn last_segment(id: &str) -> Cow<'_, str> {
    let name = id.rsplit(" - ").next().unwrap_or(id);
    name.rsplit("::").next().unwrap_or(name).into()
}

pub(super) fn without_parameters(id: &str) -> Cow<'_, str> {
    id.split('[').next().unwrap_or(id).into()
}

/// Without what a run could have made up: parameters, the name of a subtest of Go, numbers and hashes.
pub(super) fn without_values(id: &str) -> Cow<'_, str> {
    regex!(r"\[.*|(::Test\w*)/.*|-?\b[0-9a-f]{4,}\b|\w*[0-9]\w*").replace_all(id, "$1")
}
