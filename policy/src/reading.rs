//! What reading a change's source and tests has found, as plain values: the faults to plant, and where.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use mergegate_core::{Fault, RepoPath, Splice, Tripwire};

#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// Where the change alters what the source does.
    pub hunks: Vec<ChangedHunk>,
    /// Changed source of which nothing can be proved.
    pub unread: Vec<(RepoPath, Unread)>,
    /// The tests that the change brings or edits.
    pub tests: Vec<FreshTest>,
    /// The test files that are most likely to notice a fault in a hunk.
    pub nearest_tests: BTreeSet<RepoPath>,
    /// For those tests to notice: in the hunks, around them, and in what the tests name.
    pub challenges: Vec<Fault>,
    /// In the code of the base's tests that may now check less, the likeliest first.
    pub suspects: Vec<Fault>,
    /// The files of those tests.
    pub weakened: BTreeSet<RepoPath>,
    /// Whether the changed test files have fewer assertions than before.
    pub removes_assertions: bool,
    /// Whether an assertion of the base, or a line of its tests' data, is no longer there word for word.
    pub edits_assertions: bool,
    /// One with a fault counts only if a test notices that fault.
    pub tripwires: Vec<(Tripwire, Option<Fault>)>,
    /// An edit with no effect for each file that has a fault.
    pub controls: Vec<Splice>,
}

#[derive(Debug, Clone)]
pub struct ChangedHunk {
    pub path: RepoPath,
    pub lines: RangeInclusive<u32>,
    /// Its first lines, for people.
    pub text: Vec<String>,
    pub faults: Vec<Fault>,
    /// It only serves other hunks, as an import does, so it needs no fault of its own.
    pub follows: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Unread {
    #[display("is in a language in which no fault can be planted")]
    Language,
    #[display("does not parse, is not UTF-8, or is over 1 MiB")]
    Syntax,
    #[display("is past the limit on what one change may bring")]
    Limit,
    #[display("is in the `sources` of no oracle with tests")]
    NoOracle,
}

#[derive(Debug, Clone)]
pub struct FreshTest {
    pub path: RepoPath,
    /// Empty where a run makes up the whole name.
    pub name: String,
    /// Whether it checks something that could be false.
    pub asserts: bool,
    /// Otherwise the base has it, and the change edits it.
    pub is_new: bool,
    /// Whether only a feature of its crate builds it.
    pub is_optional: bool,
}

impl FreshTest {
    /// Whether `text`, an id or a log, has its name as a whole.
    pub fn is_named_in(&self, text: &str) -> bool {
        let is_edge = |c: Option<char>| !c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        self.name.is_empty()
            || text.match_indices(&self.name).any(|(at, name)| {
                is_edge(text[..at].chars().next_back()) && is_edge(text[at + name.len()..].chars().next())
            })
    }
}

impl Reading {
    /// The part that is about the source files that `covers` accepts.
    pub(crate) fn within(&self, covers: impl Fn(&RepoPath) -> bool) -> Self {
        let mut part = self.clone();
        part.hunks.retain(|hunk| covers(&hunk.path));
        part.unread.retain(|(path, _)| covers(path));
        part.challenges.retain(|fault| covers(&fault.splice.path));
        part.suspects.retain(|fault| covers(&fault.splice.path));
        part.tripwires.retain(|(tripwire, _)| covers(&tripwire.path));
        part.controls.retain(|control| covers(&control.path));
        part
    }

    /// Whether it changes code, and brings a test.
    pub fn brings_tests(&self) -> bool {
        !self.hunks.is_empty() && self.tests.iter().any(|test| test.is_new)
    }
}
