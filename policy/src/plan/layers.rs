//! Which commit `setup` runs on, and who may share its layer.

use mergegate_core::{Cause, CommitId, RuleId, Status};

use super::{Finding, Need, PlannedJob, Planner, Side, Step, Until};
use crate::change::diffs;
use crate::decisions::HeldItem;
use crate::job::{Job, JobId, LayerSource, LayerSpec, TreeSpec};
use crate::patterns::Patterns;

impl Planner<'_> {
    /// Plans `setup` for one side, once. Returns the job to wait for and the layer that it builds.
    pub(super) fn add_setup(&mut self, side: Side) -> Option<(JobId, LayerSpec)> {
        let setup = self.policy.setup.as_ref()?;
        let id = if side == Side::Head { JobId::Setup } else { JobId::SetupOnBase };
        let layer = LayerSpec {
            run: setup.run.clone(),
            hosts: setup.hosts.clone(),
            timeout: setup.timeout,
            sources: self.sources(side),
        };
        if self.plan.job(&id).is_none() {
            // The two often share a layer, and the base's is of no use unless the head's builds.
            let needs =
                self.plan.job(&JobId::Setup).map(|_| Need::passed(JobId::Setup)).into_iter().collect();
            let job = Job {
                id: id.clone(),
                tree: self.tree_of(side),
                layer: Some(layer.clone()),
                command: None,
                warmth: None,
            };
            self.plan.jobs.push(PlannedJob { job, needs });
            if side == Side::Head {
                self.add_setup_steps(&layer);
            }
        }
        Some((id, layer))
    }

    fn sources(&self, side: Side) -> Vec<LayerSource> {
        let trusted = self.inputs.as_ref().and_then(|inputs| self.trusted_twin(inputs, side));
        let own = |inputs| LayerSource { tree: self.tree_of(side), inputs, shared: false };
        let mut sources = Vec::new();
        if let Some(commit) = trusted {
            let tree = TreeSpec { revision: commit.into(), overlays: Vec::new() };
            sources.push(LayerSource { tree, inputs: self.inputs.clone(), shared: true });
        }
        if side == Side::Base || self.head_may_use_network() {
            if trusted.is_none() && self.inputs.is_some() {
                sources.push(own(self.inputs.clone()));
            }
            sources.push(own(None));
        }
        sources
    }

    /// A trusted commit whose `inputs` equal this side's.
    fn trusted_twin(&self, inputs: &Patterns, side: Side) -> Option<CommitId> {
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
    fn add_control(&mut self, layer: &LayerSpec) {
        // A layer is kept by its command, so with this comment no earlier one stands in for the run.
        let run = format!("{}\n# to compare with {}", layer.run, self.change.head);
        let tree = self.tree_of(Side::Base);
        let sources = vec![LayerSource { tree: tree.clone(), inputs: None, shared: false }];
        let layer = Some(LayerSpec { run, sources, ..layer.clone() });
        let job = Job { id: JobId::SetupControl, tree, layer, command: None, warmth: None };
        self.plan
            .jobs
            .push(PlannedJob { job, needs: vec![Need { job: JobId::Setup, until: Until::Failed }] });
    }

    fn add_setup_steps(&mut self, layer: &LayerSpec) {
        if !self.head_may_use_network() {
            return self
                .plan
                .steps
                .insert(0, Step::Setup { on_failure: Status::Hold, item: self.fork_item() });
        }
        let is_untouched =
            self.inputs.as_ref().map_or(self.change.paths.is_empty(), |inputs| !self.changes(inputs));
        if !is_untouched {
            self.add_control(layer);
        }
        let step =
            Step::Setup { on_failure: if is_untouched { Status::Error } else { Status::Fail }, item: None };
        let accepted = self.fork_item().map(|item| Step::Finding(Finding::hold("fork", RuleId::FORK, item)));
        self.plan.steps.splice(..0, accepted.into_iter().chain([step]));
    }
}
