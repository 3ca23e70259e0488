//! What to judge, and what its commits say by themselves.

use std::collections::BTreeSet;

use mergegate_core::CommitId;
use mergegate_git::{GitError, Source, for_each_message, merge_bases, message_of};
use mergegate_policy::{Claim, Context, find_claims};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub head: CommitId,
    /// The tip of the branch that the head would merge into.
    pub target: CommitId,
    /// In a merge group, the entry before the head.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<CommitId>,
    /// The tip that policy and tasks come from.
    pub trusted: CommitId,
    /// Claims besides those in the commit messages.
    pub claims: BTreeSet<Claim>,
    /// The claims of the author's older open pull requests, oldest first.
    pub earlier_claims: Vec<Claim>,
    /// `owner/name`, where known.
    pub repository: Option<String>,
    pub context: Context,
    /// No earlier pass may stand in for a run.
    pub fresh: bool,
    /// No `cache` folder starts warm.
    pub cold: bool,
}

impl Request {
    /// With no claim but those in the commit messages.
    pub fn new(head: CommitId, target: CommitId, trusted: CommitId, context: Context) -> Self {
        Self {
            head,
            target,
            ahead: None,
            trusted,
            claims: BTreeSet::new(),
            earlier_claims: Vec::new(),
            repository: None,
            context,
            fresh: false,
            cold: false,
        }
    }
}

/// Its own claims, and those in the messages of the commits that have not landed.
pub fn claims_of(source: &Source, request: &Request) -> Result<BTreeSet<Claim>, GitError> {
    let mut claims = request.claims.clone();
    for_each_message(&source.open()?, request.head, [request.target, request.trusted], |message| {
        claims.extend(find_claims(message, request.repository.as_deref()));
    })?;
    Ok(claims)
}

/// The merge base of two commits.
pub fn base_of(source: &Source, head: CommitId, target: CommitId) -> Result<CommitId, GitError> {
    Ok(merge_bases(&source.open()?, head, target)?[0])
}

/// The trace that the commit's last `Traceparent:` line names. Its author wrote that, so it only links spans.
pub fn traceparent_of(source: &Source, commit: CommitId) -> Option<String> {
    let message = message_of(&source.open().ok()?, commit).ok()?.to_ascii_lowercase();
    let value = message.lines().rev().find_map(|line| line.trim().strip_prefix("traceparent:"))?.trim();
    let is_hex = value.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    (is_hex && value.split('-').map(str::len).eq([2, 32, 16, 2])).then(|| value.to_owned())
}
