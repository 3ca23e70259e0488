//! In what way a test has failed.

use regex::regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// What it calls is not there, and a stub would mend that.
    MissingName,
    Crash,
    Assertion,
}

impl Failure {
    /// From a failed test's message.
    pub fn of(message: &str) -> Self {
        let missing = regex!(
            r"(?x) \b(?:ImportError|ModuleNotFoundError|NameError|NotImplementedError|SyntaxError|ERR_MODULE_NOT_FOUND)\b
            | AttributeError:\ (?:module|type\ object|<|'(?:[^N']|N[^o])\w*'\ object) | unexpected\ keyword\ argument
            | positional\ arguments?\b | \ is\ not\ (?:a\ function|a\ constructor|defined) | Cannot\ find\ module
            | does\ not\ provide\ an\ export | error\ TS[0-9]{4} | not\ (?:yet\ )?implemented"
        );
        let crash =
            regex!(r"(?m)^(?:E?\s*|Uncaught )(?:\w+\.)*\w*(?:Error|Exception)\b|^\s*panic: |panicked at ");
        let asserts =
            regex!(r"(?m)AssertionError|ERR_ASSERTION|\A(?:assert |Failed: )|^assertion\b|\bexpect\(\w*\)\.");
        if asserts.is_match(message) {
            Self::Assertion
        } else if missing.is_match(message) {
            Self::MissingName
        } else if crash.is_match(message) {
            Self::Crash
        } else {
            Self::Assertion
        }
    }

    /// From the log of a failed run that has no report. `None` if no test seems to have failed, as when a linter did.
    pub fn in_log(log: &str) -> Option<Self> {
        let failed = regex!(
            r"(?m)AssertionError|ERR_ASSERTION|^\s*(?:not ok|FAIL|--- FAIL|✖)|\b[1-9][0-9]* (?:failed|failing)\b"
        );
        let cannot_load =
            regex!(r"errors? during collection|Test suite failed to run|Failed to import test module");
        (failed.is_match(log) && !cannot_load.is_match(log)).then(|| Self::of(log))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_tells_an_assertion_from_a_crash_and_from_a_missing_name() {
        for (message, failure) in [
            ("assert 1 == 2\n +  where 1 = f()", Failure::Assertion),
            ("Failed: DID NOT RAISE <class 'ValueError'>", Failure::Assertion),
            ("AttributeError: module 'calc' has no attribute 'mul'", Failure::MissingName),
            ("AttributeError: 'NoneType' object has no attribute 'x'", Failure::Crash),
            ("TypeError: f() got an unexpected keyword argument 'y'", Failure::MissingName),
            ("ZeroDivisionError: division by zero", Failure::Crash),
            ("TypeError: calc.mul is not a function", Failure::MissingName),
            ("Error: expect(received).toBe(expected)", Failure::Assertion),
            ("thread 't' panicked at src/lib.rs:3:5:\nassertion `left == right` failed", Failure::Assertion),
            ("thread 't' panicked at src/lib.rs:3:5:\nattempt to divide by zero", Failure::Crash),
            ("    calc_test.go:9: got 1, want 2", Failure::Assertion),
            ("panic: runtime error: index out of range", Failure::Crash),
        ] {
            assert_eq!(Failure::of(message), failure, "{message}");
        }
        assert_eq!(Failure::in_log("calc.js:3 Unexpected constant condition"), None);
        assert_eq!(Failure::in_log("  2 failing\n  AssertionError: 1 == 2"), Some(Failure::Assertion));
    }
}
