//! Which commit `setup` runs on, and who may share its layer.

use super::{PlannedJob, Planner, Severity, Side, Step};
use crate::job::{Job, JobId, LayerSource, LayerSpec, TreeSpec};
use crate::patterns::Patterns;
use crate::policy::Setup;

impl Planner<'_> {
    /// Plans `setup` for one side, once. Returns the job to wait for and the layer that it builds.
    pub(super) fn add_setup(&mut self, side: Side) -> Option<(JobId, LayerSpec)> {
        let setup = self.policy.setup.as_ref()?;
        let id = if side == Side::Head { JobId::Setup } else { JobId::SetupOnBase };
        let layer =
            LayerSpec { run: setup.run.clone(), timeout: setup.timeout, sources: self.sources(setup, side) };
        if self.plan.job(&id).is_none() {
            if side == Side::Head {
                self.plan.steps.insert(0, Step::Setup { on_failure: self.blame(setup) });
            }
            let job =
                Job { id: id.clone(), tree: self.tree_of(side), layer: Some(layer.clone()), command: None };
            self.plan.jobs.push(PlannedJob { job, needs: Vec::new() });
        }
        Some((id, layer))
    }

    fn sources(&self, setup: &Setup, side: Side) -> Vec<LayerSource> {
        let trusted = setup.inputs.as_ref().and_then(|inputs| self.trusted_twin(inputs, side));
        let own = |inputs| LayerSource { tree: self.tree_of(side), inputs, shared: false };
        let mut sources = Vec::new();
        if let Some(commit) = trusted {
            let tree = TreeSpec { commit: commit.to_owned(), overlays: Vec::new() };
            sources.push(LayerSource { tree, inputs: setup.inputs.clone(), shared: true });
        }
        if side == Side::Base || self.head_may_use_network() {
            if trusted.is_none() && setup.inputs.is_some() {
                sources.push(own(setup.inputs.clone()));
            }
            sources.push(own(None));
        }
        sources
    }

    /// A trusted commit whose `inputs` equal this side's.
    fn trusted_twin(&self, inputs: &Patterns, side: Side) -> Option<&str> {
        let same_as_base = side == Side::Base || !self.changes(inputs);
        let head_same_as_tip = !self.change.differs_from_trusted.iter().any(|path| inputs.matches(path));
        if same_as_base && self.change.base_is_trusted {
            Some(&self.change.base)
        } else if head_same_as_tip && (side == Side::Head || !self.changes(inputs)) {
            Some(&self.change.trusted)
        } else {
            None
        }
    }

    fn changes(&self, inputs: &Patterns) -> bool {
        self.change.paths.iter().any(|changed| inputs.matches(&changed.path))
    }

    fn head_may_use_network(&self) -> bool {
        !self.change.from_fork || self.change.approved
    }

    fn blame(&self, setup: &Setup) -> Severity {
        if !self.head_may_use_network() {
            Severity::Hold
        } else if setup.inputs.as_ref().is_some_and(|inputs| !self.changes(inputs)) {
            Severity::Error
        } else {
            Severity::Fail
        }
    }
}
