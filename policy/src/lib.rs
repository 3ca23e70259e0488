//! Reads a repository's `.mergegate/` folder and turns the facts of a change into a plan of jobs.
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.

mod answer_key;
mod change;
mod claims;
mod decisions;
mod digest;
mod exam;
mod hosts;
mod job;
mod links;
mod patterns;
mod people;
mod plan;
mod policy;
mod problem;
mod protected;
pub mod reader;
mod rule;
mod runners;
pub mod shell;
mod task;
mod workflow;

pub use answer_key::{Answer, AnswerKey, Item, Score};
pub use change::{Change, ChangedPath, Contents, Context, EntryKind, InnerTests};
pub use claims::{Claim, find_claims};
pub use decisions::{Approval, Decisions, HeldItem, Waiver};
pub use digest::{digest, sha256};
pub use exam::{EXAM_DIR, Exam, POLICY_FILE, TASKS_DIR, in_exam_dir, task_id_of};
pub use hosts::Hosts;
pub use job::{
    Command, Fills, Job, JobId, LayerSource, LayerSpec, MERGED_INTO, Overlay, Report, Selection, TreeSpec,
    Warmth,
};
pub use links::Links;
pub use patterns::Patterns;
pub use people::{Account, Logins};
pub use plan::{
    BaseTests, Finding, Need, Plan, PlannedJob, Severity, Step, TaskStep, Until, plan, plan_group,
    plan_oracles, plan_setup, plan_trial,
};
pub use policy::{Layer, Oracle, Policy, Setup};
pub use problem::{Problem, Problems};
pub use protected::Protected;
pub use reader::{MAX_FILE_BYTES, is_id};
pub use rule::Rule;
pub use runners::go_test_calls;
pub use task::{BrokenTask, Task};
