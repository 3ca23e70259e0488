//! What a failing test of the base expected, and what the change has in its place.

use derive_more::Display;
use mergegate_core::RepoPath;
use mergegate_core::markdown::one_line;
use regex::regex;
use serde::{Deserialize, Serialize};

use super::{FailedTest, ResultRecord};

const LONGEST_LINE: usize = 300;
const MOST_LINES_OF_FAILURE: usize = 6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expectation {
    pub pairing: Pairing,
    /// The statement that failed, where it is known and `old` is not just that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Excerpt>,
    /// `None` where that side has no such lines.
    pub old: Option<Excerpt>,
    pub new: Option<Excerpt>,
}

/// How the two sides belong together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Pairing {
    #[display("The change rewrites the statement that fails.")]
    Assertion,
    #[display("The change removes the statement that fails.")]
    AssertionRemoved,
    #[display("The change edits these lines of the test. They are not paired one by one.")]
    Test,
    #[display("The change has no test of this name in this file.")]
    TestRemoved,
    #[display("A guess: this edit may be the one that matters.")]
    Guess,
}

/// Plain text, without its common indentation. A line `…` stands for lines that are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    pub path: RepoPath,
    /// Of its first line, in that side's file.
    pub line: usize,
    pub text: String,
}

impl Expectation {
    /// For each side, a heading and its lines.
    pub fn sides(&self) -> [(String, &str); 2] {
        [("Base", &self.old), ("This change", &self.new)].map(|(side, excerpt)| match excerpt {
            Some(excerpt) => (format!("{side}, {}", excerpt.place()), excerpt.text.as_str()),
            None => (side.to_owned(), "(nothing)"),
        })
    }
}

impl Excerpt {
    pub fn place(&self) -> String {
        format!("{}:{}", self.path, self.line)
    }
}

impl ResultRecord {
    /// Each expectation once, with the tests that share it, as the rows of one parametrized test do.
    pub fn expectations(&self) -> Vec<(&Expectation, Vec<&FailedTest>)> {
        let mut groups: Vec<(&Expectation, Vec<&FailedTest>)> = Vec::new();
        for (test, expectation) in
            self.failures.iter().filter_map(|test| Some((test, test.expectation.as_ref()?)))
        {
            match groups.iter_mut().find(|(other, _)| *other == expectation) {
                Some((_, tests)) => tests.push(test),
                None => groups.push((expectation, vec![test])),
            }
        }
        groups
    }
}

impl FailedTest {
    /// The start of its message, up to the runner's trace.
    pub fn gist(&self) -> String {
        let trace = regex!(r"^\s*(?:at |(?:async )?def |@pytest|\w+ = |note: run with|\[?Error \[)");
        let lines = self.message.lines().filter(|line| !line.trim().is_empty()).enumerate();
        let lines = lines.take_while(|(at, line)| *at == 0 || !trace.is_match(line));
        let lines = lines.take(MOST_LINES_OF_FAILURE).map(|(_, line)| one_line(line, LONGEST_LINE));
        lines.collect::<Vec<_>>().join("\n")
    }
}
