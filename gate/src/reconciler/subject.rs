//! One read of a repository's live state.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use mergegate_policy::{Claim, find_claims};

use super::{Parts, Trouble};
use crate::check::check_name;
use crate::github::{CheckKey, RepoRef};

/// All that one check rests on, as far as GitHub's API and the store tell it. Git tells the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Subject {
    pub(super) key: CheckKey,
    pub(super) target: Branch,
    pub(super) trusted: Branch,
    /// The open pull requests with this head and target. Never empty.
    pub(super) members: Vec<Member>,
    pub(super) reruns: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Branch {
    pub(super) name: String,
    pub(super) tip: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) number: u64,
    pub(super) claims: BTreeSet<Claim>,
    pub(super) from_fork: bool,
}

pub(super) struct Snapshot {
    pub(super) clone_url: String,
    pub(super) subjects: BTreeMap<CheckKey, Subject>,
}

pub(super) async fn read_snapshot(parts: &Parts, repo: &RepoRef) -> Result<Snapshot, Trouble> {
    let repository = parts.github.repository(repo).await?;
    let mut tips: BTreeMap<String, Option<String>> = BTreeMap::new();
    let mut subjects: BTreeMap<CheckKey, Subject> = BTreeMap::new();
    for pull in parts.github.open_pulls(repo).await? {
        for name in [&pull.target, &repository.default_branch] {
            if !tips.contains_key(name) {
                tips.insert(name.clone(), parts.github.branch_tip(repo, name).await?);
            }
        }
        let branch = |name: &String| Branch { name: name.clone(), tip: tips.get(name).cloned().flatten() };
        let key =
            CheckKey { head: pull.head.clone(), name: check_name(&pull.target, &repository.default_branch) };
        let subject = match subjects.entry(key.clone()) {
            Entry::Occupied(shared) => shared.into_mut(),
            Entry::Vacant(first) => first.insert(Subject {
                key,
                target: branch(&pull.target),
                trusted: branch(&repository.default_branch),
                members: Vec::new(),
                reruns: parts.store.reruns(repo.id, pull.head.clone()).await?,
            }),
        };
        let claims = find_claims(&pull.body, Some(&repo.full_name));
        subject.members.push(Member { number: pull.number, claims, from_fork: pull.from_fork });
    }
    Ok(Snapshot { clone_url: repository.clone_url, subjects })
}
