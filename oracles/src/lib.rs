//! Runs a plan's jobs on exact trees in a sandbox, and computes the verdict from what they did.
//!
//! This crate alone can construct [`Evidence`] and a passing [`Verdict`]. It knows nothing of GitHub or
//! of models. `check` and `serve` both call [`prepare`] and then [`evaluate`].

mod bundle;
mod decide;
mod evidence;
mod executor;
mod folders;
pub mod git;
mod local;
mod log;
mod memo;
mod prepare;
mod record;
mod report;
mod run_folder;
mod rust_tests;
mod sandbox;
mod schedule;
mod secrets;
mod signs;
mod verdict;

pub use bundle::{Bundle, MAX_BUNDLE_BYTES, SALT_FILE};
pub use evidence::Evidence;
pub use executor::{Assignment, Executor};
pub use folders::{Scratch, create_private_dir};
pub use local::LocalExecutor;
pub use log::plain_text;
pub use memo::Memo;
pub use prepare::{PrepareError, Prepared, Request, claims_of, exam_at, prepare};
pub use record::{FailedTest, HeldRecord, Record, ResultRecord, Status, TaskOutcome, TaskRecord};
pub use run_folder::{save_run, saved_runs};
pub use sandbox::{Limits, Sandbox, SandboxUnavailable};
pub use schedule::{Event, Observer, evaluate, try_tasks};
pub use secrets::Secrets;
pub use verdict::Verdict;
