//! A change as lines, for people and judges to read. No verdict rests on this.

use crate::RepoPath;

pub struct FileDiff {
    /// For a removed file, the path that it had.
    pub path: RepoPath,
    pub hunks: Result<Vec<Hunk>, NoText>,
}

/// Why a file has no lines to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoText {
    Removed,
    Binary,
    /// A link or a submodule.
    NotAFile,
    /// The file is over 1 MiB, or the files before it add up to 64 MiB in memory.
    TooLarge,
}

pub type Hunk = Vec<DiffLine>;

/// An added line has no `old` number, and a removed one no `new` number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiffLine {
    pub old: Option<u32>,
    pub new: Option<u32>,
    /// Without its line end.
    pub text: String,
}
