//! What `git status` would list in a folder that has no `.git`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use mergegate_core::RepoPath;
use mergegate_core::text::decode;
use walkdir::{DirEntry, WalkDir};

use crate::error::GitError;
use crate::folder::{Entry, Mode};
use crate::listing::Listing;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

/// Each file below `tree`, with its path from there. Links are not followed.
fn files_in(tree: &Path) -> impl Iterator<Item = (PathBuf, DirEntry)> {
    let files =
        WalkDir::new(tree).min_depth(1).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    files.filter_map(move |entry| Some((entry.path().strip_prefix(tree).ok()?.to_owned(), entry)))
}

pub fn untracked(tree: &Path, files: &Listing) -> BTreeSet<RepoPath> {
    let untracked = files_in(tree).filter(|(path, _)| files.get(path.as_os_str().as_bytes()).is_none());
    untracked.map(|(path, _)| RepoPath::from_git(path.as_os_str().as_bytes())).collect()
}

/// Tracked files that differ or are gone, and new files that are neither ignored nor among those `given`.
/// `tree` is the top of an overlay, and lies on the folders `beneath`, topmost first, and then on `given`.
pub fn changes(
    repo: &Repository,
    tree: &Path,
    files: &Listing,
    beneath: &[PathBuf],
    given: Option<&Path>,
) -> Result<BTreeSet<RepoPath>, GitError> {
    let stack = [tree].into_iter().chain(beneath.iter().map(PathBuf::as_path)).chain(given).collect();
    let mut ignores = Ignores { stack, files, by_folder: HashMap::new() };
    let tracked = files.iter().filter(|(_, entry)| entry.mode != Mode::Submodule);
    let mut listed: BTreeSet<PathBuf> = tracked.map(|(path, _)| OsStr::from_bytes(&path).into()).collect();
    for (path, found) in files_in(tree) {
        if let Some(tracked) = files.get(path.as_os_str().as_bytes()) {
            if is_unchanged(repo, files, tracked, &found)? {
                listed.remove(&path);
            }
        } else if given.is_none_or(|given| given.join(&path).symlink_metadata().is_err())
            && !ignores.has(&path)
        {
            listed.insert(path);
        }
    }
    Ok(listed.iter().map(|path| RepoPath::from_git(path.as_os_str().as_bytes())).collect())
}

fn is_unchanged(
    repo: &Repository,
    files: &Listing,
    tracked: Entry,
    found: &DirEntry,
) -> Result<bool, GitError> {
    let Ok(metadata) = found.metadata() else { return Ok(false) };
    if metadata.is_symlink() {
        let target = fs::read_link(found.path()).unwrap_or_default();
        let id = Oid::hash_object(ObjectType::Blob, target.as_os_str().as_bytes())?;
        return Ok((tracked.mode, tracked.id) == (Mode::Link, id));
    }
    let mode = if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
    Ok(metadata.is_file() && mode == tracked.mode && files.is_on_disk(repo, tracked, found.path())?)
}

/// The `.gitignore` files as the run saw them: tracked, from `setup`, in a `cache` folder, or its own.
struct Ignores<'a> {
    /// The folders of the overlay, topmost first.
    stack: Vec<&'a Path>,
    files: &'a Listing,
    by_folder: HashMap<PathBuf, Gitignore>,
}

impl Ignores<'_> {
    /// As in git, the nearest file decides, and nothing below an ignored folder can be brought back.
    fn has(&mut self, file: &Path) -> bool {
        let mut way: Vec<&Path> = file.ancestors().collect();
        way.reverse();
        (1..way.len()).any(|depth| {
            let verdicts = way[..depth].iter().rev().filter_map(|folder| {
                let verdict =
                    self.rules(folder).matched(way[depth].strip_prefix(folder).ok()?, way[depth] != file);
                (!verdict.is_none()).then(|| verdict.is_ignore())
            });
            verdicts.take(1).any(|is_ignored| is_ignored)
        })
    }

    fn rules(&mut self, folder: &Path) -> &Gitignore {
        self.by_folder.entry(folder.to_owned()).or_insert_with(|| {
            let path = folder.join(".gitignore");
            // A run must not excuse all that it leaves with one new file at the top.
            let skips_the_run = folder == Path::new("") && !self.files.has(b".gitignore");
            let mut stack = self.stack.iter().skip(usize::from(skips_the_run));
            let text = stack.find_map(|root| read_plain_file(root, &path)).unwrap_or_default();
            let mut rules = GitignoreBuilder::new(".");
            for line in decode(&text).lines() {
                // git skips a line that it cannot read, too.
                let _ = rules.add_line(None, line);
            }
            rules.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }
}

/// `None` where `root` has nothing at `path`. No link is followed, and what is no small file reads as empty.
fn read_plain_file(root: &Path, path: &Path) -> Option<Vec<u8>> {
    let found = root.join(path).symlink_metadata().ok()?;
    let is_folder = |folder: &Path| root.join(folder).symlink_metadata().is_ok_and(|found| found.is_dir());
    let is_plain =
        found.is_file() && found.len() <= MAX_IGNORE_FILE_BYTES && path.ancestors().skip(1).all(is_folder);
    Some(is_plain.then(|| fs::read(root.join(path)).ok()).flatten().unwrap_or_default())
}
