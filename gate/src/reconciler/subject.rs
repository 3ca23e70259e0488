//! One read of a repository's live state.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mergegate_policy::digest;
use serde::Serialize;

use super::Trouble;
use super::bodies::Claims;
use super::fetcher::Fetcher;
use super::keeper::Keeper;
use crate::check::SHADOW_CHECK;
use crate::decisions::Hearing;
use crate::github::{CheckKey, MergeGroup, Pull};
use crate::store::Decision;

/// All that one check rests on, as far as GitHub's API and the store tell it. Git tells the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Subject {
    pub(super) key: CheckKey,
    pub(super) default_branch: Branch,
    /// The open pull requests that share this check. Empty only for a merge group.
    pub(super) members: Vec<Member>,
    pub(super) group: Option<Group>,
    pub(super) reruns: u32,
    pub(super) stop: Option<Decision>,
    /// For each task, how many heads failed it before this one.
    pub(super) failed_heads: BTreeMap<String, u32>,
}

/// A head that a merge queue has made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Group {
    /// With the number of the last pull request in it.
    pub(super) own: Claimant,
    /// The whole queue, each with its entry's commit. Git tells which of them are in this group.
    pub(super) queue: Vec<(String, Member)>,
}

impl Subject {
    /// Each has the subject's head. There is always one.
    pub(super) fn claimants(&self) -> impl Iterator<Item = &Claimant> {
        self.members.iter().map(|member| &member.own).chain(self.group.iter().map(|group| &group.own))
    }

    pub(super) fn is_shadow(&self) -> bool {
        self.key.name == SHADOW_CHECK
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(super) struct Branch {
    pub(super) name: String,
    pub(super) tip: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) own: Claimant,
    pub(super) earlier: Earlier,
    pub(super) from_fork: bool,
    pub(super) draft: bool,
    pub(super) failed_claims: BTreeSet<String>,
    pub(super) hearing: Hearing,
}

/// The same author's older open pull requests. One list serves all of theirs, since a bot can have hundreds.
#[derive(Debug, Clone)]
pub(super) struct Earlier {
    all: Arc<[Claimant]>,
    count: usize,
    digest: String,
}

impl Earlier {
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

/// Enough of a pull request to find all that it claims.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(super) struct Claimant {
    pub(super) number: u64,
    pub(super) head: String,
    /// The ref that should lead to its head.
    pub(super) reference: String,
    pub(super) target: Branch,
    /// Those in its body.
    pub(super) claims: Claims,
}

pub(super) struct Snapshot {
    pub(super) clone_url: String,
    pub(super) private: bool,
    pub(super) default_branch: Branch,
    pub(super) subjects: BTreeMap<CheckKey, Subject>,
    pub(super) pulls: Vec<Pull>,
}

impl Snapshot {
    pub(super) fn heads(&self) -> BTreeSet<&str> {
        self.subjects.keys().map(|key| key.head.as_str()).collect()
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.subjects.values().flat_map(|subject| &subject.members)
    }
}

impl Keeper {
    pub(super) async fn read_snapshot(&mut self) -> Result<Snapshot, Trouble> {
        let (parts, github, store) = (&*self.parts, &self.parts.github, &self.parts.store);
        let repository = github.repository(&self.repo).await?;
        self.repo.full_name.clone_from(&repository.full_name);
        let repo = &self.repo;
        if let Err(error) = store.put_repository(repo.clone(), repository.private, parts.clock.now()).await {
            tracing::warn!(repository = repo.full_name, %error, "could not note a repository's name and visibility");
        }
        let pulls = github.open_pulls(repo).await?;
        let entries = if pulls.is_empty() { Vec::new() } else { github.merge_groups(repo).await? };
        self.conversations.keep_only(&pulls);
        self.bodies.read(parts, repo, &pulls).await?;
        let mut tips: BTreeMap<&String, Option<String>> = BTreeMap::new();
        for name in pulls.iter().map(|pull| &pull.target).chain([&repository.default_branch]) {
            if let Entry::Vacant(unread) = tips.entry(name) {
                unread.insert(github.branch_tip(repo, name).await?);
            }
        }
        let branch = |name: &String| Branch { name: name.clone(), tip: tips.get(name).cloned().flatten() };
        let default_branch = branch(&repository.default_branch);
        let stop = store.stop_over(repo.id).await?;

        self.modes.load(parts, repo).await?;
        // Nothing was ever posted here, so no check can be waiting for this fetch.
        if self.modes.of_default_branch().is_none() && !pulls.is_empty() {
            let mut fetcher = Fetcher::new(parts, repo, &repository.clone_url, self.exams.clone());
            let shadow =
                fetcher.exam(&default_branch).await.ok().flatten().is_some_and(|exam| exam.policy.shadow);
            self.modes.learn(parts, repo, None, shadow).await?;
        }

        let mut by_author: BTreeMap<&str, Vec<&Pull>> = BTreeMap::new();
        pulls.iter().for_each(|pull| by_author.entry(&pull.author.login).or_default().push(pull));
        let claimant = |pull: &&Pull| Claimant {
            number: pull.number,
            head: pull.head.clone(),
            reference: format!("refs/pull/{}/head", pull.number),
            target: branch(&pull.target),
            claims: self.bodies.claims(pull.number),
        };
        let mut members: Vec<Member> = Vec::new();
        for theirs in by_author.values() {
            let all: Arc<[Claimant]> = theirs.iter().map(claimant).collect();
            let mut so_far = String::new();
            for (count, (pull, own)) in theirs.iter().zip(all.iter()).enumerate() {
                members.push(Member {
                    own: own.clone(),
                    earlier: Earlier { all: Arc::clone(&all), count, digest: so_far.clone() },
                    from_fork: pull.from_fork,
                    draft: pull.draft,
                    failed_claims: store.failed_claims(repo.id, pull.number).await?,
                    hearing: self.conversations.hearing(parts, repo, pull).await?,
                });
                so_far = digest(&(so_far, own));
            }
        }
        members.sort_by_key(|member| member.own.number);

        let mut subjects: BTreeMap<CheckKey, Subject> = BTreeMap::new();
        let groups = groups_of(&entries, &members);
        let heads = members.into_iter().map(|member| (member.own.clone(), Some(member), None));
        for (own, member, group) in
            heads.chain(groups.into_iter().map(|group| (group.own.clone(), None, Some(group))))
        {
            let key = self.modes.key(parts, repo, &own, &repository.default_branch).await?;
            let subject = match subjects.entry(key.clone()) {
                Entry::Occupied(shared) => shared.into_mut(),
                Entry::Vacant(first) => first.insert(Subject {
                    key,
                    default_branch: default_branch.clone(),
                    members: Vec::new(),
                    group: None,
                    reruns: store.reruns(repo.id, own.head.clone()).await?,
                    stop: stop.clone(),
                    failed_heads: store.failed_heads(repo.id, Some(own.head)).await?,
                }),
            };
            subject.members.extend(member);
            subject.group = subject.group.take().or(group);
        }
        Ok(Snapshot {
            clone_url: repository.clone_url,
            private: repository.private,
            default_branch,
            subjects,
            pulls,
        })
    }
}

/// An entry whose pull request is not open gets no check.
fn groups_of(entries: &[MergeGroup], members: &[Member]) -> Vec<Group> {
    let member_of = |entry: &MergeGroup| {
        members
            .iter()
            .find(|member| member.own.number == entry.pull && member.own.target.name == entry.target)
    };
    let group = |entry: &MergeGroup| {
        let (head, reference) = (entry.head.clone(), entry.reference.clone());
        let same_queue = entries.iter().filter(|other| other.target == entry.target);
        Some(Group {
            own: Claimant { head, reference, claims: Ok(BTreeSet::new()), ..member_of(entry)?.own.clone() },
            queue: same_queue
                .filter_map(|other| Some((other.head.clone(), member_of(other)?.clone())))
                .collect(),
        })
    };
    entries.iter().filter_map(group).collect()
}
