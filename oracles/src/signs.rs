//! What the exit code and the output of well-known runners say, with or without a report.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// pytest's exit codes for a path that does not exist, and for no tests.
const PYTEST_FOUND_NOTHING: [i32; 2] = [4, 5];

/// What pytest-cov, coverage.py, jest, vitest, c8 and nyc print.
const MISSED_THRESHOLD: &[&str] = &[
    "FAIL Required test coverage",
    "Coverage failure: total of",
    "coverage threshold for",
    "does not meet global threshold",
    "does not meet threshold",
];
/// What make, npm and just print.
const NO_RECIPE: &[&str] = &["No rule to make target", "Missing script:", "does not contain recipe"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Signs {
    pub(crate) failed_to_compile: bool,
    /// The runner died while tests were running.
    pub(crate) crashed: bool,
    pub(crate) found_no_test: bool,
    /// A task runner had no command of the name that it was given.
    pub(crate) found_no_recipe: bool,
    pub(crate) missed_threshold: bool,
    /// The packages whose plugins pytest loads unasked.
    pub(crate) plugins: BTreeSet<String>,
}

impl Signs {
    pub(crate) fn read(run: &str, code: i32, log: &str) -> Self {
        let has_line = |start: &str| log.lines().any(|line| line.starts_with(start));
        let mut cargo_totals = log.lines().filter(|line| line.starts_with("test result: ")).peekable();
        // With a second command, cargo's empty run may be only a part of the check.
        let is_one_command = !run.trim().contains(['\n', ';', '&', '|']);
        let cargo_ran_nothing = is_one_command
            && cargo_totals.peek().is_some()
            && cargo_totals.all(|line| line.contains(" 0 passed; 0 failed"));
        let pytest_found_nothing = run.contains("pytest")
            && PYTEST_FOUND_NOTHING.contains(&code)
            && !log.contains("ERROR collecting");
        let names_no_file = has_line("error: no test target named") || has_line("Could not find '");
        let go_build_failed = (log.lines()).any(|line| {
            line.starts_with("FAIL") && (line.ends_with("[build failed]") || line.ends_with("[setup failed]"))
        });
        // A file that a recipe needs may be the work itself.
        let lacks_recipe =
            |line: &str| NO_RECIPE.iter().any(|words| line.contains(words)) && !line.contains("needed by");
        Self {
            failed_to_compile: code != 0 && (has_line("error: could not compile") || go_build_failed),
            found_no_recipe: code != 0 && log.lines().any(lacks_recipe),
            missed_threshold: code != 0 && MISSED_THRESHOLD.iter().any(|words| log.contains(words)),
            plugins: BTreeSet::new(),
            crashed: code > 128 || (code != 0 && log.contains("process didn't exit successfully")),
            found_no_test: if code == 0 { cargo_ran_nothing } else { pytest_found_nothing || names_no_file },
        }
    }
}
