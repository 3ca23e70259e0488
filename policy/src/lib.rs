//! Reads a repository's `.mergegate/` folder and turns the facts of a change into a plan of jobs.
//!
//! Everything here is a pure function: this crate never touches a disk, a network or a clock.

mod answer_key;
mod change;
mod changes_tests;
mod claims;
mod config;
mod decisions;
mod environment;
mod job;
mod job_id;
mod links;
mod oracle;
mod patterns;
mod people;
mod plan;
mod policy;
mod problem;
mod protected;
pub mod reader;
mod reading;
mod report;
mod rerun;
mod rule;
mod scripts;
mod select;
mod service;
mod sources;
mod surroundings;
mod task;
mod tools;
mod view;
mod workflow;

pub use answer_key::{Answer, AnswerKey, Item, KeyError, Score};
pub use change::{Change, ChangedPath, Contents, Context, InnerTests, Narrowed, Versions};
pub use changes_tests::ChangedTest;
pub use claims::{Claim, find_claims};
pub use config::{RepoConfig, task_id_of};
pub use decisions::{Approval, Decisions, HeldItem, Waiver};
pub use environment::{DEFAULT_ENVIRONMENT, Environment, Setup};
pub use job::{
    Build, Command, Diff, Fills, Job, LayerSource, LayerSpec, Overlay, PlainRun, Selection, TreeSpec, Warmth,
};
pub use job_id::JobId;
pub use job_id::Rerun;
pub use links::Links;
pub use oracle::{Oracle, Tier};
pub use patterns::{PatternError, Patterns};
pub use people::{Account, Logins, has_agent_trailer};
pub use plan::{
    BaseTests, Finding, Guard, GuardKind, Need, Permit, Plan, PlannedJob, Probe, Step, TaskStep, TestFiles,
    Tolerance, Until, plan, plan_every_job, plan_group, plan_only, plan_oracles, plan_setup, plan_trial,
};
pub use policy::{POLICY_FILE, Policy, Tripwires};
pub use problem::{Problem, Problems};
pub use protected::Protected;
pub use reader::{MAX_FILE_BYTES, is_id};
pub use reading::{ChangedHunk, FreshTest, Reading, Unread};
pub use report::Report;
pub use rule::Rule;
pub use select::Select;
pub use service::{Program, Server, ServerKind, Service};
pub use surroundings::Surroundings;
pub use task::{BrokenTask, TASKS_DIR, Task};
pub use tools::{LOCK_FILE, Lock, Tool, ToolsProblem, Toolset, VersionError, VersionFiles};
pub use view::{Sight, View};
