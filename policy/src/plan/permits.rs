//! What the claimed tasks' `changes_tests` accept ahead of time.

use std::collections::BTreeSet;

use mergegate_core::RepoPath;
use serde::Serialize;

use super::Planner;
use crate::task::Task;

/// It counts only once its task is verified.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Permit {
    pub task: String,
    /// Its entries, to be read as ids.
    pub ids: Vec<String>,
    /// The changed test files that its patterns match, and that are not spent.
    pub files: BTreeSet<RepoPath>,
    /// The test files that have changed on the trusted branch since the task's file last did.
    pub spent: BTreeSet<RepoPath>,
    /// Whether one of its patterns matches a changed file that is spent.
    pub has_spent_file: bool,
}

impl Planner<'_> {
    pub(super) fn permits(&self) -> Vec<Permit> {
        let tests = &self.plan.test_files;
        let permit = |(id, changed): (&String, &BTreeSet<RepoPath>)| {
            let task = self.config.tasks.get(id)?.as_ref().ok()?;
            let is_named = |path: &&RepoPath| task.changes_tests.iter().any(|it| it.files.matches(path));
            let (spent, files): (Vec<_>, Vec<_>) =
                tests.edited.union(&tests.written).filter(is_named).partition(|path| changed.contains(*path));
            Some(Permit {
                task: id.clone(),
                ids: task.changes_tests.iter().map(|it| it.entry.clone()).collect(),
                files: files.into_iter().cloned().collect(),
                spent: changed.iter().filter(|path| tests.may_hold_tests(path)).cloned().collect(),
                has_spent_file: !spent.is_empty(),
            })
        };
        // Only a trusted task accepts anything.
        let is_trusted =
            |(id, _): &(&String, _)| self.change.config_edits().all(|it| *it.path != Task::file(id));
        self.change.changed_since_task.iter().filter(is_trusted).filter_map(permit).collect()
    }
}
