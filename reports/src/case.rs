//! A JUnit case and suite as their file states them, for each runner's module to read in its own way.

use std::rc::Rc;

use mergegate_core::Digest;

use crate::counts::Counts;
use crate::results::{Outcome, Test};

const MAX_NAME_BYTES: usize = 1000;

pub(crate) struct Case {
    pub(crate) id: String,
    pub(crate) test: Box<Test>,
    pub(crate) class: String,
    pub(crate) name: String,
    /// The names of the suites around it, each followed by `::`.
    pub(crate) suites: Rc<str>,
    pub(crate) took_no_time: bool,
    /// The type and the message of each `<skipped>`.
    pub(crate) skips: Vec<(String, String)>,
    pub(crate) properties: Vec<(String, String)>,
}

/// A suite whose counts show no more failures than its cases do.
pub(crate) struct Suite<'a> {
    /// `None` for `<testsuites>`.
    pub(crate) name: Option<&'a str>,
    pub(crate) stated: Counts,
    pub(crate) has_suites: bool,
    pub(crate) cases: &'a mut Vec<Case>,
    /// Its own cases start here.
    pub(crate) first: usize,
}

impl Case {
    pub(crate) fn new(class: &str, name: &str, suites: Rc<str>) -> Self {
        let (class, name) = (short_name(class.trim_matches(' ')), short_name(name.trim_matches(' ')));
        Self {
            id: if class.is_empty() || class == name { name.clone() } else { format!("{class}::{name}") },
            test: Test::new(Outcome::Passed).into(),
            class,
            name,
            suites,
            took_no_time: false,
            skips: Vec::new(),
            properties: Vec::new(),
        }
    }

    /// One that the report does not have, and that speaks for others.
    pub(crate) fn stand_in(id: &str, outcome: Outcome, message: String) -> Self {
        Self {
            test: Test { is_stand_in: true, message, ..Test::new(outcome) }.into(),
            ..Self::new("", id, Rc::default())
        }
    }

    /// A status that is not known is no pass.
    pub(crate) fn take_status(&mut self, status: &str) {
        match status.trim().to_ascii_lowercase().as_str() {
            "" | "run" | "completed" | "pass" | "passed" | "success" | "ok" => {}
            "fail" | "failed" | "failure" | "error" | "errored" => self.test.outcome = Outcome::Failed,
            _ => self.skip(),
        }
    }

    pub(crate) fn skip(&mut self) {
        if self.test.outcome == Outcome::Passed {
            self.test.outcome = Outcome::Skipped;
        }
    }
}

/// A parameter can make a name of any length. The digest keeps long names apart.
pub(crate) fn short_name(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name.to_owned();
    }
    format!("{}…{:.12}", &name[..name.floor_char_boundary(200)], Digest::of(&name))
}
