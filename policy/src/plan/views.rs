//! Which oracles see only their `inputs`. A hidden file can vanish without a sound, so doubt widens the view.

use mergegate_core::RepoPath;
use mergegate_core::words::some_of;

use super::Planner;
use crate::change::ChangedPath;
use crate::oracle::{Oracle, builds_for};
use crate::view::View;

/// Why an oracle has to see everything.
#[derive(Debug, thiserror::Error)]
enum Doubt {
    #[error("{} in its `inputs` matches no file", some_of(&[.0]))]
    Unmatched(String),
    #[error("the link {} leads out of its `inputs`", some_of(&[.0]))]
    LeadsOut(String),
}

impl<'a> Planner<'a> {
    /// With no change, the question is whether the whole commit is sound.
    pub(super) fn narrow(&mut self) {
        let oracles = self.policy.oracles.iter().filter(|_| !self.change.paths.is_empty());
        for oracle in oracles {
            match self.view_of(oracle) {
                Some(Ok(view)) => drop(self.views.insert(&oracle.id, view)),
                Some(Err(why)) => self.plan.notes.push(format!("`{}` saw the whole tree: {why}.", oracle.id)),
                None => {}
            }
        }
        let unseen =
            self.change.landing().filter(|changed| !self.views.is_empty() && !self.is_tested(changed));
        let unseen: Vec<&RepoPath> = unseen.map(|changed| &changed.path).collect();
        if !unseen.is_empty() {
            let why = format!("no oracle with a report has {} among its `inputs`", some_of(&unseen));
            self.plan.notes.push(format!("Every oracle saw the whole tree: {why}."));
            (self.views, self.is_widened) = (Default::default(), true);
        }
    }

    fn view_of(&self, oracle: &Oracle) -> Option<Result<View, Doubt>> {
        let (inputs, sight) = (oracle.inputs.clone()?, self.change.sights.get(&oracle.section)?);
        let environment = self.policy.surroundings.environments.get(&oracle.environment);
        let setup = environment.and_then(|it| self.inputs_of(it)).unwrap_or_default();
        let view = View { inputs, setup, settings: sight.settings.clone() };
        Some(match (&sight.unmatched, self.change.links.leading_out(&view)) {
            (Some(entry), _) => Err(Doubt::Unmatched(entry.clone())),
            (_, Some(link)) => Err(Doubt::LeadsOut(link.to_string())),
            _ => Ok(view),
        })
    }

    fn is_tested(&self, changed: &ChangedPath) -> bool {
        let sees = |oracle: &Oracle| match (self.views.get(&*oracle.id), &oracle.inputs) {
            (Some(view), _) => view.sees(&changed.path),
            (None, Some(_)) => true,
            (None, None) => oracle.paths.as_ref().is_none_or(|paths| changed.is_among(paths)),
        };
        changed.names().all(|name| self.policy.unchecked.matches(name))
            || self.policy.oracles.iter().any(|oracle| oracle.command.report.is_some() && sees(oracle))
    }

    /// Whether the file is in the tree of the oracle, or of a build whose outputs it gets.
    pub(super) fn reaches(&self, oracle: &Oracle, path: &str) -> bool {
        let sees = |it: &Oracle| self.views.get(&*it.id).is_none_or(|view| view.sees(path));
        sees(oracle) || builds_for(&oracle.needs, &self.policy.oracles).into_iter().any(sees)
    }

    /// Whether its run on the head is also its run on the base.
    pub(super) fn is_untouched(&self, oracle: &Oracle) -> bool {
        let installs_alike = |it: &Oracle| {
            self.environment_to_prepare(&it.environment).is_none_or(|it| self.inputs_of(it).is_some())
        };
        !self.change.paths.iter().any(|changed| self.reaches(oracle, &changed.path))
            && builds_for(&oracle.needs, &self.policy.oracles).into_iter().chain([oracle]).all(installs_alike)
    }
}
