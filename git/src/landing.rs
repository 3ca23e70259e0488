//! How a pull request's change sits in the history of the branch that it merged into.

use std::collections::HashSet;

use git2::{Commit, Oid, Repository};
use mergegate_core::CommitId;

use crate::error::GitError;
use crate::history::{commits_between, message_of};
use crate::ids::{commit_id, oid};
use crate::source::Source;

/// How far a walk goes, through a rebased series or through what came after it.
const MOST_COMMITS: usize = 5000;
const REVERTS: &str = "This reverts commit ";

#[derive(Debug, Clone)]
pub struct Landing {
    source: Source,
    /// The branch's tip just before the merge, and just after it.
    pub before: CommitId,
    pub after: CommitId,
}

impl Landing {
    /// `head` tells a rebased series from a squash, where this repository has it.
    pub fn of(source: &Source, commit: CommitId, head: CommitId) -> Result<Self, GitError> {
        let repo = source.open()?;
        let merged = repo.find_commit(oid(commit))?;
        let mut before = merged.parent(0)?;
        if let Ok(mut original) = repo.find_commit(oid(head)) {
            let mut copy = merged;
            for _ in 0..MOST_COMMITS {
                if copy.parent_count() != 1 || copy.id() == original.id() || !is_copy(&copy, &original) {
                    break;
                }
                before = copy.parent(0)?;
                (copy, original) = (before.clone(), original.parent(0).unwrap_or(before.clone()));
            }
        }
        Ok(Self { source: source.clone(), before: commit_id(before.id()), after: commit })
    }

    /// Whether `tip` has lost the change: a later commit says that it reverts it, or every file is as before.
    pub fn is_reverted_at(&self, tip: CommitId) -> Result<bool, GitError> {
        let repo = self.source.open()?;
        let (before, after, tip) = (oid(self.before), oid(self.after), oid(tip));
        let (changed, changed_since) =
            (changed_paths(&repo, before, after)?, changed_paths(&repo, before, tip)?);
        if tip != after && !changed.is_empty() && changed.is_disjoint(&changed_since) {
            return Ok(true);
        }
        let says_so = format!("{REVERTS}{after}");
        for commit in commits_between(&repo, &[tip], &[after])?.take(MOST_COMMITS) {
            if message_of(&repo, commit_id(commit?))?.contains(&says_so) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The commits that the newest ones of `tip` say they revert, unless that was reverted in turn.
pub fn reverted_commits(source: &Source, tip: CommitId) -> Result<HashSet<CommitId>, GitError> {
    let (repo, mut reverted) = (source.open()?, HashSet::new());
    for commit in commits_between(&repo, &[oid(tip)], &[])?.take(MOST_COMMITS) {
        let commit = commit_id(commit?);
        if !reverted.contains(&commit) {
            let message = message_of(&repo, commit)?;
            let named =
                message.split(REVERTS).skip(1).filter_map(|rest| rest.get(..40)?.parse::<CommitId>().ok());
            reverted.extend(named);
        }
    }
    Ok(reverted)
}

/// A rebase keeps a commit's message and its author's date.
fn is_copy(copy: &Commit<'_>, original: &Commit<'_>) -> bool {
    copy.message_bytes() == original.message_bytes() && copy.author().when() == original.author().when()
}

fn changed_paths(repo: &Repository, from: Oid, to: Oid) -> Result<HashSet<Vec<u8>>, git2::Error> {
    let (from, to) = (repo.find_commit(from)?.tree()?, repo.find_commit(to)?.tree()?);
    let diff = repo.diff_tree_to_tree(Some(&from), Some(&to), None)?;
    Ok(diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(<[u8]>::to_vec)).collect())
}
