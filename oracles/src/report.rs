//! What a test runner says it ran.

mod gotest;
mod junit;
mod libtest;
mod place;
mod quarantine;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use mergegate_core::words::some_of;
use mergegate_policy::Patterns;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

pub(crate) use self::gotest::read as read_gotest;
pub(crate) use self::junit::{EXPECTED_FAILURE, STATUS_PROPERTY};
pub(crate) use self::libtest::read as read_libtest;
pub(crate) use self::place::locate_failures;
pub(crate) use self::quarantine::{Quarantine, unnumbered};

/// For all of a run's report files together, or for its output.
pub(crate) const MAX_REPORT_BYTES: u64 = 64 << 20;
const MAX_MESSAGE_BYTES: usize = 4000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tests {
    pub(crate) by_id: BTreeMap<String, Test>,
    /// The last number given to each id that has occurred more than once.
    #[serde(skip)]
    numbers: HashMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Test {
    pub(crate) outcome: Outcome,
    /// It stands for a whole file or package, such as one that could not be loaded.
    pub(crate) is_stand_in: bool,
    /// The runner tried it again by itself, and then it passed.
    pub(crate) flaky: bool,
    pub(crate) is_quarantined: bool,
    /// It failed, and the runner was told to leave that out of its exit code.
    pub(crate) was_expected: bool,
    pub(crate) message: String,
    /// A tracked file and a line in it.
    pub(crate) place: Option<(String, u32)>,
}

impl Test {
    pub(crate) fn new(outcome: Outcome) -> Self {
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
pub(crate) enum Outcome {
    Passed,
    Skipped,
    Failed,
}

impl Tests {
    /// Tests that share an id are numbered, so that removing one of them shows.
    pub(crate) fn add(&mut self, id: &str, mut test: Test) {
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

    pub(crate) fn with(&self, outcome: Outcome) -> impl Iterator<Item = (&str, &Test)> {
        self.by_id
            .iter()
            .filter(move |(_, test)| test.outcome == outcome)
            .map(|(id, test)| (id.as_str(), test))
    }

    /// The same results, with every id and every message rewritten.
    pub(crate) fn rewritten(
        self,
        new_id: impl Fn(&str) -> String,
        new_message: impl Fn(&str) -> String,
    ) -> Self {
        let mut tests = Self::default();
        for (id, test) in self.by_id {
            let message = if test.message.is_empty() { String::new() } else { new_message(&test.message) };
            tests.add(&new_id(&id), Test { message, ..test });
        }
        tests
    }
}

/// Reads the matching regular files below `tree`. No process is left that could swap one for a link.
pub(crate) fn read_junit(tree: &Path, files: &Patterns) -> Result<Tests, String> {
    let mut tests = Tests::default();
    let mut budget = MAX_REPORT_BYTES;
    let mut found = false;
    for entry in WalkDir::new(tree).min_depth(1).sort_by_file_name() {
        let entry =
            entry.map_err(|error| format!("its folders cannot be searched for the report: {error}"))?;
        let name = entry.path().strip_prefix(tree).unwrap_or(entry.path()).to_string_lossy();
        // Such a device is how an overlay notes that a file is gone.
        if entry.file_type().is_dir() || entry.file_type().is_char_device() || !files.matches(&name) {
            continue;
        }
        if !entry.file_type().is_file() {
            return Err(format!("the report `{name}` is not a regular file"));
        }
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(entry.path()).and_then(|file| file.take(budget + 1).read_to_end(&mut bytes));
        let size = read.map_err(|error| format!("the report `{name}` cannot be read: {error}"))?;
        budget = budget
            .checked_sub(size as u64)
            .ok_or_else(|| format!("the report `{name}` is over the limit of 64 MiB"))?;
        junit::read(&bytes, &mut tests).map_err(|why| format!("the report `{name}` {why}"))?;
        found = true;
    }
    if found {
        Ok(tests)
    } else {
        Err(format!("it wrote no report to {}", some_of(&Vec::from(files.clone()))))
    }
}

#[cfg(test)]
pub(crate) fn outcomes(tests: &Tests) -> Vec<String> {
    let marks = |test: &Test| {
        [(test.is_stand_in, " stand-in"), (test.flaky, " flaky")].map(|(is, mark)| if is { mark } else { "" })
    };
    tests.by_id.iter().map(|(id, test)| format!("{id}: {:?}{}", test.outcome, marks(test).concat())).collect()
}
