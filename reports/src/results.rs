//! What a test runner says it ran.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use mergegate_core::RepoPath;
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: usize = 4000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tests {
    pub by_id: BTreeMap<String, Test>,
    /// The last number given to each id that has occurred more than once.
    #[serde(skip)]
    numbers: HashMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    pub outcome: Outcome,
    /// It stands for a whole file or package, such as one that could not be loaded.
    pub is_stand_in: bool,
    /// The runner tried it again by itself, and then it passed.
    pub flaky: bool,
    pub is_quarantined: bool,
    /// It failed, and the runner was told to leave that out of its exit code.
    pub was_expected: bool,
    pub message: String,
    /// A tracked file and a line in it.
    pub place: Option<(RepoPath, u32)>,
}

impl Test {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            is_stand_in: false,
            flaky: false,
            is_quarantined: false,
            was_expected: false,
            message: String::new(),
            place: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

impl Tests {
    /// Tests that share an id are numbered, so that removing one of them shows.
    pub fn add(&mut self, id: &str, mut test: Test) {
        // Runners put the summary first and the place last.
        if test.message.len() > MAX_MESSAGE_BYTES {
            let message = &test.message;
            let (end, resume) =
                (message.floor_char_boundary(MAX_MESSAGE_BYTES / 2), message.len() - MAX_MESSAGE_BYTES / 2);
            test.message =
                format!("{}\n…\n{}", &message[..end], &message[message.ceil_char_boundary(resume)..]);
        }
        let mut name = id.to_owned();
        loop {
            if let Entry::Vacant(free) = self.by_id.entry(name) {
                free.insert(test);
                return;
            }
            let number = self.numbers.entry(id.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{id} ({number})");
        }
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = (&str, &Test)> {
        self.by_id
            .iter()
            .filter(move |(_, test)| test.outcome == outcome)
            .map(|(id, test)| (id.as_str(), test))
    }

    /// The same results, with every id and every message rewritten.
    pub fn rewritten(self, new_id: impl Fn(&str) -> String, new_message: impl Fn(&str) -> String) -> Self {
        let mut tests = Self::default();
        for (id, test) in self.by_id {
            let message = if test.message.is_empty() { String::new() } else { new_message(&test.message) };
            tests.add(&new_id(&id), Test { message, ..test });
        }
        tests
    }
}

#[cfg(test)]
pub(crate) fn outcomes(tests: &Tests) -> Vec<String> {
    let marks = |test: &Test| {
        [(test.is_stand_in, " stand-in"), (test.flaky, " flaky")].map(|(is, mark)| if is { mark } else { "" })
    };
    tests.by_id.iter().map(|(id, test)| format!("{id}: {:?}{}", test.outcome, marks(test).concat())).collect()
}
