//! Finds what a run has written to its tree.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mergegate_core::RepoPath;
use mergegate_policy::Patterns;
use walkdir::WalkDir;

/// The files and links below `tree` that `patterns` match. No link is followed.
pub(crate) fn matching<'a>(
    tree: &'a Path,
    patterns: &'a Patterns,
) -> impl Iterator<Item = io::Result<PathBuf>> + 'a {
    let relative = move |entry: walkdir::Result<walkdir::DirEntry>| {
        let entry = entry?;
        let path = entry.path().strip_prefix(tree).map_err(io::Error::other)?;
        let is_kept = entry.file_type().is_file() || entry.file_type().is_symlink();
        Ok((is_kept && patterns.matches(&name_of(path))).then(|| path.to_owned()))
    };
    WalkDir::new(tree)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .map(relative)
        .filter_map(Result::transpose)
}

pub(crate) fn name_of(path: &Path) -> RepoPath {
    RepoPath::from_git(path.as_os_str().as_bytes())
}
