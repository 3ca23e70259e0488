//! Plans that answer sooner, by leaving something out or by running it first. They can gate nothing.

use std::collections::BTreeSet;

use super::{Plan, PlannedJob, Planner, Step};
use crate::change::Change;
use crate::claims::Claim;
use crate::config::RepoConfig;
use crate::job_id::JobId;
use crate::oracle::{Oracle, with_needs};

impl RepoConfig {
    /// The ids that [`plan_only`] takes.
    pub fn runnable_ids(&self) -> BTreeSet<&str> {
        let oracles = self.policy.oracles.iter().flat_map(|oracle| [oracle.name(), &oracle.id]);
        oracles.chain(self.tasks.keys().map(String::as_str)).collect()
    }
}

/// These oracles and tasks, with all that they need, whatever has changed.
pub fn plan_only(config: &RepoConfig, change: &Change, ids: &[String]) -> Plan {
    let tasks = || ids.iter().filter_map(|id| config.tasks.get_key_value(id));
    let change = Change { claims: tasks().map(|(id, _)| Claim::Id(id.clone())).collect(), ..change.clone() };
    let is_named = |oracle: &&Oracle| ids.iter().any(|id| *id == oracle.id || id == oracle.name());
    let named = config.policy.oracles.iter().filter(is_named).map(|oracle| &oracle.id);
    let for_tasks = tasks().filter_map(|(_, task)| task.as_ref().ok()).flat_map(|task| &task.needs);

    let mut planner = Planner::new(config, &change);
    planner.add_oracles(with_needs(named.chain(for_tasks).map(String::as_str), &config.policy.oracles));
    planner.add_tasks();
    planner.plan.steps.retain(|step| !matches!(step, Step::Oracle { applies: false, .. }));
    planner.plan
}

impl Plan {
    /// Has each oracle first run the test files that the change writes, where a failure is likeliest.
    pub fn run_touched_tests_first(&mut self) {
        let first = self.steps.iter().filter_map(|step| {
            let Step::Oracle { id, tolerance, .. } = step else { return None };
            let PlannedJob { job, needs } = self.job(&JobId::Oracle(id.clone()))?;
            let mut files = self.test_files.written_code();
            files.retain(|path| job.tree.view.as_ref().is_none_or(|view| view.sees(path)));
            Some(PlannedJob {
                job: job.selecting(tolerance.select.as_ref()?, &files, 1)?,
                needs: needs.clone(),
            })
        });
        let first = Vec::from_iter(first);
        self.jobs.splice(..0, first);
    }
}
