//! The facts of a change, as git and GitHub established them.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::claims::Claim;
use crate::problem::Problems;

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub head: String,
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
    /// Why the policy would be unusable once this change has merged.
    pub policy_problems: Option<Problems>,
    pub from_fork: bool,
    /// Judge the change as if a person had accepted all that would be held.
    pub approved: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ChangedPath {
    pub path: String,
    /// What the head has there; `None` if it was removed.
    pub kind: Option<EntryKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
    LfsPointer,
}

impl Change {
    /// Whether the trusted tip already has what the head has at `path`.
    pub(crate) fn has_landed(&self, path: &str) -> bool {
        !self.differs_from_trusted.contains(path)
    }
}
