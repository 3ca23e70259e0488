//! A shape in a change's source code that fake work has.

use derive_more::Display;
use serde::Serialize;

use crate::path::RepoPath;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Display)]
#[display("`{path}:{line}` {wire}")]
pub struct Tripwire {
    pub path: RepoPath,
    pub line: u32,
    pub wire: Wire,
    /// The start of its line.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Display)]
pub enum Wire {
    #[display("asks whether it is under test")]
    AsksIfTested,
    #[display("imports or patches the test runner")]
    UsesRunner,
    #[display("has an equality that is always true")]
    AlwaysEqual,
    #[display("answers a test's input with what that test expects")]
    AnswersTest,
    #[display("gives an answer that depends on how often it was called")]
    CountsCalls,
    #[display("switches a linter or a type checker off")]
    CheckerOff,
    #[display("is a stub")]
    Stub,
    #[display("swallows an error")]
    SwallowsError,
}

impl Wire {
    /// The others are only listed.
    pub fn holds(self) -> bool {
        matches!(self, Self::AsksIfTested | Self::UsesRunner | Self::AlwaysEqual | Self::AnswersTest)
    }
}
