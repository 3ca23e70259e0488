//! Enters merges in the ledger, also those that happened while the gate was down.

use std::collections::BTreeSet;
use std::time::Duration;

use super::modes::Modes;
use super::subject::{Branch, Snapshot};
use super::{Parts, Trouble};
use crate::check::{SHADOW_CHECK, check_name};
use crate::github::{CheckKey, MergedPull, RepoRef};
use crate::ledger::Merged;

/// GitHub's list can show a merge later than a newer one, and its clock is not the gate's.
const OVERLAP: Duration = Duration::from_secs(10 * 60);

/// The default branch and the open pull requests when the merges were last read.
#[derive(Default)]
pub(super) struct Merges(Option<(Branch, BTreeSet<u64>)>);

impl Merges {
    pub(super) async fn record(
        &mut self,
        parts: &Parts,
        repo: &RepoRef,
        snapshot: &Snapshot,
        modes: &Modes,
    ) -> Result<(), Trouble> {
        let open: BTreeSet<u64> = snapshot.pulls.iter().map(|pull| pull.number).collect();
        if self.0.as_ref().is_none_or(|(branch, were_open)| {
            *branch != snapshot.default_branch || !were_open.is_subset(&open)
        }) {
            let (first_seen, read_to) = parts.store.merges_read(repo.id).await?;
            let merged =
                parts.github.merged_pulls(repo, read_to.checked_sub(OVERLAP).unwrap_or_default()).await?;
            let newest = merged.iter().map(|merged| merged.merged_at).max();
            for listed in merged.into_iter().rev().filter(|merged| merged.merged_at >= first_seen) {
                if !parts.store.has_merge(repo.id, listed.pull.number).await? {
                    let merged = parts.github.merged_pull(repo, listed.pull.number).await?.unwrap_or(listed);
                    enter(parts, repo, &snapshot.default_branch.name, modes, merged).await?;
                }
            }
            parts.store.set_merges_read(repo.id, newest.unwrap_or(read_to)).await?;
        }
        self.0 = Some((snapshot.default_branch.clone(), open));
        Ok(())
    }
}

async fn enter(
    parts: &Parts,
    repo: &RepoRef,
    default_branch: &str,
    modes: &Modes,
    merged: MergedPull,
) -> Result<(), Trouble> {
    let MergedPull { pull, commit, merged_at, merged_by } = merged;
    let real = CheckKey { head: pull.head.clone(), name: check_name(&pull.target, default_branch) };
    let real_run = parts.store.latest_run(repo.id, &real.head, &real.name).await?;
    let had_real_check = parts.store.check(repo.id, real).await?.is_some();
    let shadow_run = parts.store.latest_run(repo.id, &pull.head, SHADOW_CHECK).await?;
    // Once `enforce` has given the head a real check, its verdict in the shadow is no longer the last word.
    let shadow_run = shadow_run.filter(|_| modes.of_branch(&pull.target) || !had_real_check);
    let mut run = shadow_run.into_iter().chain(real_run).max_by_key(|run| run.finished_at);
    if let Some(last) = &run
        && parts.store.was_withdrawn_before(last.id.clone(), merged_at).await?
    {
        run = None;
    }
    let reviews = parts.github.reviews(repo, pull.number).await?;
    let merged = Merged {
        pull: pull.number,
        reviewed: reviews.iter().any(|review| {
            review.approves
                && review.commit == pull.head
                && !review.author.is_bot
                && !review.author.is(&pull.author)
        }),
        shadow: run
            .as_ref()
            .map_or_else(|| modes.of_branch(&pull.target), |run| run.about.check == SHADOW_CHECK),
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
