//! Enters merges in the ledger, also those that happened while the gate was down.

use std::collections::BTreeSet;
use std::time::Duration;

use mergegate_policy::Account;

use super::error::Result;
use super::modes::BranchModes;
use super::parts::Parts;
use super::subject::{Branch, RepoView};
use crate::check::{SHADOW_CHECK, check_name};
use crate::github::{CheckKey, MergedPull, RepoRef, Review};
use crate::ledger::Merged;

/// GitHub's list can show a merge later than a newer one, and its clock is not the gate's.
const OVERLAP: Duration = Duration::from_secs(10 * 60);

/// The default branch and the open pull requests when the merges were last read.
#[derive(Default)]
pub(super) struct Merges(Option<(Branch, BTreeSet<u64>)>);

impl Merges {
    pub(super) async fn record(&mut self, parts: &Parts, view: &RepoView) -> Result<()> {
        let repo = &view.repo;
        let open: BTreeSet<u64> = view.pulls.iter().map(|pull| pull.number).collect();
        let may_have_merged = |(branch, were_open): &(Branch, BTreeSet<u64>)| {
            *branch != view.default_branch || !were_open.is_subset(&open)
        };
        if self.0.as_ref().is_none_or(may_have_merged) {
            let (first_seen, read_to) = parts.store.merges_read(repo.id).await?;
            let merged =
                parts.github.merged_pulls(repo, read_to.checked_sub(OVERLAP).unwrap_or_default()).await?;
            let newest = merged.iter().map(|merged| merged.merged_at).max();
            for listed in merged.into_iter().rev().filter(|merged| merged.merged_at >= first_seen) {
                if !parts.store.has_merge(repo.id, listed.pull.number).await? {
                    let merged = parts.github.merged_pull(repo, listed.pull.number).await?.unwrap_or(listed);
                    enter(parts, repo, &view.default_branch.name, merged).await?;
                }
            }
            parts.store.set_merges_read(repo.id, newest.unwrap_or(read_to)).await?;
        }
        self.0 = Some((view.default_branch.clone(), open));
        Ok(())
    }
}

async fn enter(parts: &Parts, repo: &RepoRef, default_branch: &str, merged: MergedPull) -> Result<()> {
    let MergedPull { pull, commit, merged_at, merged_by } = merged;
    let modes = BranchModes::load(&parts.store, repo.id).await?;
    let real = CheckKey { head: pull.head, name: check_name(&pull.target, default_branch) };
    let real_run = parts.store.latest_run(repo.id, &real).await?;
    let had_real_check = parts.store.check(repo.id, real).await?.is_some();
    let shadow_run =
        parts.store.latest_run(repo.id, &CheckKey { head: pull.head, name: SHADOW_CHECK.into() }).await?;
    // Once `enforce` has given the head a real check, its verdict in the shadow is no longer the last word.
    let shadow_run = shadow_run.filter(|_| modes.is_shadow(&pull.target) || !had_real_check);
    let mut run = shadow_run.into_iter().chain(real_run).max_by_key(|run| run.finished_at);
    if let Some(last) = &run
        && parts.store.was_withdrawn_before(last.id.clone(), merged_at).await?
    {
        run = None;
    }
    let reviews = parts.github.reviews(repo, pull.number).await?;
    let approves_head = |review: &Review| review.approves && review.commit == Some(pull.head);
    let is_another_person = |who: &Account| !who.is_bot && !who.is(&pull.author);
    let merged = Merged {
        pull: pull.number,
        reviewed: reviews.iter().any(|review| approves_head(review) && is_another_person(&review.author)),
        shadow: run.as_ref().map_or(modes.is_shadow(&pull.target), |run| run.about.check == SHADOW_CHECK),
        verdict: run.as_ref().map(|run| run.record.verdict),
        run: run.map(|run| run.id),
        head: pull.head,
        target: pull.target,
        commit,
        merged_at,
        merged_by,
    };
    let matures = merged.target == default_branch && merged.commit.is_some();
    Ok(parts.store.add_merge(repo.id, merged, matures, parts.clock.now()).await?)
}
