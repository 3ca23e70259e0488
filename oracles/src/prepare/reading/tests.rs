//! What a change does to its repository's tests.

use std::collections::{BTreeSet, HashSet};

use mergegate_core::text::identifiers;
use mergegate_core::{Language, RepoPath, file_name};
use mergegate_git::GitError;
use mergegate_policy::{Change, ChangedPath, FreshTest, InnerTests};
use mergegate_syntax::{Suite, count_assertion_lines};

use super::features::is_optional;
use super::files::Files;

const MOST_USERS: usize = 20;
/// Each takes a look at its whole file, and one is enough.
const MOST_OPTIONAL: usize = 20;

/// A test's file, and the names in the test: those in its assertions first.
pub(super) type Uses = (RepoPath, Vec<String>);

#[derive(Default)]
pub(super) struct Edits {
    pub(super) fresh: Vec<FreshTest>,
    pub(super) fresh_cases: Vec<Uses>,
    /// The files of those.
    pub(super) written: BTreeSet<RepoPath>,
    /// The base's tests that may now check less, and their files.
    pub(super) lost: Vec<Uses>,
    pub(super) weakened: BTreeSet<RepoPath>,
    pub(super) fewer_assertions: isize,
    pub(super) edits_assertions: bool,
}

impl Edits {
    pub(super) fn read(files: &Files<'_>, change: &Change) -> Result<Self, GitError> {
        let (mut edits, mut cases, mut old_bodies) = (Self::default(), Vec::new(), HashSet::new());
        // What other test files may rely on: a helper's name, or that of a file of data.
        let mut shared: Vec<String> = Vec::new();
        for changed @ ChangedPath { path, inner_tests, .. } in &change.paths {
            let is_all_tests =
                files.policy.tests.matches(path) || *inner_tests == Some(InnerTests::WholeFile);
            if !(is_all_tests || (inner_tests.is_some() && path.ends_with(".rs"))) {
                continue;
            }
            let (base, head) = (files.base(path)?, files.head(path)?);
            if base.trouble().or(head.trouble()).is_some() {
                edits.read_lines(changed, [base.text(), head.text()], &mut shared);
                continue;
            }
            let [old, new] = [&base, &head].map(|file| file.code().map(|code| code.suite(is_all_tests)));
            let edit = Suite::compare(old.as_ref(), new.as_ref());
            if !edit.lost.is_empty() || !edit.lost_helpers.is_empty() {
                edits.weakened.insert(path.clone());
            }
            edits.fewer_assertions += edit.fewer_assertions;
            edits.edits_assertions |= edit.edits_assertions;
            old_bodies.extend(edit.lost.iter().map(|test| test.body));
            shared.extend(edit.lost_helpers.keys().filter(|name| is_all_tests && !name.is_empty()).cloned());
            let lost = edit.lost.into_iter().map(|test| test.uses).chain(edit.lost_helpers.into_values());
            edits.lost.extend(lost.map(|uses| (path.clone(), uses)));
            cases.extend(edit.added.into_iter().map(|test| (path, test, true)));
            cases.extend(edit.edited.into_iter().map(|test| (path, test, false)));
        }
        for (path, test, is_added) in cases {
            edits.written.insert(path.clone());
            // One that is only renamed or moved is not the change's own.
            if !is_added || !old_bodies.contains(&test.body) {
                let is_optional = edits.fresh.len() < MOST_OPTIONAL && is_optional(files, path, test.line)?;
                let (name, asserts) = (test.name, test.asserts);
                edits.fresh.push(FreshTest {
                    path: path.clone(),
                    name,
                    asserts,
                    is_new: is_added,
                    is_optional,
                });
                edits.fresh_cases.push((path.clone(), test.uses));
            }
        }
        edits.add_users(files, &shared)?;
        Ok(edits)
    }

    /// For data, and for tests that cannot be parsed. Further lines take nothing away.
    fn read_lines(&mut self, changed: &ChangedPath, [base, head]: [String; 2], shared: &mut Vec<String>) {
        let kept: HashSet<&str> = head.lines().map(|line| line.trim().trim_end_matches(',')).collect();
        let is_code = Language::is_source(&changed.path);
        if is_code {
            self.fewer_assertions +=
                count_assertion_lines(&base) as isize - count_assertion_lines(&head) as isize;
        }
        if base.lines().all(|line| kept.contains(line.trim().trim_end_matches(','))) {
            return;
        }
        self.weakened.insert(changed.path.clone());
        self.edits_assertions = true;
        if is_code {
            let words = identifiers(&base).map(str::to_owned);
            self.lost.push((changed.path.clone(), Vec::from_iter(BTreeSet::from_iter(words))));
        } else {
            shared.push(file_name(&changed.path).to_owned());
        }
    }

    fn add_users(&mut self, files: &Files<'_>, shared: &[String]) -> Result<(), GitError> {
        let (shared, mut users) = (&shared[..shared.len().min(MOST_USERS)], 0);
        if shared.is_empty() {
            return Ok(());
        }
        for path in files.tests() {
            let file = files.base(path)?;
            let text = file.text();
            if users == MOST_USERS || !shared.iter().any(|name| text.contains(name)) {
                continue;
            }
            users += 1;
            let Some(suite) = file.code().map(|code| code.suite(true)) else { continue };
            for test in suite.tests() {
                let has = |name: &String| {
                    test.uses.contains(name) || test.literals.iter().any(|it| it.ends_with(name))
                };
                if shared.iter().any(has) {
                    self.weakened.insert(path.clone());
                    self.lost.push((path.clone(), test.uses));
                }
            }
        }
        Ok(())
    }
}
