use std::fmt;

use serde::{Deserialize, Serialize};

/// The word of a result or a verdict, ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Of a result only, never of a verdict.
    NotApplicable,
    Pass,
    Hold,
    Error,
    Fail,
}

impl Status {
    pub fn blocks(self) -> bool {
        self > Self::Pass
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
