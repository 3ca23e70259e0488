//! Facts that come from the graph of commits.

use std::path::Path;

use git2::{Commit, ErrorCode, Oid, Repository};
use mergegate_core::CommitId;
use mergegate_core::text::decode;

use crate::error::GitError;
use crate::ids::{commit_id, oid};

/// Whether `commit` is `tip` or in its history.
pub fn is_ancestor(repo: &Repository, commit: CommitId, tip: CommitId) -> Result<bool, GitError> {
    Ok(commit == tip || repo.graph_descendant_of(oid(tip), oid(commit))?)
}

/// Never empty. Histories that cross have several.
pub fn merge_bases(repo: &Repository, head: CommitId, target: CommitId) -> Result<Vec<CommitId>, GitError> {
    let (head, target) = (oid(head), oid(target));
    let bases = match repo.merge_bases(head, target) {
        Ok(bases) => bases.to_vec(),
        Err(error) if error.code() == ErrorCode::NotFound => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    if repo.is_shallow() && (bases.is_empty() || history_is_cut(repo, [head, target], &bases)?) {
        return Err(GitError::Shallow);
    }
    if bases.is_empty() { Err(GitError::Unrelated) } else { Ok(bases.into_iter().map(commit_id).collect()) }
}

/// Whether a shallow clone ends between the tips and their bases, where it could hide a nearer base.
fn history_is_cut(repo: &Repository, tips: [Oid; 2], bases: &[Oid]) -> Result<bool, GitError> {
    for commit in commits_between(repo, &tips, bases)? {
        if repo.find_commit(commit?)?.parent_count() == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn commits_between<'a>(
    repo: &'a Repository,
    tips: &[Oid],
    known: &[Oid],
) -> Result<git2::Revwalk<'a>, git2::Error> {
    let mut walk = repo.revwalk()?;
    tips.iter().try_for_each(|tip| walk.push(*tip))?;
    known.iter().try_for_each(|commit| walk.hide(*commit))?;
    Ok(walk)
}

pub fn message_of(repo: &Repository, commit: CommitId) -> Result<String, GitError> {
    Ok(decode(repo.find_commit(oid(commit))?.message_bytes()).into_owned())
}

/// Of the commits that `head` has, and none of `landed`.
pub fn for_each_message(
    repo: &Repository,
    head: CommitId,
    landed: [CommitId; 2],
    mut read: impl FnMut(&str),
) -> Result<(), GitError> {
    for commit in commits_between(repo, &[oid(head)], &landed.map(oid))? {
        read(&message_of(repo, commit_id(commit?))?);
    }
    Ok(())
}

/// The last commit on the first-parent line of `tip` that changed the file. `None` if it lies beyond reach.
pub fn last_change(repo: &Repository, tip: CommitId, path: &str) -> Result<Option<CommitId>, GitError> {
    const MOST_COMMITS: usize = 20_000;
    let content = |commit: &Commit<'_>| match commit.tree()?.get_path(Path::new(path)) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        entry => entry.map(|entry| Some(entry.id())),
    };
    let mut commit = repo.find_commit(oid(tip))?;
    let now = content(&commit)?;
    for _ in 0..MOST_COMMITS {
        if commit.parent_count() == 0 {
            return Ok((!repo.is_shallow()).then(|| commit_id(commit.id())));
        }
        let parent = commit.parent(0)?;
        if content(&parent)? != now {
            return Ok(Some(commit_id(commit.id())));
        }
        commit = parent;
    }
    Ok(None)
}
