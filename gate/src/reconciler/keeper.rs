//! The loop of one repository: when to make a pass, and what it remembers between passes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mergegate_oracles::{Memo, SavedRun, Status};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::bodies::Bodies;
use super::check_runs::CheckRuns;
use super::conversation::Conversations;
use super::fetcher::ExamCache;
use super::head_fetches::HeadFetches;
use super::inbox::{Announced, Inbox, Mail};
use super::merges::Merges;
use super::modes::Modes;
use super::outcomes::Outcomes;
use super::publishing::Followed;
use super::subject::Subject;
use super::work::Decided;
use super::{FIRST_RETRY, Outlets, Parts, Trouble};
use crate::clock::backoff;
use crate::github::{CheckKey, GitHubError, RepoRef};
use crate::pace::Pace;

/// How long the API may lag behind a webhook before the head is left to the sweep.
const LONGEST_LAG: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After this many failed passes in a row, only the sweep and webhooks bring another.
const MOST_RETRIES: u32 = 8;
/// A flood of webhooks must not become one of calls to GitHub.
const GAP_BETWEEN_PASSES: Duration = Duration::from_millis(100);
const PASSES_AT_ONCE: u32 = 20;

pub(super) struct Keeper {
    pub(super) parts: Arc<Parts>,
    pub(super) outlets: Arc<Outlets>,
    pub(super) repo: RepoRef,
    pub(super) inbox: Arc<Inbox>,
    pub(super) tracked: BTreeMap<CheckKey, Tracked>,
    /// What the API has not shown yet, with the time of its webhook.
    pub(super) awaited: BTreeMap<Announced, Timestamp>,
    pub(super) head_fetches: HeadFetches,
    /// When each recent answer to a refused command was posted.
    pub(super) answered_at: Vec<Timestamp>,
    pub(super) bodies: Bodies,
    pub(super) conversations: Conversations,
    pub(super) exams: ExamCache,
    pub(super) modes: Modes,
    pub(super) followed: BTreeMap<CheckKey, Followed>,
    /// Checks that were withdrawn while the store could not say so, and whether GitHub has confirmed it.
    pub(super) unrecorded: BTreeMap<CheckKey, bool>,
    pub(super) merges: Merges,
    pub(super) outcomes: Outcomes,
    failed_passes: u32,
    retry_at: Option<Timestamp>,
}

pub(super) struct Tracked {
    /// The state that `basis` was worked out from.
    pub(super) subject: Subject,
    pub(super) basis: String,
    pub(super) stage: Stage,
    /// How often it has ended in an `error` that is not published yet.
    pub(super) errors: u32,
    /// What has run for this head, until a Re-run.
    pub(super) memo: Arc<Memo>,
}

pub(super) enum Stage {
    /// Dropping the task cancels its jobs.
    Running {
        result: oneshot::Receiver<Decided>,
        _task: AbortOnDropHandle<()>,
    },
    /// Waits for a fresh read of GitHub to confirm what it rests on.
    Decided(Box<Decided>),
    Retrying {
        at: Timestamp,
    },
    /// With its stored run, once that has been read.
    Published(Option<Arc<SavedRun>>),
}

impl Keeper {
    pub(super) fn new(parts: Arc<Parts>, outlets: Arc<Outlets>, repo: RepoRef, inbox: Arc<Inbox>) -> Self {
        Self {
            parts,
            outlets,
            repo,
            inbox,
            tracked: BTreeMap::new(),
            awaited: BTreeMap::new(),
            head_fetches: HeadFetches::default(),
            answered_at: Vec::new(),
            bodies: Bodies::default(),
            conversations: Conversations::default(),
            exams: ExamCache::default(),
            modes: Modes::default(),
            followed: BTreeMap::new(),
            unrecorded: BTreeMap::new(),
            merges: Merges::default(),
            outcomes: Outcomes::default(),
            failed_passes: 0,
            retry_at: None,
        }
    }

    pub(super) fn checks(&self) -> CheckRuns<'_> {
        CheckRuns { parts: &self.parts, repo: &self.repo }
    }

    pub(super) async fn run(mut self) {
        let mut pace = Pace::new(GAP_BETWEEN_PASSES, PASSES_AT_ONCE);
        loop {
            let mail = self.next_mail().await;
            self.repo = mail.repo.unwrap_or(self.repo);
            let now = self.parts.clock.now();
            self.awaited.extend(mail.announced.into_iter().map(|state| (state, now)));
            mail.spoken_on.iter().for_each(|pull| self.conversations.forget(*pull));
            for key in &mail.started {
                if let Err(error) = self.checks().mark_in_progress(key).await {
                    tracing::warn!(repository = self.repo.full_name, %error, "could not show a check as in progress");
                }
            }
            if mail.wants_pass {
                self.conversations.skips_unreadable = self.failed_passes >= 2;
                let result = self.pass(mail.is_sweep).await;
                self.after_pass(result);
                while let Err(wait) = pace.take(self.parts.clock.now()) {
                    self.parts.clock.sleep(wait).await;
                }
            }
        }
    }

    async fn next_mail(&self) -> Mail {
        let Some(alarm) = self.alarm() else { return self.inbox.next().await };
        tokio::select! {
            mail = self.inbox.next() => mail,
            () = self.parts.clock.sleep_until(alarm) => Mail { wants_pass: true, ..Mail::default() },
        }
    }

    fn alarm(&self) -> Option<Timestamp> {
        if self.failed_passes > 0 {
            return self.retry_at;
        }
        let now = self.parts.clock.now();
        let retries = self.tracked.values().filter_map(|tracked| match tracked.stage {
            // A fetch that is under way wakes the keeper when it ends.
            Stage::Retrying { at } if at > now || self.head_fetches.is_idle() => Some(at),
            _ => None,
        });
        let clock = &self.parts.clock;
        let looks =
            self.awaited.values().map(|since| clock.after((clock.since(*since) / 2).max(FIRST_RETRY)));
        retries.chain(looks).min()
    }

    fn after_pass(&mut self, result: Result<(), Trouble>) {
        let oldest = self.parts.clock.now().checked_sub(LONGEST_LAG).unwrap_or_default();
        self.awaited.retain(|_, since| *since > oldest);
        self.outlets.metrics.passes.add("result", if result.is_ok() { "ok" } else { "trouble" });
        let Err(error) = result else {
            self.failed_passes = 0;
            return;
        };
        tracing::warn!(repository = self.repo.full_name, %error, "could not reconcile");
        // An `error` that could not be published may share this cause, so its work is tried again first.
        for tracked in self.tracked.values_mut() {
            if matches!(&tracked.stage, Stage::Decided(decided) if decided.verdict.status() == Status::Error)
            {
                tracked.stage = Stage::Retrying { at: self.parts.clock.now() };
            }
        }
        let pause = match error {
            Trouble::GitHub(GitHubError::RateLimited(pause)) => Some(pause),
            Trouble::GitHub(GitHubError::NoAccess(_)) => None,
            _ => (self.failed_passes < MOST_RETRIES)
                .then(|| backoff(FIRST_RETRY, self.failed_passes, LONGEST_RETRY)),
        };
        self.retry_at = pause.map(|pause| self.parts.clock.after(pause));
        self.failed_passes = self.failed_passes.saturating_add(1);
    }
}
