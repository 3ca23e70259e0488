//! Merges a head into a tip in memory. Nothing is written to the repository.

use git2::{Oid, Repository};
use mergegate_core::RepoPath;

use crate::error::GitError;
use crate::folder::{Entry, Folder, Mode};
use crate::listing::Listing;

const BEFORE_THE_DISK: i32 = 1000;

pub(crate) fn merged(repo: &Repository, head: Oid, tip: Oid) -> Result<Listing, GitError> {
    // First, since they refuse the trees that a merge would never finish.
    let (own, onto) = (Listing::of_commit(repo, head)?, Listing::of_commit(repo, tip)?);
    for base in repo.merge_bases(head, tip)?.iter() {
        Listing::of_commit(repo, *base)?;
    }
    // As a bare repository, so that no attribute of a working tree picks a merge driver that GitHub lacks.
    let scratch = Repository::open_bare(repo.path())?;
    let objects = scratch.odb()?;
    objects.add_new_mempack_backend(BEFORE_THE_DISK)?;
    scratch.set_index(&mut git2::Index::new()?)?;
    let mut index = scratch.merge_commits(&scratch.find_commit(tip)?, &scratch.find_commit(head)?, None)?;
    if index.has_conflicts() {
        let sides = index.conflicts()?.flatten().filter_map(|it| it.our.or(it.their).or(it.ancestor));
        return Err(GitError::Conflict(sides.map(|side| RepoPath::from_git(&side.path)).collect()));
    }
    let mut merged =
        Listing { root: Folder::load(&scratch, index.write_tree_to(&scratch)?)?, ..Listing::default() };
    let stored = repo.odb()?;
    for path in merged.differences(&onto) {
        let is_new = |entry: &Entry| own.get(&path) != Some(*entry) && !stored.exists(entry.id);
        if let Some(entry) = merged.get(&path).filter(|entry| entry.mode != Mode::Submodule && is_new(entry))
        {
            merged.made_here.insert(entry.id, scratch.find_blob(entry.id)?.content().into());
        }
    }
    Ok(merged)
}
