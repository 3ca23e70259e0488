//! Packs what `artifacts` lists, whatever came of the run.

use std::io;
use std::path::{Path, PathBuf};

use mergegate_core::words::some_of;
use mergegate_git::Listing;
use mergegate_policy::Patterns;
use mergegate_sandbox::folders::open_up;

use crate::archive::Archive;
use crate::evidence::Evidence;
use crate::written::{matching, name_of};

/// Tracked files are left out: git has them, and whether they lie in `tree` depends on overlays.
pub(super) fn keep_artifacts(
    evidence: &mut Evidence,
    patterns: &Patterns,
    tree: &Path,
    tracked: &Listing,
) -> io::Result<()> {
    open_up(tree);
    let mut paths: Vec<PathBuf> = matching(tree, patterns).flatten().collect();
    paths.retain(|path| !tracked.has(path.as_os_str().as_encoded_bytes()));
    let (archive, left_out) = Archive::pack(tree, paths)?;
    evidence.artifacts = archive;
    if !left_out.is_empty() {
        let names: Vec<_> = left_out.iter().map(|path| name_of(path)).collect();
        evidence.notes.push(format!(
            "Artifacts past the limit of 50 MiB, or unreadable, are left out: {}.",
            some_of(&names)
        ));
    }
    Ok(())
}
