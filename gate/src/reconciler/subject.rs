//! What one read of a repository found.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mergegate_core::{CommitId, Digest};
use mergegate_git::Wanted;
use mergegate_policy::Claim;
use serde::Serialize;

use super::error::ClaimsUnknown;
use crate::check::SHADOW_CHECK;
use crate::decision::Decision;
use crate::github::{CheckKey, Pull, RepoRef};
use crate::hearing::Hearing;

/// A repository as GitHub's API and the store showed it.
pub(super) struct RepoView {
    pub(super) repo: RepoRef,
    pub(super) clone_url: String,
    pub(super) private: bool,
    pub(super) default_branch: Branch,
    pub(super) stop: Option<Decision>,
    pub(super) subjects: BTreeMap<CheckKey, Arc<Subject>>,
    pub(super) pulls: Vec<Pull>,
    /// By pull request. They are no part of a subject, so that no request for advice is among a verdict's facts.
    pub(super) review_requests: BTreeMap<u64, Vec<String>>,
}

/// All that one check rests on, as far as GitHub's API and the store tell it. Git tells the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Subject {
    pub(super) key: CheckKey,
    pub(super) default_branch: Branch,
    /// The open pull requests that share this check. Empty only for a merge group.
    pub(super) members: Vec<Member>,
    pub(super) group: Option<Group>,
    /// Only a private repository may have private submodules.
    pub(super) private: bool,
    pub(super) reruns: u32,
    pub(super) stop: Option<Decision>,
}

/// A head that a merge queue has made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Group {
    /// With the number of the last pull request in it.
    pub(super) own: Claimant,
    /// The whole queue, each with its entry's commit. Git tells which of them are in this group.
    pub(super) queue: Vec<(CommitId, Member)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(super) struct Branch {
    pub(super) name: String,
    pub(super) tip: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) own: Claimant,
    pub(super) earlier: Earlier,
    pub(super) draft: bool,
    pub(super) failed_claims: BTreeSet<String>,
    /// For each task, how many heads failed it before this one.
    pub(super) failed_heads: BTreeMap<String, u32>,
    pub(super) hearing: Hearing,
}

/// Enough of a pull request to fetch it, and to find all that it claims.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(super) struct Claimant {
    pub(super) number: u64,
    pub(super) head: CommitId,
    /// The ref that should lead to its head.
    pub(super) reference: String,
    pub(super) target: Branch,
    pub(super) from_fork: bool,
    /// Those in its body.
    pub(super) claims: Claims,
}

pub(super) type Claims = Result<BTreeSet<Claim>, ClaimsUnknown>;

/// The same author's older open pull requests. One list serves all of theirs, since a bot can have hundreds.
#[derive(Debug, Clone, Default)]
pub(super) struct Earlier {
    all: Arc<[Claimant]>,
    count: usize,
    digest: Option<Digest>,
}

impl Subject {
    pub(super) fn is_shadow(&self) -> bool {
        self.key.name == SHADOW_CHECK
    }

    /// Its first pull request, or else its merge group. There is always one.
    pub(super) fn claimant(&self) -> Option<&Claimant> {
        self.members.first().map(|member| &member.own).or(self.group.as_ref().map(|group| &group.own))
    }

    fn hearings(&self) -> impl Iterator<Item = &Hearing> {
        let queued = self.group.iter().flat_map(|group| &group.queue).map(|(_, member)| member);
        self.members.iter().chain(queued).map(|member| &member.hearing)
    }

    /// Whether an approval or a waiver that `earlier` had is taken back.
    pub(super) fn has_lost_a_decision_of(&self, earlier: &Self) -> bool {
        self.hearings().any(|now| {
            earlier.hearings().any(|then| then.pull == now.pull && now.has_lost_a_decision_of(then))
        })
    }
}

impl Claimant {
    pub(super) fn wanted(&self) -> Wanted {
        Wanted { commit: self.head, reference: self.reference.clone() }
    }
}

impl Earlier {
    /// Each of one author's pull requests, oldest first, with those before it.
    pub(super) fn of_each(all: Arc<[Claimant]>) -> Vec<(Claimant, Self)> {
        let mut digest = None;
        let with_earlier = |(count, own): (usize, &Claimant)| {
            let earlier = Self { all: Arc::clone(&all), count, digest };
            digest = Some(Digest::of(&(digest, own)));
            (own.clone(), earlier)
        };
        all.iter().enumerate().map(with_earlier).collect()
    }

    /// Oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Claimant> {
        self.all.iter().take(self.count)
    }
}

impl PartialEq for Earlier {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Earlier {}
