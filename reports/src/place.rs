//! Finds the file that holds a test, and where it failed. Few reports have a field for that, but every runner prints it.

use std::collections::{HashMap, HashSet};

use mergegate_core::{RepoPath, file_name};
use regex::regex;

use crate::results::{Outcome, Test, Tests};

const MOST_PLACES: usize = 10;
const MAX_LINE_CHARS: usize = 200;

/// `files` are the tracked ones, and `read` gives the text of one.
pub fn locate(
    tests: &mut Tests,
    files: impl IntoIterator<Item = RepoPath>,
    mut read: impl FnMut(&RepoPath) -> String,
) {
    let origins: HashSet<&str> = tests.by_id.values().map(|test| test.origin.as_str()).collect();
    let failures =
        tests.with(Outcome::Failed).flat_map(|(_, test)| places(test).map(|(path, _)| path.to_owned()));
    let tracked = Tracked::new(origins.iter().flat_map(|origin| readings(origin)).chain(failures), files);
    let of_origin = |origin: &str| readings(origin).find_map(|path| tracked.find(&path)).cloned();
    let by_origin: HashMap<String, Option<RepoPath>> =
        origins.into_iter().map(|origin| (origin.to_owned(), of_origin(origin))).collect();

    let mut lines: HashMap<&RepoPath, Vec<String>> = HashMap::new();
    for test in tests.by_id.values_mut() {
        test.file = by_origin[&test.origin].clone();
        if test.outcome != Outcome::Failed {
            continue;
        }
        let found = places(test).filter_map(|(path, line)| Some((tracked.find(path)?, line)));
        for (path, line) in Vec::from_iter(found.take(MOST_PLACES)) {
            let shorten = |line: &str| line.trim().chars().take(MAX_LINE_CHARS).collect();
            let lines = lines.entry(path).or_insert_with(|| read(path).lines().map(shorten).collect());
            let text = lines.get(line as usize - 1).cloned().unwrap_or_else(|| line.to_string());
            test.place.get_or_insert((path.clone(), line));
            test.trail.push((path.clone(), text));
        }
    }
}

fn places(test: &Test) -> impl Iterator<Item = (&str, u32)> {
    let found = regex!(r"([\w./@+-]+\.\w+):([1-9][0-9]{0,6})").captures_iter(&test.message);
    found.filter_map(|found| Some((found.get(1)?.as_str(), found[2].parse().ok()?)))
}

/// The paths that it may mean. A Python module's name goes on with those of classes.
fn readings(origin: &str) -> impl Iterator<Item = String> {
    let ends = [origin.len()].into_iter().chain(origin.rmatch_indices('.').map(|(at, _)| at).take(3));
    let modules = ends.map(|end| origin[..end].replace('.', "/") + ".py");
    [origin.to_owned()].into_iter().chain(modules).filter(|_| !origin.is_empty())
}

/// By their names.
struct Tracked(HashMap<String, Vec<RepoPath>>);

impl Tracked {
    fn new(wanted: impl Iterator<Item = String>, files: impl IntoIterator<Item = RepoPath>) -> Self {
        let mut by_name: HashMap<String, Vec<RepoPath>> =
            wanted.map(|path| (file_name(&path).to_owned(), Vec::new())).collect();
        if !by_name.is_empty() {
            for path in files {
                by_name.get_mut(file_name(&path)).into_iter().for_each(|paths| paths.push(path.clone()));
            }
        }
        by_name.values_mut().for_each(|paths| paths.sort());
        Self(by_name)
    }

    fn find(&self, printed: &str) -> Option<&RepoPath> {
        let printed =
            printed.split_once("/tree/").map_or(printed, |(_, inside)| inside).trim_start_matches("./");
        let same_name = self.0.get(file_name(printed))?;
        if let Ok(at) = same_name.binary_search_by(|path| path.as_str().cmp(printed)) {
            return same_name.get(at);
        }
        // Go and Java print only the end of a path.
        let end = format!("/{printed}");
        let mut endings = same_name.iter().filter(|path| path.ends_with(&end));
        endings.next().filter(|_| endings.next().is_none())
    }
}
