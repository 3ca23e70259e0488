mod signed;

use std::time::Duration;

use mergegate_core::words::{count, some_of};
use mergegate_policy::{Job, Report, Score};
use serde::{Deserialize, Serialize};

pub use self::signed::{EvidenceKey, Forged};
use crate::log::Log;
use crate::report::{Outcome, Test, Tests};
use crate::signs::Signs;

/// How pytest, node, nextest and cargo say that tests failed, and that nothing else did.
const TESTS_FAILED_CODES: [i32; 3] = [1, 100, 101];

/// What happened when a job ran. Only this crate's executor can make one.
///
/// ```compile_fail
/// let _: mergegate_oracles::Evidence = serde_json::from_str("{}").unwrap();
/// ```
#[derive(Debug, Clone)]
pub struct Evidence {
    job: Box<Job>,
    /// With `retries` or `repeat`, the fields describe the last run.
    pub(crate) ending: Ending,
    pub(crate) log: Log,
    pub(crate) notes: Vec<String>,
    /// `None` without a `report`. The error says why it could not be read.
    pub(crate) tests: Option<Result<Tests, String>>,
    /// What git would list after the run, where the command must be `clean`.
    pub(crate) leftovers: Vec<String>,
    /// With an answer key: its threshold, and the score if an answer was printed.
    pub(crate) grade: Option<(f64, Option<Score>)>,
    pub(crate) signs: Signs,
    pub(crate) runs: u32,
    pub(crate) duration: Duration,
    /// The same inputs have both passed and failed.
    pub(crate) flaky: bool,
    pub(crate) reused: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exited(i32),
    /// The gate stopped it for passing a limit. The text completes "it …".
    Stopped(String),
    /// It could not be run, through no fault of the command.
    NotRun(String),
}

impl Evidence {
    pub(crate) fn new(job: &Job, ending: Ending) -> Self {
        Self {
            job: Box::new(job.clone()),
            ending,
            log: Log::default(),
            notes: Vec::new(),
            tests: None,
            leftovers: Vec::new(),
            grade: None,
            signs: Signs::default(),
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

    pub(crate) fn is_of(&self, job: &Job) -> bool {
        *self.job == *job
    }

    pub(crate) fn ran(&self) -> bool {
        !matches!(self.ending, Ending::NotRun(_))
    }

    pub(crate) fn passed(&self) -> bool {
        self.shortfall().is_none()
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.job.command.as_ref().is_some_and(|command| command.sealed.is_some())
    }

    pub(crate) fn readable_tests(&self) -> Option<&Tests> {
        self.tests.as_ref()?.as_ref().ok()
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

    /// Whether its exit code is put down to quarantined tests, which the runner was not told to expect.
    pub(crate) fn has_excused_exit(&self) -> bool {
        let mut failed = self.readable_tests().into_iter().flat_map(|tests| tests.with(Outcome::Failed));
        matches!(self.ending, Ending::Exited(code) if TESTS_FAILED_CODES.contains(&code))
            && failed.any(|(_, test)| test.is_quarantined && !test.was_expected)
            && !self.signs.failed_to_compile
            && !self.signs.missed_threshold
    }

    /// Why this is not a pass, if it is not.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let code = match &self.ending {
            Ending::Exited(code) => *code,
            Ending::Stopped(why) | Ending::NotRun(why) => return Some(why.clone()),
        };
        let failed: Vec<&str> = self.deciding(Outcome::Failed).into_iter().map(|(id, _)| id).collect();
        let report = self.job.command.as_ref().and_then(|command| command.report.as_ref());
        let needs_a_test = report.is_some_and(|report| *report != Report::GoTest { is_implied: true });
        Some(match (&self.tests, self.grade) {
            // Not even an exit code, which could carry hidden data out.
            _ if self.is_sealed() && (code != 0 || !failed.is_empty()) => "the sealed check failed".into(),
            _ if !failed.is_empty() => {
                format!("{} failed: {}", count(failed.len(), "test"), some_of(&failed))
            }
            _ if code != 0 && self.signs.failed_to_compile => "it does not compile".into(),
            (Some(Err(why)), _) if code == 0 => why.clone(),
            (Some(Err(why)), _) => format!("{}, and {why}", describe_exit(code)),
            _ if code != 0 && self.signs.missed_threshold => "its coverage is below the threshold".into(),
            _ if code != 0 && !self.has_excused_exit() => describe_exit(code),
            _ if needs_a_test && self.deciding(Outcome::Passed).is_empty() => "no test passed".into(),
            (_, Some((_, None))) => "it printed no answer".into(),
            (_, Some((threshold, Some(score)))) if score.score < threshold => {
                format!("its score is below {threshold}")
            }
            _ if !self.leftovers.is_empty() => {
                format!("it is not clean: it changed or left {}", some_of(&self.leftovers))
            }
            _ => return None,
        })
    }
}

fn describe_exit(code: i32) -> String {
    match code {
        127 => "exit code 127: a command was not found in the sandbox".into(),
        _ => format!("exit code {code}"),
    }
}
