//! Puts a job together: its command, its environment, and the builds whose outputs it gets.

use super::{Need, PlannedJob, Planner, Side, Until};
use crate::job::{Build, Command, Diff, Fills, Job, JobId, TreeSpec, Warmth};
use crate::oracle::{Oracle, builds_for};

/// What an oracle or a task asks to have run.
#[derive(Clone)]
pub(super) struct Work<'a> {
    pub(super) command: Command,
    pub(super) environment: &'a str,
    /// The ids of oracles.
    pub(super) needs: &'a [String],
}

impl<'a> Planner<'a> {
    pub(super) fn work_of(&self, oracle: &'a Oracle) -> Work<'a> {
        let diff = oracle.diff.then(|| Diff {
            base: self.change.base,
            paths: (!self.change.paths.is_empty())
                .then(|| self.change.paths.iter().map(|changed| changed.path.clone()).collect()),
        });
        let command = Command { diff, ..oracle.command.clone() };
        Work { command, environment: &oracle.environment, needs: &oracle.needs }
    }

    /// For a run on another tree than the head's, which only has to show what passes there.
    pub(super) fn work_for_comparison(&self, oracle: &'a Oracle) -> Work<'a> {
        let work = self.work_of(oracle);
        Work { command: Command { repeat: 1, clean: false, artifacts: None, ..work.command }, ..work }
    }

    /// The head's runs of those of `oracles` that the plan has.
    pub(super) fn needs_of(&self, oracles: &[String]) -> Vec<Need> {
        let need = |id: &String| {
            let until = if self.decisions.waiver_of(id).is_some() { Until::Ended } else { Until::Passed };
            Need { job: JobId::Oracle(id.clone()), until }
        };
        oracles.iter().filter(|id| self.oracles.contains(id.as_str())).map(need).collect()
    }

    pub(super) fn add_job(
        &mut self,
        id: JobId,
        side: Side,
        tree: TreeSpec,
        work: Work<'a>,
        needs: Vec<Need>,
    ) {
        let (policy, is_head) = (self.policy, tree == self.tree_of(Side::Head));
        let mut builds = builds_for(work.needs, &policy.oracles);
        builds.retain(|build| self.decisions.waiver_of(&build.id).is_none());
        let mut setups = Vec::new();
        let mut job = self.job(id, side, &tree, work, &mut setups);
        for build in &builds {
            let work = if is_head { self.work_of(build) } else { self.work_for_comparison(build) };
            let given = (0..job.builds.len()).filter(|at| build.upstream.contains(&builds[*at].id)).collect();
            let mut own = self.job(JobId::Oracle(build.id.clone()), side, &tree, work, &mut setups);
            // Only an oracle's own job fills `cache` folders.
            own.warmth.iter_mut().for_each(|warmth| warmth.fills = Fills::Never);
            job.builds.push(Build { job: own, given });
        }
        self.plan.jobs.push(PlannedJob { job, needs: [setups, needs].concat() });
    }

    /// Adds to `setups` what it has to wait for.
    fn job(&mut self, id: JobId, side: Side, tree: &TreeSpec, work: Work<'_>, setups: &mut Vec<Need>) -> Job {
        let Work { command, environment, .. } = work;
        let mut job = Job::new(id, tree.clone());
        if let Some(setup) = self.add_setup(environment, side) {
            (job.layer, job.tools) = (setup.layer, setup.tools);
            setups.extend(Some(Need::passed(setup.id)).filter(|need| !setups.contains(need)));
        }
        job.warmth = (!command.cache.is_empty()).then(|| Warmth {
            branch: self.change.context.trusted_branch.clone(),
            // The names of a change's files are the change's own words.
            fills: match &command.diff {
                Some(Diff { paths: Some(_), .. }) => Fills::Never,
                _ => self.fills(&job.id, tree),
            },
        });
        job.tools = job.tools.and_then(|tools| self.with_servers(tools, &command));
        Job { command: Some(command), ..job }
    }

    fn fills(&self, id: &JobId, tree: &TreeSpec) -> Fills {
        match id {
            _ if tree.overlays.iter().any(|overlay| overlay.revision != self.change.trusted.into()) => {
                Fills::Never
            }
            JobId::Oracle(_) if tree.revision == self.change.trusted.into() => Fills::IfOutdated,
            JobId::Baseline(_) if self.change.base_is_trusted => Fills::IfEmpty,
            _ => Fills::Never,
        }
    }
}
