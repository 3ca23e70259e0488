//! What a test runner says it ran.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use mergegate_core::RepoPath;
use regex::regex;
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: usize = 4000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tests {
    /// Boxed, since a map that is filled in order leaves half of its slots empty.
    pub by_id: BTreeMap<String, Box<Test>>,
    /// The last number given to each id that has occurred more than once.
    #[serde(skip)]
    numbers: HashMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    pub outcome: Outcome,
    /// It stands for a whole file or package, such as one that could not be loaded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_stand_in: bool,
    /// Then a part of it may have run, though it counts as skipped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_have_subtests: bool,
    /// The runner tried it again by itself, and then it passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// It has passed and failed on the same inputs on the trusted branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_known_flaky: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_quarantined: bool,
    /// It failed, and the runner was told to leave that out of its exit code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_expected: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// A tracked file and a line in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: Option<(RepoPath, u32)>,
    /// The tracked lines that its failure names, each by its file and its text, since numbers shift.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trail: Vec<(RepoPath, String)>,
    /// The tracked file that holds it, where the report tells.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: Option<RepoPath>,
    /// What the report says of that file: a path, or a module's dotted name.
    #[serde(skip)]
    pub(crate) origin: String,
}

/// Most tests have only an outcome, and a report may have a million.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Test {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            is_stand_in: false,
            may_have_subtests: false,
            flaky: false,
            is_known_flaky: false,
            is_quarantined: false,
            was_expected: false,
            message: String::new(),
            place: None,
            trail: Vec::new(),
            file: None,
            origin: String::new(),
        }
    }

    /// Whether both failed in the same kind of way at the same place.
    pub fn fails_like(&self, other: &Self) -> bool {
        // With no place, only the words are left to compare. Times and addresses differ from run to run.
        let words = |test: &Self| regex!(r"0x[0-9a-f]+|[0-9]+").replace_all(&test.message, "").into_owned();
        [self.outcome, other.outcome] == [Outcome::Failed; 2]
            && self.trail == other.trail
            && self.kind_of_failure() == other.kind_of_failure()
            && (!self.trail.is_empty() || words(self) == words(other))
    }

    fn kind_of_failure(&self) -> Option<&str> {
        let kind = regex!(r"\b(?:\w*(?:Error|Exception|Exit|Timeout)|assert(?:ion)?|panic(?:ked)?)\b");
        kind.find(&self.message).map(|found| found.as_str())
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
    pub fn add(&mut self, id: &str, test: impl Into<Box<Test>>) {
        let mut test = test.into();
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

    pub fn get(&self, id: &str) -> Option<&Test> {
        self.by_id.get(id).map(Box::as_ref)
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = (&str, &Test)> {
        self.by_id
            .iter()
            .filter(move |(_, test)| test.outcome == outcome)
            .map(|(id, test)| (id.as_str(), &**test))
    }

    /// Joins the records of one id into one test, where `join` finds them to be attempts. It gets them in order.
    pub(crate) fn join_attempts(&mut self, mut join: impl FnMut(&[&Test]) -> Option<Test>) {
        for (id, last) in BTreeMap::from_iter(self.numbers.clone()) {
            let later: Vec<String> = (2..=last).map(|number| format!("{id} ({number})")).collect();
            let records = [&id].into_iter().chain(&later).filter_map(|id| self.get(id));
            if let Some(test) = join(&Vec::from_iter(records)) {
                later.iter().for_each(|id| drop(self.by_id.remove(id)));
                self.numbers.remove(&id);
                self.by_id.insert(id, test.into());
            }
        }
    }

    /// The same results, with every id and every message rewritten.
    pub fn rewritten(self, new_id: impl Fn(&str) -> String, new_message: impl Fn(&str) -> String) -> Self {
        let mut tests = Self::default();
        for (id, mut test) in self.by_id {
            if !test.message.is_empty() {
                test.message = new_message(&test.message);
            }
            tests.add(&new_id(&id), test);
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
