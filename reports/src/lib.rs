//! Reads what a test runner says it ran, and holds all that the gate knows of each [`Runner`].
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.

mod case;
mod counts;
mod coverage;
mod failure;
mod junit;
mod place;
mod profile;
mod quarantine;
mod results;
mod runners;
mod select;
mod signs;
mod steps;

pub use coverage::{Coverage, CoverageError};
pub use failure::Failure;
pub use junit::{JunitError, read_junit};
pub use place::locate;
pub use profile::{Invocation, Output, OutputError, Run, Sign};
pub use quarantine::{Quarantine, unnumbered};
pub use results::{Outcome, Test, Tests};
pub use runners::{Runner, pytest};
pub use select::{FILES, FOLDERS};
pub use steps::goes_on_after_tests;
