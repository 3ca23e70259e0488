//! One pass over a repository. Quick writes that block come first, and slow fetches last.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mergegate_oracles::{Event, Memo, Status, Verdict, save_run};
use tokio::sync::oneshot::{self, error::TryRecvError};
use tokio_util::task::AbortOnDropHandle;

use super::Trouble;
use super::chores::Chores;
use super::fetcher::Fetcher;
use super::keeper::{Keeper, Stage, Tracked};
use super::subject::{Snapshot, Subject, read_snapshot};
use super::work::Work;
use crate::github::CheckKey;
use crate::store::{CheckRow, Phase, RunRow};

/// An `error` is published only when these retries have not cured it.
const ERROR_RETRIES: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];
/// How long a conclusion may stand while the gate cannot tell whether a moved tip has changed its basis.
const LONGEST_DOUBT: Duration = Duration::from_secs(10);
const RUN_FOLDERS_KEPT: usize = 2000;

impl Keeper {
    /// Trouble with one check holds up no other. The first is returned, so that the pass is repeated.
    pub(super) async fn pass(&mut self, is_sweep: bool) -> Result<(), Trouble> {
        // Before the read, so that every verdict is confirmed by a read that is newer than itself.
        self.collect_verdicts();
        let parts = Arc::clone(&self.parts);
        let snapshot = read_snapshot(&parts, &self.repo, &mut self.bodies, &mut self.conversations).await?;
        self.tracked.retain(|key, _| snapshot.subjects.contains_key(key));
        self.awaited.retain(|state, _| !snapshot.pulls.iter().any(|pull| state.is_shown_by(pull)));
        self.head_fetches.keep_only(&snapshot);

        let mut outcome = Ok(());
        let mut unplanned = Vec::new();
        for subject in snapshot.subjects.values() {
            match self.announce_or_publish(subject).await {
                Ok(()) if self.needs_plan(subject) => unplanned.push(subject),
                result => outcome = outcome.and(result),
            }
        }
        outcome = outcome.and(self.cancel_superseded(&snapshot).await);

        let mut fetcher = Fetcher::new(&parts, &self.repo, &snapshot.clone_url, self.exams.clone());
        outcome = outcome.and(self.fetch_tips(&mut fetcher, &unplanned).await);
        // Those whose head is here come first: they may stand green on a basis that is gone.
        let mut unfetched = Vec::new();
        for subject in unplanned {
            if subject.stop.is_some() || fetcher.knows(&subject.key.head).await {
                outcome = outcome.and(self.take_up(subject, Work::plan(&mut fetcher, subject).await).await);
            } else {
                unfetched.push(subject);
            }
        }
        for subject in unfetched {
            if self.head_fetches.settle(&mut fetcher, &parts, &self.inbox, &subject.members[0].own).await {
                outcome = outcome.and(self.take_up(subject, Work::plan(&mut fetcher, subject).await).await);
            }
        }

        let chores = Chores { parts: &parts, repo: &self.repo, snapshot: &snapshot };
        let mut done =
            chores.answer_refused_commands(&mut self.answered_at).await.and(chores.close_claims().await);
        if is_sweep {
            done = done.and(chores.chase_overdue_tasks(&mut fetcher).await);
        }
        // No check waits for these, so the next pass is soon enough.
        if let Err(error) = done {
            tracing::warn!(repository = self.repo.full_name, %error, "could not post a comment or close a claim");
        }
        outcome
    }

    fn collect_verdicts(&mut self) {
        for (key, tracked) in &mut self.tracked {
            let Stage::Running { result, .. } = &mut tracked.stage else { continue };
            let decided = match result.try_recv() {
                Ok(decided) => decided,
                Err(TryRecvError::Empty) => continue,
                Err(TryRecvError::Closed) => {
                    Verdict::error(&key.head, "gate", "the run ended without a verdict").into()
                }
            };
            tracked.stage = match ERROR_RETRIES.get(tracked.errors as usize) {
                Some(pause) if decided.verdict.status() == Status::Error => {
                    let why = decided.verdict.record().deciding().next().map(|result| result.reason.as_str());
                    tracing::warn!(repository = self.repo.full_name, head = key.head, why, "will try again");
                    tracked.errors += 1;
                    Stage::Retrying { at: self.parts.clock.after(*pause) }
                }
                _ => Stage::Decided(Box::new(decided)),
            };
        }
    }

    async fn announce_or_publish(&mut self, subject: &Subject) -> Result<(), Trouble> {
        let row = self.checks().row(&subject.key).await?;
        let now = self.parts.clock.now();
        let starts_afresh = |row: CheckRow| {
            row.phase == Phase::Cancelled
                || row.reruns != subject.reruns
                || row.retry_at.is_some_and(|at| at <= now)
        };
        let is_unconfirmed =
            |row: &CheckRow| match self.tracked.get(&subject.key).map(|tracked| &tracked.stage) {
                Some(Stage::Decided(_)) => false,
                _ => matches!(row.phase, Phase::Creating | Phase::Completing),
            };
        if row.is_none_or(|row| is_unconfirmed(&row) || starts_afresh(row)) {
            self.tracked.remove(&subject.key);
            return self.checks().open(subject).await.map(drop);
        }
        let confirmed = self.tracked.get(&subject.key).filter(|tracked| tracked.subject == *subject);
        let Some(Tracked { stage: Stage::Decided(decided), basis, .. }) = confirmed else { return Ok(()) };
        // A stop may have come since the read. It has asked for the next pass itself.
        if self.parts.store.stop_over(self.repo.id).await? != subject.stop {
            return Ok(());
        }
        self.checks().complete(subject, decided, basis).await?;
        // An approval that came before this verdict can now be bound to what it holds.
        if subject.members.iter().any(|member| !member.hearing.signals.is_empty()) {
            self.inbox.post(|mail| mail.wants_pass = true);
        }
        self.record_published(&subject.key).await
    }

    async fn record_published(&mut self, key: &CheckKey) -> Result<(), Trouble> {
        let Some(tracked) = self.tracked.get_mut(key) else { return Ok(()) };
        let Stage::Decided(decided) = std::mem::replace(&mut tracked.stage, Stage::Published) else {
            return Ok(());
        };
        // No decision can follow a plain pass, so its logs need not stay in memory.
        if !decided.verdict.status().blocks() && decided.verdict.record().held.is_empty() {
            tracked.memo = Arc::new(Memo::new(Arc::clone(&self.parts.executor)));
        }
        let record = decided.verdict.record().clone();
        tracing::info!(repository = self.repo.full_name, head = key.head, check = key.name, verdict = %record.verdict, "published");

        let runs_dir = self.parts.data_dir.join("runs");
        let saved =
            tokio::task::spawn_blocking(move || save_run(&runs_dir, &decided.verdict, RUN_FOLDERS_KEPT))
                .await;
        let saved = saved
            .map_err(std::io::Error::other)
            .flatten()
            .inspect_err(|error| tracing::warn!(%error, "could not save a run's logs"));
        let folder = saved
            .ok()
            .and_then(|folder| Some(folder.strip_prefix(&self.parts.data_dir).ok()?.display().to_string()));
        let (repository, check) = (self.repo.full_name.clone(), key.name.clone());
        let run = RunRow { repository, check, finished_at: self.parts.clock.now(), folder, record };
        Ok(self.parts.store.add_run(self.repo.id, run).await?)
    }

    fn needs_plan(&self, subject: &Subject) -> bool {
        self.tracked.get(&subject.key).is_none_or(|tracked| {
            tracked.subject != *subject
                || matches!(tracked.stage, Stage::Retrying { at } if at <= self.parts.clock.now())
        })
    }

    async fn cancel_superseded(&self, snapshot: &Snapshot) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        for row in self.parts.store.unfinished_checks(self.repo.id).await? {
            if !snapshot.subjects.contains_key(&row.key) {
                outcome = outcome.and(self.checks().cancel(row).await);
            }
        }
        outcome
    }

    /// If this takes long, the checks that may rest on an old tip go back to queued meanwhile.
    async fn fetch_tips(&mut self, fetcher: &mut Fetcher<'_>, subjects: &[&Subject]) -> Result<(), Trouble> {
        let mut fetching = std::pin::pin!(async {
            for subject in subjects.iter().filter(|subject| subject.stop.is_none()) {
                // The fetcher remembers a failure, and it becomes the subject's verdict.
                let _ = (fetcher.tip(&subject.trusted).await, fetcher.tip(&subject.target).await);
            }
        });
        tokio::select! {
            () = &mut fetching => return Ok(()),
            () = self.parts.clock.sleep(LONGEST_DOUBT) => {}
        }
        let mut outcome = Ok(());
        for subject in subjects {
            self.tracked
                .retain(|key, tracked| *key != subject.key || !matches!(tracked.stage, Stage::Published));
            outcome = outcome.and(self.checks().open(subject).await.map(drop));
        }
        fetching.await;
        outcome
    }

    /// Starts the work, unless the same work is under way or its verdict stands.
    async fn take_up(&mut self, subject: &Subject, work: Work) -> Result<(), Trouble> {
        let basis = work.basis();
        let before = self.tracked.remove(&subject.key);
        let memo = before.as_ref().map_or_else(
            || Arc::new(Memo::new(Arc::clone(&self.parts.executor))),
            |before| Arc::clone(&before.memo),
        );
        let errors_before = before
            .as_ref()
            .filter(|before| matches!(before.stage, Stage::Retrying { .. }))
            .map(|before| before.errors);
        let row = self.checks().row(&subject.key).await?;
        let (stage, errors) = match before.filter(|before| before.basis == basis) {
            Some(Tracked { stage: stage @ Stage::Running { .. }, errors, .. }) => (stage, errors),
            Some(Tracked { stage: stage @ Stage::Decided(_), errors, .. }) => {
                self.inbox.post(|mail| mail.wants_pass = true);
                (stage, errors)
            }
            _ if row
                .is_some_and(|row| row.phase == Phase::Completed && row.basis.as_ref() == Some(&basis)) =>
            {
                (Stage::Published, 0)
            }
            _ => {
                let row = self.checks().open(subject).await?;
                // A retry by the sweep has its own backoff, and gets no quick ones on top.
                let errors =
                    errors_before.unwrap_or(if row.errors > 0 { ERROR_RETRIES.len() as u32 } else { 0 });
                (self.start(&subject.key, work, Arc::clone(&memo)), errors)
            }
        };
        self.tracked
            .insert(subject.key.clone(), Tracked { subject: subject.clone(), basis, stage, errors, memo });
        Ok(())
    }

    fn start(&self, key: &CheckKey, work: Work, memo: Arc<Memo>) -> Stage {
        let (sender, result) = oneshot::channel();
        let (inbox, key) = (Arc::clone(&self.inbox), key.clone());
        let task = tokio::spawn(async move {
            let started = AtomicBool::new(false);
            let observer = |event: Event<'_>| {
                if matches!(event, Event::Started(_)) && !started.swap(true, Ordering::Relaxed) {
                    inbox.post(|mail| mail.started.extend([key.clone()]));
                }
            };
            if let Some(decided) = work.run(&*memo, &observer).await {
                // Nobody listens if the head was superseded just now.
                let _ = sender.send(decided);
            }
            inbox.post(|mail| mail.wants_pass = true);
        });
        Stage::Running { result, _task: AbortOnDropHandle::new(task) }
    }
}
