//! The `.mergegate/` folder as a whole.

use std::collections::BTreeMap;

use crate::policy::Policy;
use crate::task::{BrokenTask, Task};

pub const EXAM_DIR: &str = ".mergegate";
pub const POLICY_FILE: &str = ".mergegate/policy.toml";
pub const TASKS_DIR: &str = ".mergegate/tasks";

/// What a change is judged by.
#[derive(Debug, Clone)]
pub struct Exam {
    pub policy: Policy,
    /// A broken task keeps its problems, so that it fails only the changes that claim it.
    pub tasks: BTreeMap<String, Result<Task, BrokenTask>>,
}

/// Whether `path` is `.mergegate` or lies below it.
pub fn in_exam_dir(path: &str) -> bool {
    path.strip_prefix(EXAM_DIR).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The id of the task that the file at `path` defines, if it defines one.
pub fn task_id_of(path: &str) -> Option<&str> {
    path.strip_prefix(TASKS_DIR)?.strip_prefix('/')?.strip_suffix(".toml").filter(|id| !id.contains('/'))
}
