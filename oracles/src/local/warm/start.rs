//! How far `cache` folders can be believed after a change to one file.

use std::sync::LazyLock;

use git2::Repository;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::git::{GitError, Listing, Mode};

/// Their build tools record every such file that goes into a build.
const TRACKED: &[&str] = &["rs", "go"];
/// A compiler is given each by name, unless another file includes it.
const COMPILED: &[&str] = &["c", "cc", "cpp", "cxx"];
const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx", "inc"];
/// These may be read behind a build tool's back, but do not say what is built.
const DATA: &[&str] = &["md", "rst", "snap", "stderr", "stdout", "html", "css", "sql", "csv", "png", "svg"];
const BUILD_SCRIPT: &str = "build.rs";

static INCLUDES_A_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    // An include by a macro's name could be of anything.
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*([<"][^\n]*\.(c|cc|cpp|cxx)[>"]|[A-Za-z])"#)
        .expect("the pattern is a valid constant")
});

/// Ordered from most to least trusting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Start {
    /// Only the changed files are newer than the folders.
    Incremental,
    /// Every tracked file is, so only what was built from dependencies is of use.
    Touched,
    Cold,
}

/// Ways in which a project's build reads files that its build tool does not know of.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Habits {
    /// Cargo reruns one only for the files that it declares, whatever their times.
    has_build_script: bool,
    includes_sources: bool,
}

impl Habits {
    pub(super) fn of(repo: &Repository, files: &Listing) -> Result<Self, GitError> {
        let mut habits = Self::default();
        for (path, entry) in files.named().filter(|(_, entry)| entry.mode != Mode::Submodule) {
            let (name, extension) = name_and_extension(&path);
            habits.has_build_script |= name == BUILD_SCRIPT;
            if !habits.includes_sources && (COMPILED.contains(&extension) || HEADERS.contains(&extension)) {
                habits.includes_sources = INCLUDES_A_SOURCE.is_match(&files.content(repo, entry)?);
            }
        }
        Ok(habits)
    }

    pub(super) fn start_after(self, path: &[u8], built_from: &Listing, files: &Listing) -> Start {
        let text = String::from_utf8_lossy(path);
        let (name, extension) = name_and_extension(&text);
        let is_seen =
            TRACKED.contains(&extension) || (COMPILED.contains(&extension) && !self.includes_sources);
        let is_known = [TRACKED, COMPILED, HEADERS, DATA].iter().any(|kind| kind.contains(&extension));
        match [built_from, files].map(|side| side.get(path).map(|entry| entry.mode)) {
            _ if name == BUILD_SCRIPT || (self.has_build_script && extension != "rs") => Start::Cold,
            [Some(Mode::File), Some(Mode::File)] if is_seen => Start::Incremental,
            // A new file can shadow an old one, or clash with it, where no recorded dependency names it.
            [Some(Mode::File) | None, Some(Mode::File)] if is_known => Start::Touched,
            // What was built from a removed file, or by a removed rule, would still be there.
            _ => Start::Cold,
        }
    }
}

fn name_and_extension(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name, name.rsplit_once('.').map_or("", |(_, extension)| extension))
}
