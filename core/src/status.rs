use serde::{Deserialize, Serialize};

/// The word of a result or a verdict, ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
