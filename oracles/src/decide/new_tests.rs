//! Runs a change's new tests twice more, so that a flaky one is caught before it lands.

use std::collections::BTreeSet;

use mergegate_core::{Cause, RepoPath, Status};
use mergegate_policy::{Job, JobId};
use mergegate_reports::{Outcome, Tests};

use super::facts::Facts;
use crate::evidence::Evidence;

/// With the run that shows it.
type Doubt<'a> = (Status, Cause, Option<&'a Evidence>);

/// `head` has passed. Without `select`, nothing is repeated.
pub(super) fn repeat<'a>(facts: &Facts<'a>, oracle: &str, head: &Evidence) -> Result<(), Box<Doubt<'a>>> {
    let base = facts.evidence(&JobId::Baseline(oracle.to_owned())).and_then(Evidence::readable_tests);
    let select = facts.tolerance(oracle).and_then(|tolerance| tolerance.select.as_ref());
    let (Some(base), Some(select), Some(planned)) =
        (base, select, facts.plan.job(&JobId::Oracle(oracle.to_owned())))
    else {
        return Ok(());
    };
    let files = files_of_new_tests(facts, base, head);
    let [Some(first), Some(second)] = [1, 2].map(|round| planned.job.selecting(select, &files, round)) else {
        return Ok(());
    };
    let mut rounds = both(facts, [first, second])?;
    let [first, second] = rounds.map(|round| new_failures(round, base));
    // A test that always fails in its file alone only depends on the others.
    if !first.is_empty() && first.len() == second.len() {
        rounds = both(facts, [1, 2].map(|round| planned.job.again(round)))?;
    }
    match rounds.into_iter().map(|round| (new_failures(round, base), round)).max_by_key(|(ids, _)| ids.len())
    {
        Some((ids, round)) if !ids.is_empty() => {
            Err((Status::Fail, Cause::NewTestsFlaky(ids), Some(round)).into())
        }
        _ => Ok(()),
    }
}

fn files_of_new_tests<'a>(facts: &Facts<'a>, base: &Tests, head: &Evidence) -> BTreeSet<&'a RepoPath> {
    let written = &facts.plan.test_files.written;
    let passed = head.deciding(Outcome::Passed).into_iter();
    let new = passed.filter(|(id, test)| !test.is_stand_in && !base.by_id.contains_key(*id));
    let homes: BTreeSet<Option<&RepoPath>> = new.map(|(_, test)| test.file.as_ref()).collect();
    let code = facts.plan.test_files.written_code();
    written
        .iter()
        .filter(|path| homes.contains(&Some(path)) || (homes.contains(&None) && code.contains(path)))
        .collect()
}

fn both<'a>(facts: &Facts<'a>, jobs: [Job; 2]) -> Result<[&'a Evidence; 2], Box<Doubt<'a>>> {
    let [first, second] = jobs.map(|job| {
        let lost = (Status::Error, Cause::NoResult(job.id.to_string()), None);
        match facts.ask(job).ok_or(lost)? {
            run if run.ran() => Ok(run),
            run => Err(Box::new((Status::Error, run.status().1, Some(run)))),
        }
    });
    Ok([first?, second?])
}

fn new_failures(run: &Evidence, base: &Tests) -> Vec<String> {
    let failed = run.deciding(Outcome::Failed).into_iter();
    let new = failed.filter(|(id, test)| !test.is_stand_in && !base.by_id.contains_key(*id));
    new.map(|(id, _)| id.to_owned()).collect()
}
