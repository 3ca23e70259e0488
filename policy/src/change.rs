//! The facts of a change, as git, GitHub and the gate's own records established them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::claims::Claim;
use crate::decisions::{Decisions, HeldItem};
use crate::exam::in_exam_dir;
use crate::people::Account;
use crate::problem::Problems;
use crate::words::some_of;

#[derive(Debug, Clone)]
pub struct Change {
    pub head: String,
    /// Under `test = "merge"`, the head merged into its target's tip. That tip is then the base.
    pub merged: Option<String>,
    /// The merge base of the head and its target.
    pub base: String,
    /// The tip that policy and tasks come from.
    pub trusted: String,
    /// Whether `base` is in the history of `trusted`.
    pub base_is_trusted: bool,
    /// What differs between base and head. A rename is a removal and an addition.
    pub paths: Vec<ChangedPath>,
    /// What differs between the trusted tip and the head.
    pub differs_from_trusted: BTreeSet<String>,
    pub claims: BTreeSet<Claim>,
    /// The claims of the author's older open pull requests, oldest first.
    pub earlier_claims: Vec<Claim>,
    /// Why the policy would be unusable once this change has merged.
    pub policy_problems: Option<Problems>,
    pub context: Context,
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

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangedPath {
    pub path: String,
    /// What the head has there; `None` if it was removed.
    pub kind: Option<EntryKind>,
    /// Names the content and mode on each side; `None` where there is no file.
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether the trusted tip has a file there.
    pub on_trusted: bool,
    pub rust_tests: Option<RustTests>,
    /// Given for files with protected keys.
    pub contents: Option<Contents>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
    LfsPointer,
}

/// How a change to a Rust file touches tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RustTests {
    /// Its `#[cfg(test)]` or `#[test]` items differ.
    Inline,
    /// It belongs to a module that is declared under `#[cfg(test)]`.
    WholeFile,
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

    pub(crate) fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "adds",
            (_, None) => "removes",
            _ => "changes",
        }
    }
}

/// Names the diffs of `paths`, for the identity of a held item.
pub(crate) fn diffs<'a>(paths: impl IntoIterator<Item = &'a ChangedPath>) -> String {
    crate::digest(&paths.into_iter().map(ChangedPath::diff).collect::<Vec<_>>())
}

impl Change {
    /// With no changed path and no claim yet, and a base that nobody has vouched for.
    pub fn new(head: &str, base: &str, trusted: &str, context: Context) -> Self {
        Self {
            head: head.to_owned(),
            merged: None,
            base: base.to_owned(),
            trusted: trusted.to_owned(),
            base_is_trusted: false,
            paths: Vec::new(),
            differs_from_trusted: BTreeSet::new(),
            claims: BTreeSet::new(),
            earlier_claims: Vec::new(),
            policy_problems: None,
            context,
        }
    }

    /// Names the files that are judged.
    pub fn tested(&self) -> &str {
        self.merged.as_deref().unwrap_or(&self.head)
    }

    /// The changed paths, less those where the trusted tip already has what the head has.
    pub(crate) fn unlanded(&self) -> impl Iterator<Item = &ChangedPath> {
        self.paths.iter().filter(|changed| self.differs_from_trusted.contains(&changed.path))
    }

    pub(crate) fn exam_edits(&self) -> impl Iterator<Item = &ChangedPath> {
        self.unlanded().filter(|changed| in_exam_dir(&changed.path))
    }

    /// All edits to `.mergegate/` are one item, so that they take effect together or not at all.
    pub fn exam_item(&self) -> Option<HeldItem> {
        let paths: Vec<&str> = self.exam_edits().map(|changed| changed.path.as_str()).collect();
        (!paths.is_empty())
            .then(|| HeldItem::new(format!("edits {}", some_of(&paths)), &("exam", diffs(self.exam_edits()))))
    }
}
