//! One pass over a repository. Quick writes that block come first, and slow fetches last.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mergegate_oracles::{Event, Memo, Watch, traceparent_of};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

use super::Trouble;
use super::chores::Chores;
use super::fetcher::{Fetcher, off_thread};
use super::head_fetches::LARGEST_BATCH;
use super::keeper::{Keeper, Stage, Tracked};
use super::outcomes::Tip;
use super::publishing::ERROR_RETRIES;
use super::subject::{Snapshot, Subject};
use super::work::Work;
use crate::check::CheckWrite;
use crate::github::CheckKey;
use crate::store::{Phase, StoreError};

/// How long a conclusion may stand while the gate cannot tell whether a moved tip has changed its basis.
const LONGEST_DOUBT: Duration = Duration::from_secs(10);

impl Keeper {
    /// Trouble with one check holds up no other. The first is returned, so that the pass is repeated.
    pub(super) async fn pass(&mut self, is_sweep: bool) -> Result<(), Trouble> {
        // Before the read, so that every verdict is confirmed by a read that is newer than itself.
        self.collect_verdicts();
        let parts = Arc::clone(&self.parts);
        let snapshot = self.read_snapshot().await?;
        self.tracked.retain(|key, _| snapshot.subjects.contains_key(key));
        self.followed.retain(|key, _| snapshot.subjects.contains_key(key));
        let heads = snapshot.heads();
        self.modes.keep_only(|head| heads.contains(head));
        self.awaited.retain(|state, _| !snapshot.pulls.iter().any(|pull| state.is_shown_by(pull)));
        self.head_fetches.start_pass(&heads);

        let mut fetcher = Fetcher::new(&parts, &self.repo, &snapshot.clone_url, self.exams.clone());
        self.fetch_ahead(&snapshot, &fetcher).await;
        let mut outcome = Ok(());
        let mut unplanned = Vec::new();
        for subject in snapshot.subjects.values() {
            match self.announce_or_publish(&snapshot, subject).await {
                Ok(()) if self.needs_plan(subject) => unplanned.push(subject),
                result => outcome = outcome.and(result),
            }
        }
        outcome = outcome.and(self.cancel_superseded(&snapshot).await);

        if !snapshot.private {
            fetcher.mirror.remove_private_submodules().map_err(StoreError::from)?;
        }
        outcome = outcome.and(self.fetch_tips(&snapshot, &mut fetcher, &unplanned).await);
        // Those whose head is here come first: they may stand green on a basis that is gone.
        let mut unfetched = Vec::new();
        for (subject, first) in
            unplanned.into_iter().filter_map(|subject| Some((subject, subject.claimants().next()?)))
        {
            if subject.stop.is_some() || fetcher.has_all_of(first).await {
                self.head_fetches.forget(&first.head);
                outcome = outcome.and(self.plan(&snapshot, &mut fetcher, subject).await);
            } else {
                unfetched.push((subject, first));
            }
        }
        for batch in unfetched.chunks(LARGEST_BATCH) {
            self.head_fetches.batch(&fetcher, batch.iter().map(|(_, first)| *first)).await;
            for (subject, first) in batch {
                if self.head_fetches.settle(&mut fetcher, &parts, &self.inbox, &snapshot, first).await {
                    outcome = outcome.and(self.plan(&snapshot, &mut fetcher, subject).await);
                } else {
                    outcome = outcome.and(self.doubt(&snapshot, subject).await);
                }
            }
        }

        outcome = outcome.and(self.tell_standing(&snapshot).await);
        // No check waits for these, so the next pass is soon enough.
        if let Err(error) = self.do_chores(&snapshot, &mut fetcher, is_sweep).await {
            tracing::warn!(repository = self.repo.full_name, %error, "could not post a comment or follow up a merge");
        }
        outcome
    }

    /// Lets the newest head arrive while its check is being queued. Not before its target, whose history it shares.
    async fn fetch_ahead(&mut self, snapshot: &Snapshot, fetcher: &Fetcher<'_>) {
        let is_new = |subject: &&Subject| subject.stop.is_none() && !self.tracked.contains_key(&subject.key);
        let new = snapshot.subjects.values().filter(is_new).flat_map(Subject::claimants);
        if let Some(pull) = new.max_by_key(|pull| pull.number)
            && let Some(tip) = &pull.target.tip
            && fetcher.knows(tip).await
            && !fetcher.knows(&pull.head).await
        {
            self.head_fetches.begin(fetcher, &self.parts, &self.inbox, snapshot, pull);
        }
    }

    async fn do_chores(
        &mut self,
        snapshot: &Snapshot,
        fetcher: &mut Fetcher<'_>,
        is_sweep: bool,
    ) -> Result<(), Trouble> {
        let chores = Chores { parts: &self.parts, repo: &self.repo, snapshot };
        let mut done =
            chores.answer_refused_commands(&mut self.answered_at).await.and(chores.close_claims().await);
        done = done.and(self.merges.record(&self.parts, &self.repo, snapshot, &self.modes).await);
        // What follows may fetch, and nothing slow may stand between a stop and its checks.
        if self.parts.store.stop_over(self.repo.id).await?.is_some() {
            return done;
        }
        // An empty repository has no exam, and a failed fetch is tried again by the next pass.
        let Ok(exam) = fetcher.exam(&snapshot.default_branch).await else { return done };
        let shadow = exam.as_ref().is_some_and(|exam| exam.policy.shadow);
        done = done.and(self.modes.learn(&self.parts, &self.repo, None, shadow).await);
        let warms = exam
            .as_ref()
            .is_some_and(|exam| exam.policy.oracles.iter().any(|oracle| !oracle.command.cache.is_empty()));
        let has_work = warms || !self.parts.store.maturing(self.repo.id).await?.is_empty();
        if has_work && let Ok(commit) = fetcher.tip(&snapshot.default_branch).await {
            self.outcomes.follow(
                &self.parts,
                &self.repo,
                Tip {
                    branch: snapshot.default_branch.name.clone(),
                    commit,
                    warms,
                    clone_url: snapshot.clone_url.clone(),
                    trust: snapshot.trust_in(None),
                },
            );
        }
        match exam.filter(|_| is_sweep && !shadow) {
            Some(exam) => done.and(chores.chase_overdue_tasks(&exam).await),
            None => done,
        }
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
                outcome = outcome.and(self.checks().cancel(row, CheckWrite::cancelled()).await);
            }
        }
        outcome
    }

    /// If this takes long, the checks that may rest on an old tip go back to queued meanwhile.
    async fn fetch_tips(
        &mut self,
        snapshot: &Snapshot,
        fetcher: &mut Fetcher<'_>,
        subjects: &[&Subject],
    ) -> Result<(), Trouble> {
        let mut fetching = std::pin::pin!(async {
            for subject in subjects.iter().filter(|subject| subject.stop.is_none()) {
                for branch in subject.claimants().map(|pull| &pull.target).chain([&subject.default_branch]) {
                    // The fetcher remembers a failure, and it becomes the subject's verdict.
                    let _ = fetcher.tip(branch).await;
                }
            }
        });
        tokio::select! {
            () = &mut fetching => return Ok(()),
            () = self.parts.clock.sleep(LONGEST_DOUBT) => {}
        }
        let mut outcome = Ok(());
        for subject in subjects {
            outcome = outcome.and(self.doubt(snapshot, subject).await);
        }
        fetching.await;
        outcome
    }

    /// Its facts have changed, and it cannot be planned yet. So no conclusion may stand meanwhile.
    async fn doubt(&mut self, snapshot: &Snapshot, subject: &Subject) -> Result<(), Trouble> {
        self.tracked
            .retain(|key, tracked| *key != subject.key || !matches!(tracked.stage, Stage::Published(_)));
        self.open(snapshot, subject).await.map(drop)
    }

    async fn plan(
        &mut self,
        snapshot: &Snapshot,
        fetcher: &mut Fetcher<'_>,
        subject: &Subject,
    ) -> Result<(), Trouble> {
        let planning = self.followed.get_mut(&subject.key).map(|followed| {
            followed.fetching = Span::none();
            followed.watch.step("plan")
        });
        let work = Work::plan(fetcher, subject).await;
        drop(planning);
        if work.modes().any(|mode| mode.of_change != subject.is_shadow()) {
            return self.change_mode(subject, &work).await;
        }
        self.take_up(snapshot, subject, work).await?;
        if let Some(followed) = self.followed.get_mut(&subject.key) {
            followed.fetching = Span::none();
            let (source, head) = (fetcher.source(), subject.key.head.clone());
            let traceparent = off_thread(move || traceparent_of(&source, &head)).await.ok().flatten();
            traceparent.inspect(|traceparent| followed.watch.link_to(traceparent));
        }
        Ok(())
    }

    /// The next pass gives the head its other check. A real one must not stay green with nobody to keep it true.
    async fn change_mode(&mut self, subject: &Subject, work: &Work) -> Result<(), Trouble> {
        self.tracked.remove(&subject.key);
        if !subject.is_shadow() {
            self.checks().cancel(self.checks().open(subject).await?, CheckWrite::retired()).await?;
        }
        for mode in work.modes() {
            let branch = Some(mode.target.as_str()).filter(|target| *target != subject.default_branch.name);
            self.modes.learn(&self.parts, &self.repo, branch, mode.of_target).await?;
            self.modes.confirm(&subject.key.head, &mode.target, mode.of_change);
        }
        self.inbox.post(|mail| mail.wants_pass = true);
        Ok(())
    }

    /// Starts the work, unless the same work is under way or its verdict stands.
    async fn take_up(&mut self, snapshot: &Snapshot, subject: &Subject, work: Work) -> Result<(), Trouble> {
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
            _ if !self.unrecorded.contains_key(&subject.key)
                && row.is_some_and(|row| {
                    row.phase == Phase::Completed && row.basis.as_ref() == Some(&basis)
                }) =>
            {
                (Stage::Published(None), 0)
            }
            _ => {
                let (row, watch) = self.open(snapshot, subject).await?;
                // A retry by the sweep has its own backoff, and gets no quick ones on top.
                let errors =
                    errors_before.unwrap_or(if row.errors > 0 { ERROR_RETRIES.len() as u32 } else { 0 });
                (self.start(&subject.key, work, Arc::clone(&memo), watch), errors)
            }
        };
        self.tracked
            .insert(subject.key.clone(), Tracked { subject: subject.clone(), basis, stage, errors, memo });
        Ok(())
    }

    fn start(&self, key: &CheckKey, work: Work, memo: Arc<Memo>, watch: Arc<Watch>) -> Stage {
        let (sender, result) = oneshot::channel();
        let (inbox, key) = (Arc::clone(&self.inbox), key.clone());
        let task = tokio::spawn(async move {
            let started = AtomicBool::new(false);
            let observer = |event: Event<'_>| {
                watch.observe(event);
                if matches!(event, Event::Started(..)) && !started.swap(true, Ordering::Relaxed) {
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
