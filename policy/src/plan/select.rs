//! Which oracles a change calls for.

use std::collections::BTreeSet;

use super::Planner;
use crate::oracle::{Oracle, builds_for, with_needs};

impl<'a> Planner<'a> {
    pub(super) fn applicable_oracles(&self) -> BTreeSet<&'a str> {
        let Self { policy, change, config, .. } = *self;
        let is_checked = |path: &&str| !policy.unchecked.matches(path);
        let covers =
            |oracle: &Oracle, path: &str| oracle.paths.as_ref().is_some_and(|paths| paths.matches(path));
        let remaining: Vec<&str> =
            change.landing().flat_map(|changed| changed.names()).filter(is_checked).collect();

        let sees =
            |oracle: &Oracle, path: &str| self.views.get(&*oracle.id).is_some_and(|view| view.sees(path));

        // With no difference from the base, the question is whether the commit itself is sound.
        let runs_all = change.paths.is_empty()
            || self.is_widened
            || remaining
                .iter()
                .any(|path| !policy.oracles.iter().any(|it| covers(it, path) || sees(it, path)));
        let touched = policy.surroundings.environments.values().filter(|environment| {
            let inputs = self.inputs_of(environment).unwrap_or_default();
            change.landing().any(|changed| {
                inputs.matches(&changed.path) || environment.version_files().any(|file| changed.path == file)
            })
        });
        let touched: BTreeSet<&str> = touched.map(|environment| environment.name.as_str()).collect();
        let is_called_for = |oracle: &&Oracle| {
            runs_all
                || touched.contains(oracle.environment.as_str())
                || remaining.iter().any(|path| oracle.paths.is_none() || covers(oracle, path))
                || (oracle.inputs.is_some() && change.landing().any(|it| self.reaches(oracle, &it.path)))
        };
        let called_for: BTreeSet<&str> =
            policy.oracles.iter().filter(is_called_for).map(|oracle| oracle.id.as_str()).collect();

        // Whatever changes a build changes the trees that get its outputs.
        let is_fed = |oracle: &&Oracle| {
            builds_for(&oracle.needs, &policy.oracles)
                .iter()
                .any(|build| called_for.contains(build.id.as_str()))
        };
        let fed = policy.oracles.iter().filter(is_fed).map(|oracle| oracle.id.as_str());
        let claimed = config.all_claimed_ids(&change.claims).into_iter();
        let for_tasks =
            claimed.filter_map(|id| config.tasks.get(id)?.as_ref().ok()).flat_map(|task| &task.needs);
        with_needs(
            called_for.iter().copied().chain(fed).chain(for_tasks.map(String::as_str)),
            &policy.oracles,
        )
    }
}
