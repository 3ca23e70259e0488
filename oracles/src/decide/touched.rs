//! A run of only the base's edited test files, which may stand for a run of them all.

use mergegate_policy::JobId;
use mergegate_reports::{Outcome, Test};

use super::facts::Facts;
use super::ids::expected;
use crate::evidence::Evidence;

/// The run of the base's edited test files, with the head's results for the others. The inner `None` is for
/// one that cannot stand for a whole run, and the outer while the base has not run.
pub(super) fn touched_run(facts: &Facts<'_>, job: &JobId) -> Option<Option<Evidence>> {
    let oracle = job.oracle()?;
    let (run, head) = (facts.evidence(job)?, facts.evidence(&JobId::Oracle(oracle.to_owned()))?);
    let baseline = JobId::Baseline(oracle.to_owned());
    let Some(base) = facts.evidence(&baseline) else {
        return facts.evidence(facts.setup_of(&baseline)?).filter(|setup| !setup.passed()).map(|_| None);
    };
    let joined = || {
        let mut tests = run.readable_tests().filter(|_| run.passed() && head.passed())?.clone();
        let base = base.readable_tests()?;
        for id in expected(base) {
            let file = base.by_id[id].file.as_ref()?;
            let witness = if facts.plan.test_files.edited.contains(file) { run } else { head };
            let is_same = |test: &&Test| test.outcome == Outcome::Passed && test.file.as_ref() == Some(file);
            tests.by_id.insert(id.to_owned(), witness.test(id).filter(is_same)?.clone().into());
        }
        let mut joined = run.clone();
        joined.tests = Some(Ok(tests));
        Some(joined)
    };
    Some(joined())
}
