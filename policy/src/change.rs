//! The facts of a change, as git, GitHub and the gate's own records established them.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{Cause, CommitId, Digest, Edit, EntryKind, RepoPath, Revision, in_config_dir};
use serde::{Deserialize, Serialize};

use crate::claims::Claim;
use crate::decisions::{Decisions, HeldItem};
use crate::links::Links;
use crate::patterns::Patterns;
use crate::people::Account;
use crate::problem::Problems;
use crate::reading::Reading;
use crate::tools::{Lock, VersionFiles};
use crate::view::Sight;

#[derive(Debug, Clone)]
pub struct Change {
    pub head: CommitId,
    /// Under `test = "merge"`, the head is merged into its target's tip. That tip is then the base.
    pub is_merged: bool,
    /// The merge base of the head and its target.
    pub base: CommitId,
    /// What it would land on: its target's tip, or in a merge group the entry before it.
    pub tip: CommitId,
    /// The tip that policy and tasks come from.
    pub trusted: CommitId,
    /// Whether `base` is in the history of `trusted`.
    pub base_is_trusted: bool,
    /// What differs between base and head. A rename is a removal and an addition.
    pub paths: Vec<ChangedPath>,
    /// What a merge would change on the target besides, as where the target has moved a changed file.
    pub carried: Vec<ChangedPath>,
    /// Those of the base and of the head.
    pub links: Links,
    /// Whether every Rust test of the base's changed files is still there, word for word, in one of them.
    pub keeps_rust_tests: bool,
    /// What differs between the trusted tip and the head.
    pub differs_from_trusted: BTreeSet<RepoPath>,
    pub claims: BTreeSet<Claim>,
    /// For each claimed task with `changes_tests`, what has changed on the trusted branch since its file last did.
    pub changed_since_task: BTreeMap<String, BTreeSet<RepoPath>>,
    /// Whether it brings a task's file that has `changes_tests`.
    pub brings_changes_tests: bool,
    /// The claims of the author's older open pull requests, oldest first.
    pub earlier_claims: Vec<Claim>,
    /// Why the policy would be unusable once this change has merged.
    pub policy_problems: Option<Problems>,
    pub versions: Versions,
    pub reading: Reading,
    /// For each `[[oracle]]` with `inputs`, by its place in the file.
    pub sights: BTreeMap<usize, Sight>,
    /// Whether the test files that it touches hold only their own tests, and no other file names them.
    pub tests_stand_alone: bool,
    /// Whether the message of one of its commits says that a coding agent wrote it.
    pub has_agent_trailer: bool,
    pub context: Context,
}

/// What each side says of its tools' versions.
#[derive(Debug, Clone, Default)]
pub struct Versions {
    pub head: VersionFiles,
    pub base: VersionFiles,
    pub trusted: VersionFiles,
    /// The head's lock file, if the change edits it and it is valid.
    pub own_lock: Option<Lock>,
}

/// What git cannot tell about a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub author: Option<Account>,
    pub author_is_approver: bool,
    pub from_fork: bool,
    pub decisions: Decisions,
    /// Tasks whose claim has failed on this pull request.
    pub failed_claims: BTreeSet<String>,
    /// For each task, how many heads failed it before this one.
    pub failed_heads: BTreeMap<String, u32>,
    /// Whether sealed bundles can be had here.
    pub has_bundles: bool,
    /// The name of the branch that policy and tasks come from.
    pub trusted_branch: String,
}

impl Context {
    /// For a head that its author could push to the repository itself. Nobody has decided on it.
    pub fn of_branch() -> Self {
        Self { from_fork: false, ..Self::of_fork() }
    }

    /// For a head that anyone could have written. Nobody has decided on it.
    pub fn of_fork() -> Self {
        Self {
            author: None,
            author_is_approver: false,
            from_fork: true,
            decisions: Decisions::default(),
            failed_claims: BTreeSet::new(),
            failed_heads: BTreeMap::new(),
            has_bundles: false,
            trusted_branch: String::new(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChangedPath {
    pub path: RepoPath,
    /// What the head has there; `None` if it was removed.
    pub kind: Option<EntryKind>,
    /// Names the content and mode on each side; `None` where there is no file.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether the trusted tip has a file there.
    pub on_trusted: bool,
    /// Whether the target has removed or moved the base's file.
    pub gone_on_target: bool,
    /// Its other paths, through symbolic links.
    pub aliases: Vec<RepoPath>,
    pub inner_tests: Option<InnerTests>,
    /// Given for the files that [`Protected::reads`](crate::Protected::reads).
    pub contents: Option<Contents>,
    /// Given for a `package.json` or a `conftest.py` whose edit could be read script by script, or statement by statement.
    pub narrowed: Option<Narrowed>,
}

/// What an edit means for `package.json#scripts` or `conftest.py#hooks`.
#[derive(Debug, Clone, PartialEq)]
pub enum Narrowed {
    Free,
    Held(Cause),
}

/// How a change touches tests that live outside the test files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InnerTests {
    /// Its `#[cfg(test)]` or `#[test]` items differ.
    Items,
    /// It edits or removes an example in its documentation, which may run as a doctest.
    Examples,
    /// All of it is tests: a module under `#[cfg(test)]`, or a text whose examples are edited.
    WholeFile,
    /// It edits tests that cannot be told from the code around them.
    Inseparable,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Contents {
    pub base: Option<Vec<u8>>,
    pub head: Option<Vec<u8>>,
    pub trusted: Option<Vec<u8>>,
}

impl ChangedPath {
    /// Equal for equal diffs.
    pub(crate) fn diff(&self) -> (&str, Option<&str>, Option<&str>) {
        (&self.path, self.before.as_deref(), self.after.as_deref())
    }

    /// Its own path first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.path].into_iter().chain(&self.aliases).map(RepoPath::as_str)
    }

    pub(crate) fn is_among(&self, patterns: &Patterns) -> bool {
        self.names().any(|name| patterns.matches(name))
    }

    pub(crate) fn edit(&self) -> Edit {
        match (&self.before, &self.after) {
            (None, _) => Edit::Adds,
            (_, None) => Edit::Removes,
            _ => Edit::Changes,
        }
    }
}

/// Names the diffs of `paths`, for the identity of a held item.
pub(crate) fn diffs<'a>(paths: impl IntoIterator<Item = &'a ChangedPath>) -> Digest {
    Digest::of(&paths.into_iter().map(ChangedPath::diff).collect::<Vec<_>>())
}

pub(crate) fn paths_of<'a>(paths: impl IntoIterator<Item = &'a ChangedPath>) -> Vec<RepoPath> {
    paths.into_iter().map(|changed| changed.path.clone()).collect()
}

impl Change {
    /// With no changed path and no claim yet, and a base that nobody has vouched for.
    pub fn new(head: CommitId, base: CommitId, trusted: CommitId, context: Context) -> Self {
        Self {
            head,
            is_merged: false,
            base,
            tip: base,
            trusted,
            base_is_trusted: false,
            paths: Vec::new(),
            carried: Vec::new(),
            links: Links::default(),
            keeps_rust_tests: false,
            differs_from_trusted: BTreeSet::new(),
            claims: BTreeSet::new(),
            changed_since_task: BTreeMap::new(),
            brings_changes_tests: false,
            earlier_claims: Vec::new(),
            policy_problems: None,
            versions: Versions::default(),
            reading: Reading::default(),
            sights: BTreeMap::new(),
            tests_stand_alone: false,
            has_agent_trailer: false,
            context,
        }
    }

    /// Names the files that are judged.
    pub fn tested(&self) -> Revision {
        Revision { head: self.head, merged_into: self.is_merged.then_some(self.base) }
    }

    /// The changed paths, less those where the trusted tip already has what the head has.
    pub(crate) fn unlanded(&self) -> impl Iterator<Item = &ChangedPath> {
        self.paths.iter().filter(|changed| self.differs_from_trusted.contains(&changed.path))
    }

    /// What would differ on the target after a merge: each path once.
    pub(crate) fn landing(&self) -> impl Iterator<Item = &ChangedPath> {
        self.paths.iter().chain(self.moved())
    }

    /// The paths that only a merge would change.
    pub(crate) fn moved(&self) -> impl Iterator<Item = &ChangedPath> {
        let own: BTreeSet<&str> = self
            .paths
            .iter()
            .filter(|_| !self.carried.is_empty())
            .map(|changed| changed.path.as_str())
            .collect();
        self.carried.iter().filter(move |carried| !own.contains(carried.path.as_str()))
    }

    pub(crate) fn config_edits(&self) -> impl Iterator<Item = &ChangedPath> {
        self.unlanded().filter(|changed| in_config_dir(&changed.path))
    }

    /// All edits to `.mergegate/` are one item, so that they take effect together or not at all.
    pub fn config_item(&self) -> Option<HeldItem> {
        let paths = paths_of(self.config_edits());
        // Stored approvals are bound to this very identity.
        (!paths.is_empty())
            .then(|| HeldItem::new(Cause::ConfigEdited(paths), &("exam", diffs(self.config_edits()))))
    }
}
