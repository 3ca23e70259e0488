//! What a run's exit code and output show, whichever runner it had.

use std::collections::BTreeSet;

use crate::profile::{Run, Sign};
use crate::runners::{Runner, profiles};
use crate::steps::measures_coverage;

impl Runner {
    pub fn signs(run: &Run<'_>) -> BTreeSet<Sign> {
        let shown = profiles().flat_map(|profile| profile.signs).filter(|(_, shows)| shows(run));
        // What make and just print. A file that a recipe needs may be the work itself.
        let lacks_recipe = |line: &str| {
            (line.contains("No rule to make target") && !line.contains("needed by"))
                || line.contains("does not contain recipe")
        };
        let left = run.steps_left();
        shown
            .map(|(sign, _)| *sign)
            .chain(run.failed_with_line(lacks_recipe).then_some(Sign::FoundNoRecipe))
            .chain((run.code > 128).then_some(Sign::Crashed))
            .chain((!left.is_empty()).then_some(Sign::StoppedEarly))
            .chain(left.iter().any(|step| !measures_coverage(step)).then_some(Sign::LeftChecks))
            .collect()
    }
}
