//! One read of a repository's live state.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use mergegate_policy::Claim;

use super::bodies::Bodies;
use super::conversation::Conversations;
use super::{Parts, Trouble};
use crate::check::check_name;
use crate::decisions::Hearing;
use crate::github::{CheckKey, Pull, RepoRef};
use crate::store::Decision;

/// All that one check rests on, as far as GitHub's API and the store tell it. Git tells the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Subject {
    pub(super) key: CheckKey,
    pub(super) target: Branch,
    pub(super) trusted: Branch,
    /// The open pull requests with this head and target. Never empty.
    pub(super) members: Vec<Member>,
    pub(super) reruns: u32,
    pub(super) stop: Option<Decision>,
    /// For each task, how many heads failed it before this one.
    pub(super) failed_heads: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Branch {
    pub(super) name: String,
    pub(super) tip: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) own: Claimant,
    /// The same author's older open pull requests, oldest first.
    pub(super) earlier: Vec<Claimant>,
    pub(super) from_fork: bool,
    pub(super) draft: bool,
    pub(super) failed_claims: BTreeSet<String>,
    pub(super) hearing: Hearing,
}

/// Enough of a pull request to find all that it claims.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Claimant {
    pub(super) number: u64,
    pub(super) head: String,
    pub(super) target: Branch,
    /// Those in its body.
    pub(super) claims: BTreeSet<Claim>,
}

pub(super) struct Snapshot {
    pub(super) clone_url: String,
    pub(super) trusted: Branch,
    pub(super) subjects: BTreeMap<CheckKey, Subject>,
    pub(super) pulls: Vec<Pull>,
}

impl Snapshot {
    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.subjects.values().flat_map(|subject| &subject.members)
    }
}

pub(super) async fn read_snapshot(
    parts: &Parts,
    repo: &RepoRef,
    bodies: &mut Bodies,
    conversations: &mut Conversations,
) -> Result<Snapshot, Trouble> {
    let (github, store) = (&parts.github, &parts.store);
    let repository = github.repository(repo).await?;
    let pulls = github.open_pulls(repo).await?;
    conversations.keep_only(&pulls);
    bodies.read(parts, repo, &pulls).await?;
    let mut tips: BTreeMap<&String, Option<String>> = BTreeMap::new();
    for name in pulls.iter().map(|pull| &pull.target).chain([&repository.default_branch]) {
        if let Entry::Vacant(unread) = tips.entry(name) {
            unread.insert(github.branch_tip(repo, name).await?);
        }
    }
    let branch = |name: &String| Branch { name: name.clone(), tip: tips.get(name).cloned().flatten() };
    let trusted = branch(&repository.default_branch);
    let stop = store.stop_over(repo.id).await?;

    let mut subjects: BTreeMap<CheckKey, Subject> = BTreeMap::new();
    let mut by_author: BTreeMap<&str, Vec<Claimant>> = BTreeMap::new();
    for pull in &pulls {
        let key =
            CheckKey { head: pull.head.clone(), name: check_name(&pull.target, &repository.default_branch) };
        let subject = match subjects.entry(key.clone()) {
            Entry::Occupied(shared) => shared.into_mut(),
            Entry::Vacant(first) => first.insert(Subject {
                key,
                target: branch(&pull.target),
                trusted: trusted.clone(),
                members: Vec::new(),
                reruns: store.reruns(repo.id, pull.head.clone()).await?,
                stop: stop.clone(),
                failed_heads: store.failed_heads(repo.id, Some(pull.head.clone())).await?,
            }),
        };
        let claims = bodies.claims(pull.number);
        let own =
            Claimant { number: pull.number, head: pull.head.clone(), target: branch(&pull.target), claims };
        let earlier = by_author.entry(&pull.author.login).or_default();
        subject.members.push(Member {
            own: own.clone(),
            earlier: earlier.clone(),
            from_fork: pull.from_fork,
            draft: pull.draft,
            failed_claims: store.failed_claims(repo.id, pull.number).await?,
            hearing: conversations.hearing(parts, repo, pull).await?,
        });
        earlier.push(own);
    }
    Ok(Snapshot { clone_url: repository.clone_url, trusted, subjects, pulls })
}
