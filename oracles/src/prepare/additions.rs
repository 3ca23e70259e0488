//! Tells a harmless new script or fixture from one that can change a run. Where it cannot tell, the whole edit is held.

mod callers;
mod fixtures;
mod imports;
mod scripts;

use std::cell::Cell;

use mergegate_core::text::decode;
use mergegate_core::{EntryKind, RepoPath, file_name};
use mergegate_git::{Entry, GitError, Listing, Repository};
use mergegate_policy::{ChangedPath, Narrowed, RepoConfig};

use super::paths::Sides;

const MAX_BYTES_READ: usize = 256 << 20;
/// What looking at a file costs, however small it is.
const BYTES_A_FILE: usize = 256;

/// Why a search has no answer.
#[derive(derive_more::From)]
enum Unknown {
    /// A file cannot be parsed, or there is too much to read.
    Unreadable,
    Git(GitError),
}

/// Fills `narrowed` of those `paths` that have `contents`.
pub(super) fn find(
    sides: &Sides<'_>,
    config: &RepoConfig,
    paths: &mut [ChangedPath],
) -> Result<(), GitError> {
    let trees = Trees {
        repo: sides.repo,
        config,
        head: &sides.head,
        base: &sides.bases[0],
        trusted: &sides.trusted,
        budget: Cell::new(MAX_BYTES_READ),
    };
    for changed in paths.iter_mut().filter(|changed| trees.is_plain_file(changed)) {
        let Some(contents) = &changed.contents else { continue };
        let found = match file_name(&changed.path) {
            "package.json" => scripts::judge(&trees, &changed.path, contents),
            "conftest.py" => fixtures::judge(&trees, &changed.path, contents),
            _ => continue,
        };
        changed.narrowed = match found {
            Ok(cause) => Some(cause.map_or(Narrowed::Free, Narrowed::Held)),
            Err(Unknown::Unreadable) => None,
            Err(Unknown::Git(error)) => return Err(error),
        };
    }
    Ok(())
}

struct Trees<'a> {
    repo: &'a Repository,
    config: &'a RepoConfig,
    head: &'a Listing,
    base: &'a Listing,
    trusted: &'a Listing,
    budget: Cell<usize>,
}

impl Trees<'_> {
    /// Whether it has one path, and a program reads there what the gate reads.
    fn is_plain_file(&self, changed: &ChangedPath) -> bool {
        let [base, head] = [self.base, self.head].map(|side| side.get(changed.path.as_bytes()));
        changed.kind == Some(EntryKind::File)
            && changed.aliases.is_empty()
            && base.map_or(head.is_some_and(|head| !head.is_converted()), Entry::is_file)
    }

    fn spend(&self, bytes: usize) -> Result<(), Unknown> {
        self.budget.set(self.budget.get().saturating_sub(bytes));
        if self.budget.get() == 0 { Err(Unknown::Unreadable) } else { Ok(()) }
    }

    /// Empty where there is no file.
    fn text(&self, side: &Listing, path: &str) -> Result<String, Unknown> {
        let Some(entry) = side.get(path.as_bytes()).filter(|entry| entry.is_file()) else {
            return Ok(String::new());
        };
        self.spend(BYTES_A_FILE + side.size_of(self.repo, entry).map_err(GitError::from)?)?;
        Ok(decode(&side.file(self.repo, path.as_bytes())?.unwrap_or_default()).into_owned())
    }

    fn paths(&self, side: &Listing) -> Result<Vec<RepoPath>, Unknown> {
        self.spend(BYTES_A_FILE * side.entries())?;
        Ok(side.named().map(|(path, _)| path).collect())
    }

    /// Shows `visit` each wanted file of the base, and each that the trusted tip has otherwise.
    fn each_landed(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        mut visit: impl FnMut(&RepoPath, &str) -> Result<(), Unknown>,
    ) -> Result<(), Unknown> {
        let newer = self.trusted.differences(self.base).into_iter().map(|path| RepoPath::from_git(&path));
        for (side, paths) in [(self.base, self.paths(self.base)?), (self.trusted, newer.collect())] {
            for path in paths.iter().filter(|path| is_wanted(path)) {
                visit(path, &self.text(side, path)?)?;
            }
        }
        Ok(())
    }
}

/// With its last `/`, and empty for the root.
fn folder_of(path: &str) -> &str {
    path.strip_suffix(file_name(path)).unwrap_or_default()
}

/// Whether `word` stands in `text` with no letter, digit or `_` beside it.
fn has_word(text: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
