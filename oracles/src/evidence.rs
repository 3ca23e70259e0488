mod pass_rule;
pub(crate) mod signed;

use std::collections::BTreeSet;
use std::time::Duration;

use mergegate_core::RepoPath;
use mergegate_policy::{Job, Score};
use mergegate_reports::{Coverage, Outcome, Sign, Test, Tests};
use mergegate_sandbox::{Ending, Log};
use serde::{Deserialize, Serialize};

use crate::archive::Archive;

/// What happened when a job ran. Only this crate's executor can make one.
#[derive(Debug, Clone)]
pub struct Evidence {
    job: Box<Job>,
    /// With `retries` or `repeat`, the fields describe the last run.
    pub(crate) ending: Ending,
    pub(crate) log: Log,
    /// With the id of each service.
    pub(crate) service_logs: Vec<(String, Log)>,
    pub(crate) artifacts: Option<Archive>,
    pub(crate) bad_outputs: Option<BadOutputs>,
    pub(crate) notes: Vec<String>,
    /// `None` without a `report`.
    pub(crate) tests: Option<Result<Tests, BadReport>>,
    pub(crate) coverage: Option<Coverage>,
    /// What git would list after the run, where the command must be `clean`.
    pub(crate) leftovers: Vec<RepoPath>,
    /// With an answer key: its threshold, and the score if an answer was printed.
    pub(crate) grade: Option<(f64, Option<Score>)>,
    pub(crate) signs: BTreeSet<Sign>,
    /// The installed packages whose plugins pytest loads unasked.
    pub(crate) plugins: BTreeSet<String>,
    pub(crate) runs: u32,
    pub(crate) duration: Duration,
    /// The same inputs have both passed and failed.
    pub(crate) flaky: bool,
    pub(crate) reused: bool,
}

/// Why a report could not be read, in words that are safe to show.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BadReport(pub(crate) String);

/// Why a build that passed gives no outputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum BadOutputs {
    Missing,
    /// The repository has something else at these paths than the build left.
    Tracked(Vec<RepoPath>),
}

impl Evidence {
    pub(crate) fn new(job: &Job, ending: Ending) -> Self {
        Self {
            job: Box::new(job.clone()),
            ending,
            log: Log::default(),
            service_logs: Vec::new(),
            artifacts: None,
            bad_outputs: None,
            notes: Vec::new(),
            tests: None,
            coverage: None,
            leftovers: Vec::new(),
            grade: None,
            signs: BTreeSet::new(),
            plugins: BTreeSet::new(),
            runs: 1,
            duration: Duration::ZERO,
            flaky: false,
            reused: false,
        }
    }

    /// Anyone can say that a job could not be run.
    pub fn not_run(job: &Job, why: &str) -> Self {
        Self::new(job, Ending::NotRun(why.to_owned()))
    }

    /// Whether it ran and did not pass.
    pub fn failed(&self) -> bool {
        self.ran() && !self.passed()
    }

    pub(crate) fn job(&self) -> &Job {
        &self.job
    }

    pub(crate) fn is_of(&self, job: &Job) -> bool {
        *self.job == *job
    }

    pub(crate) fn ran(&self) -> bool {
        !matches!(self.ending, Ending::NotRun(_))
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.job.command.as_ref().is_some_and(|command| command.sealed.is_some())
    }

    pub(crate) fn readable_tests(&self) -> Option<&Tests> {
        self.tests.as_ref()?.as_ref().ok()
    }

    pub(crate) fn test(&self, id: &str) -> Option<&Test> {
        self.readable_tests()?.get(id)
    }

    pub(crate) fn has(&self, id: &str, outcome: Outcome) -> bool {
        self.test(id).is_some_and(|test| test.outcome == outcome)
    }

    /// The ids of the tests that make it fail.
    pub(crate) fn failures(&self) -> Vec<String> {
        self.deciding(Outcome::Failed).into_iter().map(|(id, _)| id.to_owned()).collect()
    }

    /// The tests with this outcome that are not quarantined.
    pub(crate) fn deciding(&self, outcome: Outcome) -> Vec<(&str, &Test)> {
        let tests = self.readable_tests().into_iter().flat_map(|tests| tests.with(outcome));
        tests.filter(|(_, test)| !test.is_quarantined).collect()
    }

    pub(crate) fn quarantined_failures(&self) -> Vec<&str> {
        let failed = self.readable_tests().into_iter().flat_map(|tests| tests.with(Outcome::Failed));
        failed.filter(|(_, test)| test.is_quarantined).map(|(id, _)| id).collect()
    }

    pub(crate) fn shows(&self, sign: Sign) -> bool {
        self.signs.contains(&sign)
    }
}
