//! Puts a job together: its command, its environment, and the builds whose outputs it gets.

use super::{Need, PlannedJob, Planner, Side, Until};
use crate::change::paths_of;
use crate::job::{Build, Command, Diff, Fills, Job, TreeSpec, Warmth};
use crate::job_id::JobId;
use crate::oracle::{Oracle, builds_for};
use crate::view::View;

/// What an oracle or a task asks to have run.
#[derive(Clone)]
pub(super) struct Work<'a> {
    pub(super) command: Command,
    pub(super) environment: &'a str,
    /// The ids of oracles.
    pub(super) needs: &'a [String],
    pub(super) view: Option<View>,
}

impl<'a> Planner<'a> {
    pub(super) fn work_of(&self, oracle: &'a Oracle) -> Work<'a> {
        let view = self.views.get(&*oracle.id);
        let seen =
            self.change.paths.iter().filter(|changed| view.is_none_or(|view| view.sees(&changed.path)));
        let diff = oracle.diff.then(|| Diff {
            base: self.change.base,
            paths: (!self.change.paths.is_empty()).then(|| paths_of(seen)),
        });
        let command = Command { diff, ..oracle.command.clone() };
        Work { command, environment: &oracle.environment, needs: &oracle.needs, view: view.cloned() }
    }

    /// For a run on another tree than the head's, which only has to show what passes there.
    pub(super) fn work_for_comparison(&self, oracle: &'a Oracle) -> Work<'a> {
        let work = self.work_of(oracle);
        Work {
            command: Command { repeat: 1, clean: false, coverage: None, artifacts: None, ..work.command },
            ..work
        }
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
        let planned = self.planned(id, side, tree, work, needs);
        self.plan.jobs.push(planned);
    }

    pub(super) fn planned(
        &mut self,
        id: JobId,
        side: Side,
        tree: TreeSpec,
        work: Work<'a>,
        needs: Vec<Need>,
    ) -> PlannedJob {
        let builds = self.builds_for(&work).into_iter().map(|build| build.environment.as_str());
        let mut setups = Vec::new();
        for environment in [work.environment].into_iter().chain(builds) {
            let setup = self.add_setup(environment, side).map(Need::passed);
            setups.extend(setup.filter(|need| !setups.contains(need)));
        }
        let job = self.job_with_builds(id, side, &tree, work);
        PlannedJob { job, needs: [setups, needs].concat() }
    }

    /// It makes its own environment ready, if it is ever run.
    pub(super) fn add_spare(&mut self, id: JobId, side: Side, tree: TreeSpec, work: Work<'a>) {
        self.plan.spares.push(self.job_with_builds(id, side, &tree, work));
    }

    fn builds_for(&self, work: &Work<'a>) -> Vec<&'a Oracle> {
        let mut builds = builds_for(work.needs, &self.policy.oracles);
        builds.retain(|build| self.decisions.waiver_of(&build.id).is_none());
        builds
    }

    fn job_with_builds(&self, id: JobId, side: Side, tree: &TreeSpec, work: Work<'a>) -> Job {
        let (builds, is_head) = (self.builds_for(&work), *tree == self.tree_of(Side::Head));
        let mut job = self.job(id, side, tree, work);
        for build in &builds {
            let mut work = if is_head { self.work_of(build) } else { self.work_for_comparison(build) };
            work.view = work.view.filter(|_| !matches!(job.id, JobId::OnTip(_)));
            let given = (0..job.builds.len()).filter(|at| build.upstream.contains(&builds[*at].id)).collect();
            let mut own = self.job(JobId::Oracle(build.id.clone()), side, tree, work);
            // Only an oracle's own job fills `cache` folders.
            own.warmth.iter_mut().for_each(|warmth| warmth.fills = Fills::Never);
            job.builds.push(Build { job: own, given });
        }
        job
    }

    fn job(&self, id: JobId, side: Side, tree: &TreeSpec, work: Work<'_>) -> Job {
        let Work { command, environment, view, .. } = work;
        let mut job = Job::new(id, TreeSpec { view, ..tree.clone() });
        if let Some(environment) = self.environment_to_prepare(environment) {
            let setup = self.setup_job(job.id.clone(), environment, side);
            (job.layer, job.tools) = (setup.layer, setup.tools);
        }
        // The names of a change's files are the change's own words.
        let is_told_of_change = command.diff.as_ref().is_some_and(|diff| diff.paths.is_some());
        let mut revisions = tree.overlays.iter().map(|overlay| overlay.revision).chain([tree.revision]);
        job.is_trusted =
            !is_told_of_change && revisions.all(|revision| revision == self.change.trusted.into());
        job.warmth = (!command.cache.is_empty()).then(|| Warmth {
            branch: self.change.context.trusted_branch.clone(),
            fills: if is_told_of_change { Fills::Never } else { self.fills(&job.id, &job.tree) },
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
            // The tip's own run sees the whole tree, and so fills other folders.
            JobId::Baseline(_) if tree.view.is_some() && self.change.base == self.change.trusted => {
                Fills::IfOutdated
            }
            JobId::Baseline(_) if self.change.base_is_trusted => Fills::IfEmpty,
            _ => Fills::Never,
        }
    }
}
