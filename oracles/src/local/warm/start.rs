//! How far `cache` folders can be believed after a change to one file.

use mergegate_core::{RepoPath, extension, file_name};
use mergegate_git::{Listing, Mode};

use super::habits::{BUILD_SCRIPT, COMPILED, Habits};

const OTHER_SOURCES: &[&str] = &["rs", "go", "h", "hh", "hpp", "hxx", "inc"];
/// These may be read behind a build tool's back, but do not say what is built.
const DATA: &[&str] = &["md", "rst", "snap", "stderr", "stdout", "html", "css", "sql", "csv", "png", "svg"];

/// Ordered from most to least trusting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Start {
    /// Only the changed files are newer than the folders.
    Incremental,
    /// Every tracked file is, so only what was built from dependencies is of use.
    Touched,
    Cold,
}

impl Start {
    pub(super) fn after(path: &[u8], habits: &Habits, built_from: &Listing, files: &Listing) -> Self {
        let text = RepoPath::from_git(path);
        let (name, extension) = (file_name(&text), extension(&text));
        let is_seen = (extension == "rs" && habits.tracks_rust) || habits.compiles_alone(&text);
        let is_known = [COMPILED, OTHER_SOURCES, DATA].iter().any(|kind| kind.contains(&extension));
        match [built_from, files].map(|side| side.get(path).map(|entry| entry.mode)) {
            _ if name == BUILD_SCRIPT || (habits.has_build_script && extension != "rs") => Self::Cold,
            [Some(Mode::File), Some(Mode::File)] if is_seen => Self::Incremental,
            // A new file can shadow an old one, or clash with it, where no recorded dependency names it.
            [Some(Mode::File) | None, Some(Mode::File)] if is_known => Self::Touched,
            // What was built from a removed file, or by a removed rule, would still be there.
            _ => Self::Cold,
        }
    }
}
