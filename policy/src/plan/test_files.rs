//! Which test files a change touches, and so whose fault a test's failure can be.

use std::collections::BTreeSet;

use mergegate_core::{RepoPath, extension};
use mergegate_reports::Test;

use crate::change::{Change, ChangedPath};
use crate::patterns::Patterns;
use crate::policy::Policy;

const DATA: &[&str] = &["json", "snap", "txt", "md", "yaml", "yml", "toml", "xml", "html", "csv", "lock"];

#[derive(Debug, Clone)]
pub struct TestFiles {
    patterns: Patterns,
    /// Those of the base that the change edits or removes.
    pub edited: BTreeSet<RepoPath>,
    /// Those that it adds or edits.
    pub written: BTreeSet<RepoPath>,
}

impl TestFiles {
    pub(super) fn of(policy: &Policy, change: &Change) -> Self {
        let is_test =
            |changed: &&ChangedPath| changed.is_among(&policy.tests) || changed.inner_tests.is_some();
        let tests: Vec<&ChangedPath> = change.paths.iter().filter(is_test).collect();
        let names = |has: fn(&ChangedPath) -> bool| {
            tests
                .iter()
                .filter(|changed| has(changed))
                .flat_map(|changed| changed.names())
                .map(Into::into)
                .collect()
        };
        let (edited, written) = (names(|it| it.before.is_some()), names(|it| it.after.is_some()));
        Self { patterns: policy.tests.clone(), edited, written }
    }

    /// Those that it adds or edits, less data.
    pub fn written_code(&self) -> BTreeSet<&RepoPath> {
        let is_code = |path: &&RepoPath| !path.contains("testdata/") && !DATA.contains(&extension(path));
        self.written.iter().filter(is_code).collect()
    }

    pub(super) fn may_hold_tests(&self, path: &str) -> bool {
        self.patterns.matches(path) || path.ends_with(".rs")
    }

    /// The file that its report names, or else the test files that its failure passed through.
    pub fn holding<'a>(&self, test: &'a Test) -> Vec<&'a RepoPath> {
        match &test.file {
            Some(file) => vec![file],
            None => {
                test.trail.iter().map(|(path, _)| path).filter(|path| self.may_hold_tests(path)).collect()
            }
        }
    }

    /// Whether the change may have written or edited this test, which has failed.
    pub fn may_have_touched(&self, test: &Test) -> bool {
        let files = self.holding(test);
        let is_touched = |path: &&RepoPath| self.edited.contains(*path) || self.written.contains(*path);
        files.iter().any(is_touched) || (files.is_empty() && !self.edited.is_empty())
    }
}
