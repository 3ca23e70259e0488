//! Fetches all that the plans of one check read, so that planning needs no network.

use std::sync::Arc;

use mergegate_core::CommitId;
use mergegate_git::Source;
use mergegate_oracles::Request;
use mergegate_policy::Context;

use super::error::Fact;
use super::fetcher::{Fetcher, TrustedConfig};
use super::subject::{Claimant, Group, Member, RepoView, Subject};
use super::submodules::{Trust, fetch_submodules};

/// Every commit that it names is in the mirror.
pub(super) struct Inputs {
    pub(super) members: Vec<MemberInputs>,
    /// The pull requests in its merge group, in the queue's order, each with its entry's commit.
    pub(super) queued: Vec<(CommitId, MemberInputs)>,
}

pub(super) struct MemberInputs {
    pub(super) member: Member,
    pub(super) config: TrustedConfig,
    pub(super) trusted_branch: String,
    /// Planning gives it its context.
    pub(super) request: Request,
    /// The author's older pull requests, where a rule counts their claims.
    pub(super) earlier: Vec<Request>,
}

/// Where one check's inputs come from.
pub(super) struct Sources {
    pub(super) fetcher: Arc<Fetcher>,
    pub(super) view: Arc<RepoView>,
    pub(super) subject: Arc<Subject>,
}

impl Sources {
    pub(super) async fn fetch(&self) -> Fact<Inputs> {
        let mut inputs = Inputs { members: Vec::new(), queued: Vec::new() };
        for member in &self.subject.members {
            inputs.members.push(self.member(member).await?);
        }
        if let Some(group) = &self.subject.group {
            inputs.queued = self.group(group).await?;
        }
        Ok(inputs)
    }

    async fn member(&self, member: &Member) -> Fact<MemberInputs> {
        let trusted = self.fetcher.trusted_for(&self.subject.default_branch, &member.own.target).await?;
        let config = self.fetcher.config(trusted).await?;
        let request = self.with_submodules(&member.own).await?;
        let mut rules = config.iter().flat_map(|config| &config.policy.rules);
        let mut earlier = Vec::new();
        if rules.any(|rule| rule.max_open_tasks.is_some()) {
            for pull in member.earlier.iter() {
                earlier.push(self.request(pull).await?);
            }
        }
        let (member, trusted_branch) = (member.clone(), trusted.name.clone());
        Ok(MemberInputs { member, config, trusted_branch, request, earlier })
    }

    async fn group(&self, group: &Group) -> Fact<Vec<(CommitId, MemberInputs)>> {
        let Request { head, target, .. } = self.with_submodules(&group.own).await?;
        let entries = group.queue.iter().map(|(entry, _)| *entry).collect();
        let mut queued = Vec::new();
        for entry in self.fetcher.read(move |source| entries_in(source, head, target, entries)).await? {
            for (_, member) in group.queue.iter().filter(|(commit, _)| *commit == entry) {
                queued.push((entry, self.member(member).await?));
            }
        }
        Ok(queued)
    }

    async fn with_submodules(&self, pull: &Claimant) -> Fact<Request> {
        let (request, trust) = (self.request(pull).await?, Trust::of(&self.view, pull.from_fork));
        fetch_submodules(&self.fetcher, request.head, Some(request.target), trust).await?;
        Ok(request)
    }

    /// The tips come first, since the head shares their history.
    async fn request(&self, pull: &Claimant) -> Fact<Request> {
        let fetcher = &self.fetcher;
        let trusted = fetcher.trusted_for(&self.subject.default_branch, &pull.target).await?;
        let (trusted, target) = (fetcher.tip(trusted).await?, fetcher.tip(&pull.target).await?);
        Ok(Request {
            claims: pull.claims.clone()?,
            repository: Some(fetcher.repo.full_name.clone()),
            fresh: self.subject.reruns > 0,
            ..Request::new(fetcher.head(pull).await?, target, trusted, Context::of_fork())
        })
    }
}

/// The entries that `head` has and `tip` lacks, front first.
fn entries_in(source: &Source, head: CommitId, tip: CommitId, mut entries: Vec<CommitId>) -> Vec<CommitId> {
    entries.retain(|entry| {
        *entry == head || (source.has_landed(*entry, head) && !source.has_landed(*entry, tip))
    });
    let all = entries.clone();
    entries.sort_by_cached_key(|entry| all.iter().filter(|other| source.has_landed(**other, *entry)).count());
    entries.dedup();
    entries
}
