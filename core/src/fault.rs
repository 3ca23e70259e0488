//! One small edit that the gate plants in a copy of the source, to see whether a test notices.

use serde::{Deserialize, Serialize};

use crate::language::Language;
use crate::path::RepoPath;

#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
#[display("at `{}:{line}`, {what}", splice.path)]
pub struct Fault {
    pub splice: Splice,
    pub line: u32,
    /// Tells the faults of one line apart, counted from 1.
    pub number: usize,
    /// What the code then does, such as "`<` becomes `<=`".
    pub what: String,
    /// In the unified format, for people to read.
    pub diff: String,
}

impl Fault {
    /// The file alone is enough to find it again by this.
    pub fn id(&self) -> String {
        format!("{}:{}:{}", self.splice.path, self.line, self.number)
    }
}

/// Puts `text` in the place of a file's bytes from `start` to `end`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub path: RepoPath,
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Splice {
    /// Whether a run has to build its file.
    pub fn is_compiled(&self) -> bool {
        Language::of(&self.path).is_some_and(Language::is_compiled)
    }

    /// `None` if `content` is too short.
    pub fn apply(&self, content: &[u8]) -> Option<Vec<u8>> {
        Some([content.get(..self.start)?, self.text.as_bytes(), content.get(self.end..)?].concat())
    }
}
