//! Whether a task's `changes_tests` accepts a changed expectation.

use std::collections::HashSet;

use mergegate_core::words::some_of;
use mergegate_policy::{JobId, Permit, Step, TaskStep};
use mergegate_reports::{Outcome, Quarantine, Test, Tests};

use super::facts::Facts;
use super::ids::{unreplaced, without_parameters};
use super::task::is_verified;
use crate::evidence::Evidence;

pub(super) struct Permits<'a> {
    facts: &'a Facts<'a>,
    /// Those whose tasks are verified.
    valid: Vec<(&'a Permit, Quarantine<'a>)>,
    all: &'a [Permit],
}

impl<'a> Permits<'a> {
    pub(super) fn new(facts: &'a Facts<'a>, all: &'a [Permit]) -> Self {
        let valid = all.iter().filter(|permit| is_verified(facts, &permit.task));
        Self { facts, valid: valid.map(|permit| (permit, Quarantine::new(&permit.ids))).collect(), all }
    }

    /// Whether the files that they name may stay as the change has them.
    pub(super) fn accept_files(&self) -> bool {
        let with_files = self.all.iter().filter(|permit| !permit.files.is_empty()).count();
        with_files > 0
            && self.valid.iter().filter(|(permit, _)| !permit.files.is_empty()).count() == with_files
    }

    /// Those that they accept of the failures of `run`, which has the base's tests. Each must pass on the `head`.
    pub(super) fn accepted<'r>(&self, run: &'r Evidence, base: &Tests, head: &Evidence) -> HashSet<&'r str> {
        let mut failed = run.deciding(Outcome::Failed);
        failed.retain(|(_, test)| !test.is_stand_in && !self.valid.is_empty());
        let is_named = |(id, test): &&(&str, &Test)| {
            self.valid.iter().any(|(permit, ids)| lists(ids, id) && !self.is_spent(permit, test))
        };
        let mut accepted: HashSet<&str> = failed.iter().filter(is_named).map(|(id, _)| *id).collect();
        // A test of Go fails with its subtest, at no line of its own.
        let parents: HashSet<&str> = accepted.iter().flat_map(|id| parents(id)).collect();
        accepted.extend(
            failed.iter().filter(|(id, it)| it.trail.is_empty() && parents.contains(id)).map(|(id, _)| id),
        );
        let absent = accepted.iter().copied().filter(|id| !head.has(id, Outcome::Passed)).collect();
        unreplaced(absent, base, head, without_parameters).into_iter().for_each(|id| _ = accepted.remove(id));
        accepted
    }

    /// Where its own file is not edited, what it expects is in one of those that are.
    fn is_spent(&self, permit: &Permit, test: &Test) -> bool {
        let tests = &self.facts.plan.test_files;
        let own = tests.holding(test);
        own.iter().any(|file| permit.spent.contains(*file))
            || (!own.iter().any(|file| tests.edited.contains(*file))
                && !tests.edited.is_disjoint(&permit.spent))
    }

    /// Why they did not accept the failures of `run`, as far as it is their own doing.
    pub(super) fn obstacles(&self, run: &Evidence) -> Vec<String> {
        let failed = run.deciding(Outcome::Failed);
        let obstacle = |permit: &Permit| {
            let ids = Quarantine::new(&permit.ids);
            let why = if permit.has_spent_file
                || failed.iter().any(|(id, test)| lists(&ids, id) && self.is_spent(permit, test))
            {
                "is spent: its tests have changed on the trusted branch since"
            } else if !is_verified(self.facts, &permit.task) {
                "counts only once that task is verified"
            } else {
                return None;
            };
            Some(format!("the `changes_tests` of `{}` {why}", permit.task))
        };
        self.all.iter().filter_map(obstacle).collect()
    }
}

/// An id without parameters stands for all its rows and subtests.
fn lists(ids: &Quarantine<'_>, id: &str) -> bool {
    ids.lists(id) || ids.lists(&without_parameters(id)) || parents(id).any(|parent| ids.lists(parent))
}

/// For a subtest of Go, such as `m::TestA/row`.
fn parents(id: &str) -> impl Iterator<Item = &str> {
    let name = id.find("::Test").unwrap_or(id.len());
    id.match_indices('/').filter(move |(at, _)| *at > name).map(|(at, _)| &id[..at])
}

/// A note for each task with entries that match no test of the base and no test file.
pub(super) fn unmatched(facts: &Facts<'_>) -> Vec<String> {
    let baselines = facts.plan.jobs.iter().filter(|planned| matches!(planned.job.id, JobId::Baseline(_)));
    let reports: Vec<&Tests> =
        baselines.filter_map(|it| facts.evidence(&it.job.id)?.readable_tests()).collect();
    if reports.is_empty() {
        return Vec::new();
    }
    let tests = || reports.iter().flat_map(|tests| &tests.by_id);
    let note = |step: &Step| {
        let Step::Task(TaskStep::Runnable { task, .. }) = step else { return None };
        let unmatched = task.changes_tests.iter().filter(|it| {
            let ids = Quarantine::new(std::slice::from_ref(&it.entry));
            let mut files =
                facts.plan.test_files.edited.iter().chain(tests().filter_map(|(_, test)| test.file.as_ref()));
            !files.any(|file| it.files.matches(file)) && !tests().any(|(id, _)| lists(&ids, id))
        });
        let entries: Vec<&String> = unmatched.map(|it| &it.entry).collect();
        (!entries.is_empty()).then(|| {
            format!(
                "In the `changes_tests` of `{}`, no test of the base and no edited test file matches {}.",
                task.id,
                some_of(&entries)
            )
        })
    };
    facts.plan.steps.iter().filter_map(note).collect()
}
