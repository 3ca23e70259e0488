//! Finds where a test failed. Few reports have a field for that, but every runner prints it.

use std::collections::HashMap;

use mergegate_core::{RepoPath, file_name};
use regex::regex;

use crate::results::{Outcome, Tests};

/// `files` are the tracked ones.
pub fn locate_failures(tests: &mut Tests, files: impl IntoIterator<Item = RepoPath>) {
    let mut failures = tests.by_id.values_mut().filter(|test| test.outcome == Outcome::Failed).peekable();
    if failures.peek().is_none() {
        return;
    }
    let mut by_name: HashMap<String, Vec<RepoPath>> = HashMap::new();
    for path in files {
        by_name.entry(file_name(&path).to_owned()).or_default().push(path);
    }
    let file_and_line = regex!(r"([\w./@+-]+\.\w+):([1-9][0-9]{0,6})");
    for test in failures {
        test.place = file_and_line.captures_iter(&test.message).find_map(|found| {
            let printed = found[1]
                .split_once("/tree/")
                .map_or(&found[1], |(_, inside)| inside)
                .trim_start_matches("./");
            let same_name = by_name.get(file_name(printed))?;
            // Go and Java print only the end of a path.
            let mut endings = same_name.iter().filter(|path| path.ends_with(&format!("/{printed}")));
            let only_ending = endings.next().filter(|_| endings.next().is_none());
            let path = same_name.iter().find(|path| path.as_str() == printed).or(only_ending)?;
            Some((path.clone(), found[2].parse().ok()?))
        });
    }
}
