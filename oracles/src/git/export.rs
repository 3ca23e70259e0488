//! A `.git` for one commit: that commit, its recent history, and nothing else of the repository.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use git2::{Oid, Repository, RepositoryInitOptions};

use super::{GitError, Listing, commit_id};

const COMMITS_OF_HISTORY: usize = 100;

/// Fills the empty folder `root` with a `.git`. It has no branch, tag or remote: those could move.
pub(crate) fn export_git(repo: &Repository, commit: &str, root: &Path) -> Result<(), GitError> {
    let head = commit_id(commit)?;
    let (mut commits, mut known) = (vec![repo.find_commit(head)?], HashSet::from([head]));
    let mut cut_at: Vec<Oid> = Vec::new();
    let mut pack = repo.packbuilder()?;
    pack.set_threads(1);
    // Held, so that the next one is read only where it differs.
    let mut last_tree = Listing::of_commit(repo, head)?;
    let mut next = 0;
    while let Some(commit) = commits.get(next).cloned() {
        next += 1;
        pack.insert_commit(commit.id())?;
        let parents: Vec<_> = commit.parents().filter(|parent| !known.contains(&parent.id())).collect();
        // A shallow clone hides the parents that the object itself still names.
        let named = commit
            .raw_header_bytes()
            .split(|byte| *byte == b'\n')
            .filter(|line| line.starts_with(b"parent "))
            .count();
        // Packing walks every path, so a tree past the limits would never be finished.
        let mut is_sound = |parent: &git2::Commit<'_>| {
            Listing::of_commit(repo, parent.id()).map(|tree| last_tree = tree).is_ok()
        };
        if commits.len() + parents.len() > COMMITS_OF_HISTORY
            || commit.parents().count() < named
            || !parents.iter().all(&mut is_sound)
        {
            cut_at.push(commit.id());
        } else {
            known.extend(parents.iter().map(git2::Commit::id));
            commits.extend(parents);
        }
    }
    drop(last_tree);
    let exported = Repository::init_opts(root, RepositoryInitOptions::new().external_template(false))?;
    pack.write(&exported.path().join("objects/pack"), 0o444)?;
    if !cut_at.is_empty() {
        fs::write(
            exported.path().join("shallow"),
            cut_at.iter().map(|id| format!("{id}\n")).collect::<String>(),
        )?;
    }
    fs::write(exported.path().join("HEAD"), format!("{head}\n"))?;
    let mut index = exported.index()?;
    index.read_tree(&exported.find_commit(head)?.tree()?)?;
    Ok(index.write()?)
}
