//! Facts that come from the graph of commits.

use std::collections::BTreeSet;

use git2::{ErrorCode, Oid, Repository};
use mergegate_policy::{Claim, find_claims};

use super::Request;
use crate::git::{GitError, Source, commit_id};

/// Never empty. Histories that cross have several.
pub(super) fn merge_bases(repo: &Repository, head: Oid, target: Oid) -> Result<Vec<Oid>, GitError> {
    let bases = match repo.merge_bases(head, target) {
        Ok(bases) => bases.to_vec(),
        Err(error) if error.code() == ErrorCode::NotFound => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    if repo.is_shallow() && (bases.is_empty() || history_is_cut(repo, [head, target], &bases)?) {
        return Err(GitError::Shallow);
    }
    if bases.is_empty() { Err(GitError::Unrelated) } else { Ok(bases) }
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

fn commits_between<'a>(
    repo: &'a Repository,
    tips: &[Oid],
    known: &[Oid],
) -> Result<git2::Revwalk<'a>, git2::Error> {
    let mut walk = repo.revwalk()?;
    tips.iter().try_for_each(|tip| walk.push(*tip))?;
    known.iter().try_for_each(|commit| walk.hide(*commit))?;
    Ok(walk)
}

/// The claims in the messages of the commits that have not landed.
pub(super) fn commit_claims(repo: &Repository, request: &Request) -> Result<BTreeSet<Claim>, GitError> {
    let landed = [commit_id(&request.target)?, commit_id(&request.trusted)?];
    let mut claims = BTreeSet::new();
    for commit in commits_between(repo, &[commit_id(&request.head)?], &landed)? {
        let commit = repo.find_commit(commit?)?;
        claims.extend(find_claims(
            &String::from_utf8_lossy(commit.message_bytes()),
            request.repository.as_deref(),
        ));
    }
    Ok(claims)
}

/// The trace that the commit's last `Traceparent:` line names. Its author wrote that, so it only links spans.
pub fn traceparent_of(source: &Source, commit: &str) -> Option<String> {
    let repo = source.open().ok()?;
    let commit = repo.find_commit(commit_id(commit).ok()?).ok()?;
    let message = String::from_utf8_lossy(commit.message_bytes()).to_ascii_lowercase();
    let value = message.lines().rev().find_map(|line| line.trim().strip_prefix("traceparent:"))?.trim();
    let is_hex = value.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    (is_hex && value.split('-').map(str::len).eq([2, 32, 16, 2])).then(|| value.to_owned())
}
