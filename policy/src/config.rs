//! The `.mergegate/` folder as a whole.

use std::collections::{BTreeMap, HashMap};

use crate::claims::Claim;
use crate::policy::Policy;
use crate::problem::Problems;
use crate::task::{BrokenTask, TASKS_DIR, Task};
use crate::tools::Lock;

/// What a change is judged by: the policy and the tasks.
#[derive(Debug, Clone)]
pub struct RepoConfig {
    pub policy: Policy,
    /// A broken task keeps its problems, so that it fails only the changes that claim it.
    pub tasks: BTreeMap<String, Result<Task, BrokenTask>>,
    /// A broken one fails only the jobs that have tools.
    pub lock: Option<Result<Lock, Problems>>,
}

impl RepoConfig {
    /// The ids that a claim comes to. An explicit id is returned even if no task has it.
    pub fn claimed_ids<'a>(&'a self, claim: &'a Claim) -> Vec<&'a str> {
        self.all_claimed_ids([claim])
    }

    /// The same for many claims, in their order.
    pub fn all_claimed_ids<'a>(&'a self, claims: impl IntoIterator<Item = &'a Claim>) -> Vec<&'a str> {
        let by_lower_case: HashMap<String, &str> =
            self.tasks.keys().rev().map(|id| (id.to_lowercase(), id.as_str())).collect();
        let mut by_issue: HashMap<u64, Vec<&str>> = HashMap::new();
        for (id, task) in &self.tasks {
            if let Some(issue) = task.as_ref().map_or_else(|broken| broken.issue, |task| task.issue) {
                by_issue.entry(issue).or_default().push(id);
            }
        }
        let known = |typed: &str| {
            let exact = self.tasks.get_key_value(typed).map(|(id, _)| id.as_str());
            exact.or_else(|| by_lower_case.get(&typed.to_lowercase()).copied())
        };
        let ids_of = |claim: &'a Claim| match claim {
            Claim::Id(typed) => vec![known(typed).unwrap_or(typed)],
            Claim::Prose(word) => known(word).into_iter().collect(),
            Claim::Issue(number) => by_issue.get(number).cloned().unwrap_or_default(),
        };
        claims.into_iter().flat_map(ids_of).collect()
    }
}

/// The id of the task that the file at `path` defines, if it defines one.
pub fn task_id_of(path: &str) -> Option<&str> {
    path.strip_prefix(TASKS_DIR)?.strip_prefix('/')?.strip_suffix(".toml").filter(|id| !id.contains('/'))
}
