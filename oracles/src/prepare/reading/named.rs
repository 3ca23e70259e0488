//! Faults in the code that some tests name, in what that code uses, and then in the rest of what they import.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use mergegate_core::{Fault, Language, RepoPath, folders_of, parent};
use mergegate_git::GitError;
use mergegate_syntax::Definition;

use super::files::{Files, stem};
use super::tests::Uses;
use super::{MOST_FAULTS, in_turns};

const MOST_FILES: usize = 40;
/// How many calls away from a test a fault may be.
const DEPTH: usize = 3;
/// A name with more definitions than this says too little.
const MOST_NAMESAKES: usize = 4;
/// So that a test of one large function leaves some of the budget to what that calls.
const MOST_AT_FIRST: usize = 24;

pub(super) fn faults(files: &Files<'_>, tests: &[Uses]) -> Result<Vec<Fault>, GitError> {
    if tests.is_empty() {
        return Ok(Vec::new());
    }
    let mut definitions: Vec<(Kinship, &RepoPath, Definition)> = Vec::new();
    for (kinship, path) in candidates(files, tests)? {
        let found = files.head(path)?.code().map(|code| code.definitions()).unwrap_or_default();
        definitions.extend(found.into_iter().map(|definition| (kinship, path, definition)));
    }
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, (_, _, definition)) in definitions.iter().enumerate().filter(|(_, it)| !it.2.spots.is_empty()) {
        definition.names.iter().for_each(|name| by_name.entry(name).or_default().push(at));
    }
    let mut seen = HashSet::new();
    let mut look_up = |names: Vec<&String>| {
        let found = names.into_iter().filter_map(|name| by_name.get(name.as_str()));
        Vec::from_iter(
            found.flat_map(|all| all.iter().take(MOST_NAMESAKES)).copied().filter(|at| seen.insert(*at)),
        )
    };
    let is_defined = |name: &&String| by_name.contains_key(name.as_str());
    let mut levels =
        vec![look_up(in_turns(tests.iter().map(|(_, uses)| uses.iter().filter(is_defined).collect())))];
    for depth in 0..DEPTH {
        levels.push(look_up(levels[depth].iter().flat_map(|at| &definitions[*at].2.uses).collect()));
    }
    let imported =
        (0..definitions.len()).filter(|at| definitions[*at].0 < Kinship::None && !seen.contains(at));
    levels.push(imported.collect());

    let (mut first, mut later) = (Vec::new(), Vec::new());
    for level in levels {
        let spots =
            |at: usize| Vec::from_iter(definitions[at].2.spots.iter().map(|spot| (definitions[at].1, spot)));
        let mut spots = in_turns(level.into_iter().map(spots));
        later.extend(spots.split_off(spots.len().min(MOST_AT_FIRST)));
        first.extend(spots);
    }
    // What the tests themselves name comes before the far ends of it.
    let far = first.split_off(first.len().min(MOST_AT_FIRST * 3 / 2));
    let mut faults = Vec::new();
    for (path, spot) in first.into_iter().chain(in_turns([later, far])).take(MOST_FAULTS) {
        faults.extend(files.head(path)?.code().map(|code| code.fault(spot)));
    }
    Ok(faults)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Namesake,
    Imported,
    None,
}

/// The source files that the tests are most likely to run.
fn candidates<'f>(files: &'f Files<'_>, tests: &[Uses]) -> Result<Vec<(Kinship, &'f RepoPath)>, GitError> {
    let homes: BTreeSet<&RepoPath> = tests.iter().map(|(path, _)| path).collect();
    let mut imported = HashSet::new();
    for home in &homes {
        for file in [files.base(home)?, files.head(home)?] {
            imported
                .extend(file.code().into_iter().flat_map(|code| code.imported_words()).map(str::to_owned));
        }
    }
    let family = |path: &str| Language::of(path).map(Language::family);
    let families = Vec::from_iter(homes.iter().map(|home| family(home)));
    let (stems, folders): (HashSet<&str>, HashSet<&str>) =
        homes.iter().map(|it| (stem(it), parent(it))).unzip();
    // The longer the way that it shares with a test, the nearer it is.
    let above: HashSet<&str> = homes.iter().flat_map(|home| folders_of(home)).collect();
    let mut ranked = BTreeMap::new();
    for path in files.sources().filter(|path| families.contains(&family(path))) {
        let kinship = match stem(path) {
            stem if stems.contains(stem) => Kinship::Namesake,
            stem if imported.contains(stem) || folders.contains(parent(path)) => Kinship::Imported,
            _ => Kinship::None,
        };
        let shared = folders_of(path).filter(|folder| above.contains(folder)).count();
        ranked.insert((kinship, std::cmp::Reverse(shared), path), kinship);
    }
    Ok(ranked.into_iter().take(MOST_FILES).map(|((.., path), kinship)| (kinship, path)).collect())
}
