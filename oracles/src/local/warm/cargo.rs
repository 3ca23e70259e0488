//! Tells cargo's own files in a target folder from what tests and scripts have left there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Marks the folder of a profile, such as `target/debug`.
const LOCK: &str = ".cargo-lock";
/// Marks a target folder.
const COMPILER_FACTS: &str = ".rustc_info.json";
/// What cargo keeps track of in a profile. It links the rest there again on every build.
const TRACKED: &[&str] = &[".fingerprint", "build", "deps", "examples", "incremental"];
/// `CARGO_TARGET_TMPDIR`. Cargo creates it only when it compiles a test, so it stays, empty.
const TMP: &str = "tmp";

/// By their paths below the folder that was searched.
pub(super) struct Targets {
    roots: BTreeSet<PathBuf>,
    profiles: BTreeSet<PathBuf>,
}

impl Targets {
    pub(super) fn find(built: &Path) -> Self {
        let (mut roots, mut profiles) = (BTreeSet::new(), BTreeSet::new());
        for entry in WalkDir::new(built).into_iter().flatten() {
            let Some(folder) = entry.path().strip_prefix(built).ok().and_then(Path::parent) else { continue };
            if entry.file_name() == LOCK {
                profiles.insert(folder.to_owned());
                roots.extend(folder.parent().filter(|parent| *parent != Path::new("")).map(Path::to_owned));
            } else if entry.file_name() == COMPILER_FACTS {
                roots.insert(folder.to_owned());
            }
        }
        Self { roots, profiles }
    }

    /// The target folders. One that is the searched folder itself could not be told from the rest of it.
    pub(super) fn into_roots(self) -> BTreeSet<PathBuf> {
        self.roots.into_iter().filter(|root| root != Path::new("")).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.profiles.is_empty()
    }

    /// Also true of the folders above cargo's files, which are removed only when empty.
    pub(super) fn is_leftover(&self, path: &Path) -> bool {
        let is_in = |folders: &BTreeSet<PathBuf>, names: &[&str], path: &Path| {
            names.iter().any(|name| path.ends_with(name))
                && path.parent().is_some_and(|parent| folders.contains(parent))
        };
        let above = || path.ancestors().skip(1);
        let is_cargos = is_in(&self.roots, &[COMPILER_FACTS, "CACHEDIR.TAG", TMP], path)
            || path.ancestors().any(|part| is_in(&self.profiles, TRACKED, part));
        above().any(|folder| is_in(&self.roots, &[TMP], folder))
            || (!is_cargos
                && above().any(|folder| self.roots.contains(folder) || self.profiles.contains(folder)))
    }
}
