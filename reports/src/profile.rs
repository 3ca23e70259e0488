//! The shape of what the gate knows of one runner.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::case::{Case, Suite};
use crate::results::Tests;

pub(crate) struct Profile {
    /// Words of a command that show that it starts this runner.
    pub(crate) words: &'static [&'static str],
    /// What else a command that runs its tests may have in it.
    pub(crate) calls: &'static [&'static str],
    /// Of the files that its tests run.
    pub(crate) extensions: &'static [&'static str],
    /// Patterns of its test files, for a policy with no `tests`.
    pub(crate) tests: &'static [&'static str],
    /// Paths and keys that every policy protects: with one of these, a change could tell it what to overlook.
    pub(crate) settings: &'static [&'static str],
    /// Its exit codes that say that tests failed, and that nothing else did.
    pub(crate) failure_codes: &'static [i32],
    /// How to tell each sign from its exit code and its output.
    pub(crate) signs: &'static [(Sign, Test)],
    /// For a runner whose report is what it prints.
    pub(crate) output: Option<OutputFormat>,
    /// How to have it run only some files.
    pub(crate) selection: Option<Selection>,
    /// Asks it for what its JUnit would not say, in ways that other programs ignore.
    pub(crate) prepare_junit: fn(&mut Invocation<'_>),
    /// Mends a JUnit case, and a whole suite, where this runner seems to have written it.
    pub(crate) read_case: fn(&mut Case),
    pub(crate) read_suite: fn(&mut Suite<'_>),
    /// Joins the records that its output shows to be attempts at one test.
    pub(crate) join_reruns: fn(&mut Tests, &Run<'_>),
}

pub(crate) const JAVASCRIPT: &[&str] =
    &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte"];

type Test = fn(&Run<'_>) -> bool;

impl Profile {
    pub(crate) const PLAIN: Self = Self {
        words: &[],
        calls: &[],
        extensions: &[],
        tests: &[],
        settings: &[],
        failure_codes: &[],
        signs: &[],
        output: None,
        selection: None,
        prepare_junit: |_| {},
        read_case: |_| {},
        read_suite: |_| {},
        join_reruns: |_, _| {},
    };
}

pub(crate) struct Selection {
    /// Where the runner's own arguments start, if these words call it.
    pub(crate) call: fn(&[&str]) -> Option<usize>,
    /// Its common options that take no value, so that a path after one is known as a path.
    pub(crate) switches: &'static [&'static str],
    /// What stands in place of its paths.
    pub(crate) operands: &'static str,
    /// Marks of a `select` that calls it, if it gives each test file modules of its own.
    pub(crate) isolating: &'static [&'static str],
}

pub(crate) struct OutputFormat {
    /// The value of `report` that asks for it.
    pub(crate) name: &'static str,
    /// Whether a command has this report with no `report` at all.
    pub(crate) is_implied_by: fn(&str) -> bool,
    pub(crate) prepare: fn(&mut Invocation<'_>),
    pub(crate) read: fn(&str) -> Output,
}

pub struct Output {
    pub tests: Result<Tests, OutputError>,
    /// For people to read, where the output itself is not.
    pub log: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutputError {
    #[error("its output has no `{0}` results")]
    NoResults(&'static str),
    #[error("its output names no test; run `{0}` without `--quiet`")]
    Quiet(&'static str),
    #[error("the tests of `{0}` ended before their totals")]
    CutOff(String),
    #[error("the test lines of `{0}` do not add up to their totals")]
    WrongTotals(String),
}

/// A command that is about to run.
pub struct Invocation<'a> {
    pub run: &'a mut String,
    pub env: &'a mut BTreeMap<String, String>,
    pub quarantine: &'a [String],
    /// Whether a threshold of coverage is to be off.
    pub lifts_threshold: bool,
    /// Where the command will see `files`.
    pub folder: &'a str,
    /// For the caller to write, each by its path below `folder`.
    pub files: Vec<(&'static str, String)>,
}

/// A command that has ended.
pub struct Run<'a> {
    pub command: &'a str,
    pub code: i32,
    pub log: &'a str,
}

impl Run<'_> {
    pub(crate) fn failed_saying(&self, words: &[&str]) -> bool {
        self.code != 0 && words.iter().any(|words| self.log.contains(words))
    }

    pub(crate) fn failed_with_line(&self, test: impl Fn(&str) -> bool) -> bool {
        self.code != 0 && self.log.lines().any(test)
    }
}

/// What a run's exit code and output say, with or without a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sign {
    FailedToCompile,
    /// The runner died while tests were running.
    Crashed,
    FoundNoTest,
    /// A task runner had no command of the name that it was given.
    FoundNoRecipe,
    MissedThreshold,
    /// A failing test may have kept other tests, or later steps, from running.
    StoppedEarly,
    /// The script has steps after its tests, other than to measure coverage, and it failed.
    LeftChecks,
    /// The runner can be told to expect failures, and to lift a threshold.
    TakesHints,
    /// Its exit code is the number of failures.
    CountsFailures,
}
