//! The test runners that the gate knows. A new one is a module with a `PROFILE`, and a line in the list below.

use mergegate_core::{extension, file_name};
use serde::{Deserialize, Serialize};

use crate::profile::{Invocation, Output, OutputError, OutputFormat, Profile, Run};
use crate::results::Tests;

macro_rules! runners {
    ($($name:ident => $module:ident,)*) => {
        $(pub mod $module;)*

        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Runner { $($name),* }

        const ALL: &[(Runner, &Profile)] = &[$((Runner::$name, &$module::PROFILE)),*];
    };
}

runners! {
    Cargo => cargo,
    Go => go,
    Jest => jest,
    Maven => maven,
    Mocha => mocha,
    Node => node,
    Npm => npm,
    Pytest => pytest,
    Vitest => vitest,
}

/// Names that tests have whatever runs them.
const ANY_RUNNERS_TESTS: &[&str] = &[
    "test/",
    "tests/",
    "spec/",
    "test.*",
    "tests.*",
    "test_*.*",
    "*_test.*",
    "*_unittest.*",
    "*_spec.rb",
    "*.bats",
];

pub(crate) fn profiles() -> impl Iterator<Item = &'static Profile> {
    ALL.iter().map(|(_, profile)| *profile)
}

fn called_by(command: &str) -> impl Iterator<Item = &'static Profile> {
    profiles().filter(move |profile| has_any(command, profile.words) || has_any(command, profile.calls))
}

fn has_any(command: &str, phrases: &[&str]) -> bool {
    let words =
        command.split(|c: char| c.is_whitespace() || ";&|()".contains(c)).filter(|word| !word.is_empty());
    let text = format!(" {} ", Vec::from_iter(words.map(file_name)).join(" "));
    phrases.iter().any(|phrase| text.contains(&format!(" {phrase} ")))
}

impl Runner {
    /// The runner whose output this value of `report` asks for.
    pub fn of_report(name: &str) -> Option<Self> {
        Self::whose_output(|format| format.name == name)
    }

    /// The runner whose output is a report with no `report` at all.
    pub fn implied_by(command: &str) -> Option<Self> {
        Self::whose_output(|format| (format.is_implied_by)(command))
    }

    fn whose_output(test: impl Fn(&OutputFormat) -> bool) -> Option<Self> {
        ALL.iter().find(|(_, profile)| profile.output.as_ref().is_some_and(&test)).map(|(runner, _)| *runner)
    }

    /// For a command whose report is this runner's output.
    pub fn prepare_output(self, invocation: &mut Invocation<'_>) {
        ALL[self as usize].1.output.iter().for_each(|format| (format.prepare)(invocation));
    }

    pub fn read_output(self, output: &str) -> Output {
        let none = || Output { tests: Err(OutputError::NoResults("test")), log: None };
        ALL[self as usize].1.output.as_ref().map_or_else(none, |format| (format.read)(output))
    }

    // A command can start any runner through any script, so the functions below ask them all.

    pub fn prepare_junit(invocation: &mut Invocation<'_>) {
        profiles().for_each(|profile| (profile.prepare_junit)(invocation));
    }

    /// Whether `command` runs tests, as far as its words tell.
    pub fn is_called_by(command: &str) -> bool {
        called_by(command).next().is_some() || has_any(command, &["make test", "make check", "just test"])
    }

    /// False only where `command` names runners, and all are for other languages than that of `path`. Data is for any.
    pub fn may_run(command: &str, path: &str) -> bool {
        let has_it = |profile: &Profile| profile.extensions.contains(&extension(path));
        let mut called = called_by(command).peekable();
        called.peek().is_none() || !profiles().any(has_it) || called.any(has_it)
    }

    /// For a policy with no `tests`.
    pub fn usual_tests() -> impl Iterator<Item = &'static str> {
        ANY_RUNNERS_TESTS.iter().chain(profiles().flat_map(|profile| profile.tests)).copied()
    }

    /// The paths and keys that every policy protects.
    pub fn settings() -> impl Iterator<Item = &'static str> {
        profiles().flat_map(|profile| profile.settings).copied()
    }

    /// Whether `code` says that tests failed, and that nothing else did.
    pub fn is_failure_code(code: i32) -> bool {
        profiles().any(|profile| profile.failure_codes.contains(&code))
    }

    pub fn join_reruns(tests: &mut Tests, run: &Run<'_>) {
        profiles().for_each(|profile| (profile.join_reruns)(tests, run));
    }
}
