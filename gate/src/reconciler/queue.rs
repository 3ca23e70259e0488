//! The entries of the merge queues: those that have a ref, and those that had one and still wait.

use super::error::Result;
use super::parts::Parts;
use crate::github::{GitHubError, MergeGroup, Pull, RepoRef};

pub(super) async fn entries(parts: &Parts, repo: &RepoRef, open: &[Pull]) -> Result<Vec<MergeGroup>> {
    let mut entries = if open.is_empty() { Vec::new() } else { parts.github.merge_groups(repo).await? };
    let known = parts.store.queue_entries(repo.id).await?;
    for entry in known.iter().filter(|entry| open.iter().any(|pull| pull.number == entry.pull)) {
        if entries.iter().all(|shown| shown.pull != entry.pull) && still_waits(parts, repo, entry).await? {
            entries.push(entry.clone());
        }
    }
    if entries.len() != known.len() || entries.iter().any(|entry| !known.contains(entry)) {
        // A full disk must not end the read, which may have a check to withdraw.
        let _ = parts.store.set_queue_entries(repo.id, entries.clone()).await;
    }
    Ok(entries)
}

async fn still_waits(parts: &Parts, repo: &RepoRef, entry: &MergeGroup) -> Result<bool, GitHubError> {
    match parts.github.is_queued(repo, entry).await {
        // To keep one that has left costs a run. To drop one that waits would cancel its check.
        Err(GitHubError::Refused { .. } | GitHubError::Unavailable(_)) => Ok(true),
        answer => answer,
    }
}
