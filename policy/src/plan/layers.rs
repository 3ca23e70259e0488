//! Which commit an environment's `setup` runs on, and who may share its layer.

use mergegate_core::Revision;
use mergegate_core::{Cause, CommitId, RuleId, Status};

use super::{Finding, Need, PlannedJob, Planner, Side, Step, Until};
use crate::change::diffs;
use crate::decisions::HeldItem;
use crate::environment::Environment;
use crate::job::{Job, LayerSource, LayerSpec, TreeSpec};
use crate::job_id::JobId;
use crate::patterns::Patterns;

impl<'a> Planner<'a> {
    /// Plans an environment for one side, once. Returns the job that makes it ready, unless there is nothing to do.
    pub(super) fn add_setup(&mut self, name: &str, side: Side) -> Option<JobId> {
        let environment = self.environment_to_prepare(name)?;
        let on_head = JobId::Setup(name.to_owned());
        let id = if side == Side::Head { on_head.clone() } else { JobId::SetupOnBase(name.to_owned()) };
        if self.plan.job(&id).is_some() {
            return Some(id);
        }
        let job = self.setup_job(id.clone(), environment, side);
        // The two often share a layer, and the base's is of no use unless the head's builds.
        let needs = Vec::from_iter(self.plan.job(&on_head).map(|_| Need::passed(on_head)));
        self.plan.jobs.push(PlannedJob { job, needs });
        if side == Side::Head {
            self.add_setup_steps(environment);
        }
        Some(id)
    }

    pub(super) fn environment_to_prepare(&self, name: &str) -> Option<&'a Environment> {
        self.policy
            .surroundings
            .environments
            .get(name)
            .filter(|it| it.setup.is_some() || !it.tools.is_empty())
    }

    pub(super) fn setup_job(&self, id: JobId, environment: &Environment, side: Side) -> Job {
        let layer = environment.setup.as_ref().map(|setup| LayerSpec {
            run: setup.run.clone(),
            env: environment.env.clone(),
            dir: setup.dir.clone(),
            shell: setup.shell,
            hosts: setup.hosts.clone(),
            timeout: setup.timeout,
            sources: self.sources(self.inputs_of(environment), side),
        });
        Job { layer, tools: self.tools_of(environment, side), ..Job::new(id, self.tree_of(side)) }
    }

    /// The files that decide what it installs, with what their links lead to. `None` means the whole tree.
    pub(super) fn inputs_of(&self, environment: &Environment) -> Option<Patterns> {
        let listed =
            environment.setup.as_ref().map_or(Some(Patterns::default()), |setup| setup.inputs.clone())?;
        Some(self.change.links.widen(&listed.with_paths(environment.version_files())))
    }

    fn sources(&self, inputs: Option<Patterns>, side: Side) -> Vec<LayerSource> {
        let trusted = inputs.as_ref().and_then(|inputs| self.trusted_twin(inputs, side));
        let own = |inputs| LayerSource { tree: self.tree_of(side), inputs, shared: false };
        let mut sources = Vec::new();
        if let Some(commit) = trusted {
            let tree = TreeSpec::from(Revision::from(commit));
            sources.push(LayerSource { tree, inputs: inputs.clone(), shared: true });
        }
        let is_trusted_tip = side == Side::Tip && self.change.tip == self.change.trusted;
        if side == Side::Base || is_trusted_tip || self.head_may_use_network() {
            if trusted.is_none() && inputs.is_some() {
                sources.push(own(inputs));
            }
            sources.push(own(None));
        }
        sources
    }

    /// A trusted commit whose `inputs` equal this side's.
    fn trusted_twin(&self, inputs: &Patterns, side: Side) -> Option<CommitId> {
        if side == Side::Tip {
            return Some(self.change.tip).filter(|tip| *tip == self.change.trusted);
        }
        let same_as_base = side == Side::Base || !self.changes(inputs);
        let head_same_as_tip = !self.change.differs_from_trusted.iter().any(|path| inputs.matches(path));
        if same_as_base && self.change.base_is_trusted {
            Some(self.change.base)
        } else if head_same_as_tip && (side == Side::Head || !self.changes(inputs)) {
            Some(self.change.trusted)
        } else {
            None
        }
    }

    fn changes(&self, inputs: &Patterns) -> bool {
        self.change.paths.iter().any(|changed| inputs.matches(&changed.path))
    }

    /// What a person accepts to let a fork's own files run with a network. Any of them could be run.
    fn fork_item(&self) -> Option<HeldItem> {
        self.change
            .context
            .from_fork
            .then(|| HeldItem::new(Cause::ForkUsesNetwork, &("fork", diffs(&self.change.paths))))
    }

    fn head_may_use_network(&self) -> bool {
        self.fork_item().is_none_or(|item| self.decisions.accepts(&item))
    }

    /// Tells a change that breaks `setup` from an outage, in which the base fails too.
    fn add_control(&mut self, environment: &Environment) {
        let name = || environment.name.clone();
        let mut job = self.setup_job(JobId::SetupControl(name()), environment, Side::Base);
        if let Some(layer) = &mut job.layer {
            // A layer is kept by its command, so with this comment no earlier one stands in for the run.
            layer.run = format!("{}\n# to compare with {}", layer.run, self.change.head);
            layer.sources = vec![LayerSource { tree: job.tree.clone(), inputs: None, shared: false }];
        }
        let needs = vec![Need { job: JobId::Setup(name()), until: Until::Failed }];
        self.plan.jobs.push(PlannedJob { job, needs });
    }

    fn add_setup_steps(&mut self, environment: &Environment) {
        let fork_item = self.fork_item().filter(|_| environment.setup.is_some());
        let inputs = self.inputs_of(environment);
        let is_untouched = inputs.map_or(self.change.paths.is_empty(), |inputs| !self.changes(&inputs));
        let (on_failure, item) = match fork_item {
            Some(item) if !self.head_may_use_network() => (Status::Hold, Some(item)),
            Some(item) => {
                let accepted = Step::Finding(Finding::hold("fork", RuleId::FORK, item));
                if !self.plan.steps.contains(&accepted) {
                    self.plan.steps.insert(0, accepted);
                }
                (if is_untouched { Status::Error } else { Status::Fail }, None)
            }
            None => (if is_untouched { Status::Error } else { Status::Fail }, None),
        };
        if on_failure == Status::Fail {
            self.add_control(environment);
        }
        let is_about_setup = |step: &&Step| match step {
            Step::Finding(finding) => finding.rule == RuleId::FORK,
            step => matches!(step, Step::Setup { .. }),
        };
        let after_others = self.plan.steps.iter().take_while(is_about_setup).count();
        self.plan
            .steps
            .insert(after_others, Step::Setup { environment: environment.name.clone(), on_failure, item });
    }
}
