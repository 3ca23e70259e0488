//! Reads a repository's `.mergegate/` folder and turns the facts of a change into a plan of jobs.
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.

mod change;
mod claims;
mod digest;
mod exam;
mod job;
mod patterns;
mod plan;
mod policy;
mod problem;
mod reader;
mod task;
pub mod words;

pub use change::{Change, ChangedPath, EntryKind};
pub use claims::{Claim, find_claims};
pub use digest::digest;
pub use exam::{EXAM_DIR, Exam, POLICY_FILE, TASKS_DIR, in_exam_dir, task_id_of};
pub use job::{Command, Job, JobId, LayerSource, LayerSpec, Overlay, Selection, TreeSpec};
pub use patterns::Patterns;
pub use plan::{Finding, Plan, PlannedJob, Severity, Step, TaskStep, plan};
pub use policy::{Layer, Oracle, Policy, Setup};
pub use problem::{Problem, Problems};
pub use reader::MAX_FILE_BYTES;
pub use task::{BrokenTask, Task};
