//! Where a command's test results are found.

use mergegate_reports::Runner;
use serde::{Deserialize, Serialize};

use crate::patterns::Patterns;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Junit(Patterns),
    /// What the runner prints.
    Output {
        runner: Runner,
        /// The policy names no report, so the oracle need not have a test.
        is_implied: bool,
    },
}
