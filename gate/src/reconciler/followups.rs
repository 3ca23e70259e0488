//! What follows a read and holds up no check: answers, closed claims, merges, lost checks and missed due dates.

use std::sync::Arc;

use jiff::Timestamp;
use mergegate_git::GitError;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::error::{Fact, Result};
use super::fetcher::Fetcher;
use super::merges::Merges;
use super::modes::BranchModes;
use super::notices::{Notices, chase_overdue_tasks};
use super::outcomes::{Outcomes, Tip};
use super::retention::Retention;
use super::subject::RepoView;
use super::submodules::Trust;

type Latest = (Arc<RepoView>, Arc<Fetcher>);

/// One task, which always takes the newest read.
#[derive(Default)]
pub(super) struct Followups(Option<(watch::Sender<Latest>, AbortOnDropHandle<()>)>);

impl Followups {
    pub(super) fn follow(&mut self, view: &Arc<RepoView>, fetcher: &Arc<Fetcher>) {
        let latest = (Arc::clone(view), Arc::clone(fetcher));
        if self.0.as_ref().is_none_or(|(sender, _)| sender.send(latest.clone()).is_err()) {
            let (sender, receiver) = watch::channel(latest);
            self.0 = Some((sender, AbortOnDropHandle::new(tokio::spawn(Follower::default().run(receiver)))));
        }
    }

    /// The store has a new decision, which may be a refusal to answer.
    pub(super) fn look_again(&self) {
        self.0.iter().for_each(|(sender, _)| sender.send_modify(|_| {}));
    }
}

#[derive(Default)]
struct Follower {
    notices: Notices,
    merges: Merges,
    outcomes: Outcomes,
    retention: Retention,
    chased_at: Timestamp,
}

impl Follower {
    async fn run(mut self, mut latest: watch::Receiver<Latest>) {
        loop {
            let (view, fetcher) = latest.borrow_and_update().clone();
            let (parts, repository) = (&*fetcher.parts, &view.repo.full_name);
            if !view.private
                && fetcher.mirror.has_private_submodules()
                && let Err(error) = remove_private_submodules(&fetcher).await
            {
                tracing::warn!(repository, %error, "could not remove private submodules");
            }
            let done = [
                self.notices.answer_refused_commands(parts, &view).await,
                close_claims(&fetcher, &latest).await,
                self.merges.record(parts, &view).await,
                self.retention.confirm(parts, &view).await,
                self.follow_default_branch(&view, &fetcher).await,
            ];
            // The next read is soon enough for another try.
            for error in done.into_iter().filter_map(Result::err) {
                tracing::warn!(repository, %error, "could not post a comment or follow up a merge");
            }
            if latest.changed().await.is_err() {
                return;
            }
        }
    }

    async fn follow_default_branch(&mut self, view: &RepoView, fetcher: &Arc<Fetcher>) -> Result<()> {
        let (parts, branch) = (&*fetcher.parts, &view.default_branch);
        if view.stop.is_some() {
            return Ok(());
        }
        // An empty repository has no policy, and a failed fetch is tried again after the next read.
        let Ok(config) = fetcher.config(branch).await else { return Ok(()) };
        let shadow = config.as_ref().is_some_and(|config| config.policy.shadow);
        BranchModes::load(&parts.store, view.repo.id).await?.learn(None, shadow).await?;

        let mut oracles = config.iter().flat_map(|config| &config.policy.oracles);
        let warms = oracles.any(|oracle| !oracle.command.cache.is_empty());
        let has_work = warms || !parts.store.maturing(view.repo.id).await?.is_empty();
        if has_work && let Ok(commit) = fetcher.tip(branch).await {
            let (branch, trust) = (branch.name.clone(), Trust::of(view, false));
            self.outcomes.follow(Tip { branch, commit, warms, trust, fetcher: Arc::clone(fetcher) });
        }
        let is_time = !shadow && parts.clock.since(self.chased_at) >= parts.sweep_interval / 2;
        let Some(config) = config.filter(|_| is_time) else { return Ok(()) };
        self.chased_at = parts.clock.now();
        chase_overdue_tasks(parts, &view.repo, &config).await
    }
}

async fn remove_private_submodules(fetcher: &Fetcher) -> Fact<()> {
    let mirror = fetcher.mirror.clone();
    Ok(fetcher.read(move |_| mirror.remove_private_submodules()).await?.map_err(GitError::Io)?)
}

async fn close_claims(fetcher: &Fetcher, latest: &watch::Receiver<Latest>) -> Result<()> {
    let (parts, repo) = (&fetcher.parts, &fetcher.repo);
    // The newest read decides, since a pull request may have been opened or reopened meanwhile.
    let is_open = |number: u64| latest.borrow().0.pulls.iter().any(|pull| pull.number == number);
    for pull in parts.store.pulls_with_open_claims(repo.id).await? {
        if !is_open(pull) {
            let merged_head = parts.github.merged_pull(repo, pull).await?.map(|merged| merged.pull.head);
            if !is_open(pull) {
                parts.store.close_claims(repo.id, pull, merged_head).await?;
            }
        }
    }
    Ok(())
}
