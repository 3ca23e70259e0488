//! Runs a plan's jobs on exact trees in a sandbox, and computes the verdict from what they did.
//!
//! This crate alone can construct [`Evidence`] and a passing [`Verdict`]. It knows nothing of GitHub or
//! of models. `check` and `serve` both call [`prepare`] and then [`evaluate`].

mod bundle;
mod decide;
mod evidence;
mod examples;
mod executor;
mod folders;
pub mod git;
mod inner_tests;
mod local;
mod log;

mod memo;
mod prepare;
mod record;
mod replay;
mod report;
mod run_folder;
mod rust_tests;
mod sandbox;
mod schedule;
mod secrets;
mod shelf;
mod signs;
mod tidy;
mod trial;
mod verdict;
mod watch;

pub use bundle::{Bundle, MAX_BUNDLE_BYTES, SALT_FILE};
pub use evidence::{Evidence, EvidenceKey, Forged};
pub use executor::{Assignment, Executor};
pub use folders::{Scratch, create_private_dir};
pub use local::{Load, LocalExecutor, Precedent, Slot, Slots, ToolOutput, Toolbox};
pub use log::{LiveLog, plain_text};
pub use memo::Memo;
pub use prepare::{
    PrepareError, Prepared, Queued, Request, base_of, claims_of, exam_at, prepare, prepare_group,
    traceparent_of,
};
pub use record::{FailedTest, HeldRecord, Record, ResultRecord, Status, TaskOutcome, TaskRecord};
pub use replay::{Replayed, RuleChange};
pub use run_folder::{About, SavedRun, log_names, read_log, read_run, save_run, saved_runs};
pub use sandbox::{
    Limits, Proxy, ProxySession, ProxySettings, ProxySite, Sandbox, SandboxUnavailable, run_as_sandbox_helper,
};
pub use schedule::{Event, Observer, evaluate};
pub use secrets::Secrets;
pub use tidy::tidy;
pub use trial::{try_policy, try_tasks, try_tip};
pub use verdict::Verdict;
pub use watch::{JobProgress, Watch, Watched};
