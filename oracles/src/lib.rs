//! Runs a plan's jobs on exact trees in a sandbox, and computes the verdict from what they did.
//!
//! This crate alone can construct [`Evidence`] and a passing [`Verdict`]. It knows nothing of GitHub or
//! of models. `check` and `serve` both call [`prepare`] and then [`evaluate`].

mod decide;
mod evidence;
mod executor;
mod folders;
pub mod git;
mod local;
mod log;
mod prepare;
mod record;
mod run_folder;
mod sandbox;
mod schedule;
mod secrets;
mod verdict;

pub use evidence::Evidence;
pub use executor::{Assignment, Executor};
pub use folders::{Scratch, create_private_dir};
pub use local::LocalExecutor;
pub use log::plain_text;
pub use prepare::{PrepareError, Prepared, Request, prepare};
pub use record::{Record, ResultRecord, Status, TaskOutcome, TaskRecord};
pub use run_folder::save_run;
pub use sandbox::{Limits, Sandbox, SandboxUnavailable};
pub use schedule::{Event, Observer, evaluate};
pub use secrets::Secrets;
pub use verdict::Verdict;
