//! Reads a repository's live state from GitHub, and joins it with what the store knows.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mergegate_core::CommitId;

use super::bodies::Bodies;
use super::conversation::Conversations;
use super::error::Result;
use super::fetcher::{Fetcher, Fetches};
use super::modes::{BranchModes, PlannedModes};
use super::parts::Parts;
use super::queue;
use super::subject::{Branch, Claimant, Earlier, Group, Member, RepoView, Subject};
use crate::github::{CheckKey, MergeGroup, Pull, RepoRef};

/// What one read keeps for the next.
#[derive(Default)]
pub(super) struct Reader {
    bodies: Bodies,
    pub(super) conversations: Conversations,
    pub(super) modes: PlannedModes,
}

impl Reader {
    pub(super) async fn read(
        &mut self,
        parts: &Arc<Parts>,
        mut repo: RepoRef,
        fetches: &Arc<Fetches>,
    ) -> Result<RepoView> {
        let (github, store) = (&parts.github, &parts.store);
        let repository = github.repository(&repo).await?;
        repo.full_name = repository.full_name;
        if let Err(error) = store.put_repository(repo.clone(), repository.private, parts.clock.now()).await {
            tracing::warn!(repository = repo.full_name, %error, "could not note a repository's name and visibility");
        }
        let pulls = github.open_pulls(&repo).await?;
        let entries = queue::entries(parts, &repo, &pulls).await?;
        self.conversations.keep_only(&pulls);
        self.bodies.read(parts, &repo, &pulls).await?;

        let mut tips: BTreeMap<&str, Option<CommitId>> = BTreeMap::new();
        for name in pulls.iter().map(|pull| &pull.target).chain([&repository.default_branch]) {
            if let Entry::Vacant(unread) = tips.entry(name) {
                unread.insert(github.branch_tip(&repo, name).await?);
            }
        }
        let branch = |name: &str| Branch { name: name.to_owned(), tip: tips.get(name).copied().flatten() };
        let default_branch = branch(&repository.default_branch);
        let stop = store.stop_over(repo.id).await?;

        let mut modes = BranchModes::load(store, repo.id).await?;
        // Nothing was ever posted here, so no check waits for this fetch. A lost database starts stopped.
        if !modes.is_known() && !pulls.is_empty() && stop.is_none() {
            let fetcher = Fetcher::new(parts, &repo, &repository.clone_url, fetches);
            let config = fetcher.config(&default_branch).await.ok().flatten();
            modes.learn(None, config.is_some_and(|config| config.policy.shadow)).await?;
        }

        let members = self.members(parts, &repo, &pulls, branch).await?;
        let groups =
            groups_of(&entries, &members).into_iter().map(|group| (group.own.clone(), None, Some(group)));
        let heads = members.into_iter().map(|member| (member.own.clone(), Some(member), None));
        let mut subjects: BTreeMap<CheckKey, Subject> = BTreeMap::new();
        for (own, member, group) in heads.chain(groups) {
            let key = self.modes.key(&modes, &own, &default_branch.name).await?;
            let subject = match subjects.entry(key.clone()) {
                Entry::Occupied(shared) => shared.into_mut(),
                Entry::Vacant(first) => first.insert(Subject {
                    key,
                    default_branch: default_branch.clone(),
                    members: Vec::new(),
                    group: None,
                    private: repository.private,
                    reruns: store.reruns(repo.id, own.head).await?,
                    stop: stop.clone(),
                }),
            };
            subject.members.extend(member);
            subject.group = subject.group.take().or(group);
        }
        self.modes.keep_only(&subjects.keys().map(|key| key.head).collect());

        Ok(RepoView {
            repo,
            clone_url: repository.clone_url,
            private: repository.private,
            default_branch,
            stop,
            subjects: subjects.into_iter().map(|(key, subject)| (key, subject.into())).collect(),
            pulls,
            review_requests: self.conversations.review_requests(),
        })
    }

    /// By number.
    async fn members(
        &mut self,
        parts: &Parts,
        repo: &RepoRef,
        pulls: &[Pull],
        branch: impl Fn(&str) -> Branch,
    ) -> Result<Vec<Member>> {
        let mut by_author: BTreeMap<&str, Vec<&Pull>> = BTreeMap::new();
        pulls.iter().for_each(|pull| by_author.entry(&pull.author.login).or_default().push(pull));
        let claimant = |pull: &&Pull| Claimant {
            number: pull.number,
            head: pull.head,
            reference: format!("refs/pull/{}/head", pull.number),
            target: branch(&pull.target),
            from_fork: pull.from_fork,
            claims: self.bodies.claims(pull.number),
        };
        let mut members = Vec::new();
        for theirs in by_author.values() {
            let claimants = Earlier::of_each(theirs.iter().map(claimant).collect());
            for (pull, (own, earlier)) in theirs.iter().zip(claimants) {
                members.push(Member {
                    own,
                    earlier,
                    draft: pull.draft,
                    failed_claims: parts.store.failed_claims(repo.id, pull.number).await?,
                    failed_heads: parts.store.failed_heads(repo.id, Some(pull.head)).await?,
                    hearing: self.conversations.hearing(parts, repo, pull).await?,
                });
            }
        }
        members.sort_by_key(|member| member.own.number);
        Ok(members)
    }
}

/// An entry whose pull request is not open gets no check.
fn groups_of(entries: &[MergeGroup], members: &[Member]) -> Vec<Group> {
    let member_of = |entry: &MergeGroup| {
        let mut of_target = members.iter().filter(|member| member.own.target.name == entry.target);
        of_target.find(|member| member.own.number == entry.pull)
    };
    let group = |entry: &MergeGroup| {
        let (head, reference) = (entry.head, entry.reference.clone());
        let same_queue = entries.iter().filter(|other| other.target == entry.target);
        Some(Group {
            own: Claimant { head, reference, claims: Ok(BTreeSet::new()), ..member_of(entry)?.own.clone() },
            queue: same_queue.filter_map(|other| Some((other.head, member_of(other)?.clone()))).collect(),
        })
    };
    entries.iter().filter_map(group).collect()
}
