//! What `git status` would list after a run, for oracles that must be `clean`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::{DirEntry, WalkDir};

use crate::git::{GitError, Listing, Mode};

/// Each file below `tree`, with its path from there. Links are not followed.
fn files_in(tree: &Path) -> impl Iterator<Item = (PathBuf, DirEntry)> {
    let files =
        WalkDir::new(tree).min_depth(1).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    files.filter_map(move |entry| Some((entry.path().strip_prefix(tree).ok()?.to_owned(), entry)))
}

pub(super) fn untracked(tree: &Path, files: &Listing) -> BTreeSet<String> {
    let untracked = files_in(tree).filter(|(path, _)| files.get(path.as_os_str().as_bytes()).is_none());
    untracked.map(|(path, _)| path.to_string_lossy().into_owned()).collect()
}

/// Tracked files that differ or are gone, and new files that are neither ignored nor the layer's.
pub(super) fn find(
    repo: &Repository,
    tree: &Path,
    files: &Listing,
    layer: Option<&Path>,
) -> Result<BTreeSet<String>, GitError> {
    let ignores = ignore_rules(repo, files)?;
    let mut listed: BTreeSet<PathBuf> = files
        .iter()
        .filter(|(_, entry)| entry.mode != Mode::Submodule)
        .map(|(path, _)| OsStr::from_bytes(&path).into())
        .collect();
    // A tool's cache folder may ignore itself, as pytest's and ruff's do.
    let ignores_itself = |folder: &Path| {
        let rules = tree.join(folder).join(".gitignore");
        let is_small_file =
            fs::symlink_metadata(&rules).is_ok_and(|file| file.is_file() && file.len() < 4096);
        is_small_file && fs::read_to_string(rules).is_ok_and(|text| text.lines().any(|line| line == "*"))
    };
    for (path, found) in files_in(tree) {
        if let Some(tracked) = files.get(path.as_os_str().as_bytes()) {
            if as_git_sees(&found) == Some((tracked.id, tracked.mode)) {
                listed.remove(&path);
            }
            continue;
        }
        let applying = ignores.iter().rev().filter_map(|(folder, rules)| {
            Some(rules.matched_path_or_any_parents(path.strip_prefix(folder).ok()?, false))
        });
        let is_ignored = applying
            .into_iter()
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore());
        let is_the_layers =
            layer.is_some_and(|layer| fs::symlink_metadata(layer.join("tree").join(&path)).is_ok());
        if !is_ignored
            && !is_the_layers
            && !path.ancestors().skip(1).any(|folder| folder != Path::new("") && ignores_itself(folder))
        {
            listed.insert(path);
        }
    }
    Ok(listed.iter().map(|path| path.to_string_lossy().into_owned()).collect())
}

fn as_git_sees(file: &DirEntry) -> Option<(Oid, Mode)> {
    let metadata = file.metadata().ok()?;
    if metadata.is_symlink() {
        return Some((
            Oid::hash_object(ObjectType::Blob, fs::read_link(file.path()).ok()?.as_os_str().as_bytes())
                .ok()?,
            Mode::Link,
        ));
    }
    let mode = if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
    Some((metadata.is_file().then(|| Oid::hash_file(ObjectType::Blob, file.path()))?.ok()?, mode))
}

/// The tracked `.gitignore` files by folder, outer ones first.
fn ignore_rules(repo: &Repository, files: &Listing) -> Result<Vec<(PathBuf, Gitignore)>, GitError> {
    let mut all = Vec::new();
    for (path, entry) in files.iter() {
        let path = Path::new(OsStr::from_bytes(&path));
        if path.ends_with(".gitignore") && matches!(entry.mode, Mode::File | Mode::Executable) {
            let mut rules = GitignoreBuilder::new(".");
            for line in String::from_utf8_lossy(&files.content(repo, entry)?).lines() {
                // git skips a line that it cannot read, too.
                let _ = rules.add_line(None, line);
            }
            all.extend(
                rules.build().ok().map(|rules| (path.parent().unwrap_or(Path::new("")).to_owned(), rules)),
            );
        }
    }
    all.sort_by_key(|(folder, _)| folder.components().count());
    Ok(all)
}
