//! The counts that a JUnit suite states, and what its cases show.

use crate::results::Outcome;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Zero also where a suite does not say.
    tests: usize,
    /// With errors.
    failures: usize,
    skipped: usize,
    states_tests: bool,
}

impl Counts {
    pub(crate) fn stated(attribute: impl Fn(&str) -> String) -> Self {
        let number = |name| attribute(name).trim().parse::<u32>().ok().map(|number| number as usize);
        let sum = |names: [&'static str; 2]| names.into_iter().filter_map(number).sum();
        Self {
            tests: number("tests").unwrap_or_default(),
            failures: sum(["failures", "errors"]),
            skipped: sum(["skipped", "disabled"]),
            states_tests: number("tests").is_some(),
        }
    }

    /// Runners count elements, of which one case can have several.
    pub(crate) fn add_element(&mut self, name: &str) {
        match name {
            "failure" | "error" | "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" => {
                self.failures += 1
            }
            "skipped" => self.skipped += 1,
            _ => {}
        }
    }

    /// With the outcome that its attributes give it.
    pub(crate) fn add_case(&mut self, outcome: Outcome) {
        self.tests += 1;
        self.failures += usize::from(outcome == Outcome::Failed);
        self.skipped += usize::from(outcome == Outcome::Skipped);
    }

    pub(crate) fn add(&mut self, inner: Self) {
        self.tests += inner.tests;
        self.failures += inner.failures;
        self.skipped += inner.skipped;
    }

    /// As if the cases had shown what their suite states, so that the suites around it do not say so again.
    pub(crate) fn at_least(self, stated: Self) -> Self {
        Self {
            failures: self.failures.max(stated.failures),
            skipped: self.skipped.max(stated.skipped),
            ..self
        }
    }

    pub(crate) fn passes(self) -> Option<usize> {
        self.states_tests.then(|| self.tests.saturating_sub(self.failures + self.skipped))
    }

    pub(crate) fn contradiction(self, shown: Self) -> Option<String> {
        // Some runners count skipped tests and leave their cases out, which passes nothing off as run.
        let hides_skipped = self.skipped > shown.skipped && self.tests == shown.tests;
        let (what, stated, shown) = match self.failures > shown.failures {
            true => ("failures and errors", self.failures, shown.failures),
            false => hides_skipped.then_some(("skipped tests", self.skipped, shown.skipped))?,
        };
        Some(format!("the suite counts {stated} under {what}, and its cases show {shown}"))
    }
}
