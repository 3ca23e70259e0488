//! What the exit code and the output of well-known runners say, with or without a report.

use serde::{Deserialize, Serialize};

/// pytest's exit codes for a path that does not exist, and for no tests.
const PYTEST_FOUND_NOTHING: [i32; 2] = [4, 5];

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Signs {
    pub(crate) failed_to_compile: bool,
    /// The runner died while tests were running.
    pub(crate) crashed: bool,
    pub(crate) found_no_test: bool,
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
        Self {
            failed_to_compile: code != 0 && has_line("error: could not compile"),
            crashed: code > 128 || (code != 0 && log.contains("process didn't exit successfully")),
            found_no_test: if code == 0 { cargo_ran_nothing } else { pytest_found_nothing || names_no_file },
        }
    }
}
