//! Runs a plan's jobs on exact trees in a sandbox, and computes the verdict from what they did.
//!
//! This crate alone can construct [`Evidence`] and a passing [`Verdict`]. It knows nothing of GitHub or
//! of models. `check` and `serve` both call [`prepare`] and then [`evaluate`].

mod archive;
mod assemble;
mod bundle;
mod decide;
mod evidence;
mod examples;
mod executor;
mod expectations;
mod fault_trial;
mod inner_tests;
mod local;
mod memo;
mod partial;
mod prepare;
mod record;
mod replay;
mod request;
mod run_folder;
mod rust_tests;
mod schedule;
mod stores;
mod tidy;
mod trial;
mod verdict;
mod watch;
mod written;

pub use bundle::{Bundle, BundleError, MAX_BUNDLE_BYTES, SALT_FILE};
pub use evidence::Evidence;
pub use evidence::signed::{EvidenceKey, Forged};
pub use executor::{Assignment, Executor};
pub use fault_trial::{FaultError, try_fault};
pub use local::shell::NoShell;
pub use local::toolbox::{ToolError, ToolOutput, Toolbox};
pub use local::tools::ToolsError;
pub use local::{Load, LocalExecutor, Precedent, Slot, Slots};
pub use memo::Memo;
pub use partial::{Finished, Preview, UnknownId};
pub use prepare::group::{Queued, prepare_group};
pub use prepare::{PrepareError, Prepared, config_at, prepare, prepare_every_job};
pub use record::{
    Excerpt, Expectation, FailedTest, HeldRecord, Mark, Next, Noticed, Pairing, PlantedFault, Proof,
    ProofHunk, ProofState, Record, ResultRecord, TaskOutcome, TaskRecord,
};
pub use replay::{Replayed, RuleChange};
pub use request::{Request, base_of, claims_of, traceparent_of};
pub use run_folder::{
    About, SavedRun, forget_old_runs, log_names, read_artifacts, read_log, read_run, save_run, saved_runs,
};
pub use schedule::{Event, Observer, evaluate};
pub use tidy::tidy;
pub use trial::{try_policy, try_tasks, try_tip};
pub use verdict::Verdict;
pub use watch::{JobProgress, Watch, Watched};
