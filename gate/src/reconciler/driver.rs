//! The loop of one repository: read GitHub, ask [`reconcile`] what to do, and do it.
//!
//! It makes every write to the repository's checks, one after another, and never waits for a fetch, a plan or a job.

use std::sync::Arc;
use std::time::Duration;

use mergegate_oracles::SavedRun;

use super::error::Result;
use super::fetcher::{Fetcher, Fetches};
use super::followups::Followups;
use super::inbox::{Inbox, Mail};
use super::inputs::Sources;
use super::machine::{Action, Event, Snapshot, State, Step, next_withdrawal, reconcile};
use super::modes::BranchModes;
use super::outlets::Outlets;
use super::parts::Parts;
use super::proofs::Proofs;
use super::publisher::Publisher;
use super::reader::Reader;
use super::schedule::Schedule;
use super::subject::{RepoView, Subject};
use super::tasks::Tasks;
use super::work::Work;
use crate::github::RepoRef;
use crate::metrics::count;
use crate::pace::Pace;

/// A flood of webhooks must not become one of calls to GitHub.
const GAP_BETWEEN_READS: Duration = Duration::from_millis(100);
const READS_AT_ONCE: u32 = 20;

pub(super) struct Driver {
    parts: Arc<Parts>,
    outlets: Arc<Outlets>,
    repo: RepoRef,
    inbox: Arc<Inbox>,
    state: State,
    schedule: Schedule,
    reader: Reader,
    fetches: Arc<Fetches>,
    tasks: Tasks,
    publisher: Publisher,
    proofs: Proofs,
    followups: Followups,
}

/// The last read that succeeded.
struct Known {
    snapshot: Snapshot,
    fetcher: Arc<Fetcher>,
}

impl Driver {
    pub(super) fn new(parts: &Arc<Parts>, outlets: &Arc<Outlets>, repo: RepoRef, inbox: &Arc<Inbox>) -> Self {
        Self {
            parts: Arc::clone(parts),
            outlets: Arc::clone(outlets),
            repo,
            inbox: Arc::clone(inbox),
            state: State::default(),
            schedule: Schedule::default(),
            reader: Reader::default(),
            fetches: Arc::default(),
            tasks: Tasks::new(Arc::clone(inbox), Arc::clone(&parts.executor)),
            publisher: Publisher::new(parts, outlets),
            proofs: Proofs::new(inbox, outlets),
            followups: Followups::default(),
        }
    }

    pub(super) async fn run(mut self) {
        let (mut known, mut pace) = (None, Pace::new(GAP_BETWEEN_READS, READS_AT_ONCE));
        loop {
            let mail = self.next_mail(known.as_ref()).await;
            // Before the read, so that every verdict is confirmed by a read that is newer than itself.
            let reads = self.take_in(mail).await;
            let mut outcome = Ok(());
            if reads {
                outcome = self.read(known.as_ref()).await.map(|read| known = Some(read));
            }
            if let Some(known) = &mut known {
                outcome = outcome.and(self.settle(known).await);
            }
            self.note(outcome, reads);
            while reads && let Err(wait) = pace.take(self.parts.clock.now()) {
                self.parts.clock.sleep(wait).await;
            }
        }
    }

    async fn next_mail(&self, known: Option<&Known>) -> Mail {
        let read_at = self.schedule.next_read(self.state.next_retry());
        let withdraw_at = known.and_then(|known| next_withdrawal(&self.state, &known.snapshot));
        let Some(alarm) = read_at.into_iter().chain(withdraw_at).min() else {
            return self.inbox.next().await;
        };
        tokio::select! {
            biased;
            mail = self.inbox.next() => mail,
            () = self.parts.clock.sleep_until(alarm) => Mail { wants_read: read_at == Some(alarm), ..Mail::default() },
        }
    }

    /// Returns whether GitHub is to be read.
    async fn take_in(&mut self, mail: Mail) -> bool {
        self.repo = mail.repo.unwrap_or_else(|| self.repo.clone());
        self.schedule.expect(mail.announced, self.parts.clock.now());
        mail.spoken_on.iter().for_each(|pull| self.reader.conversations.forget(*pull));
        for (key, failure) in &mail.started {
            self.publisher.show_progress(&self.repo, key, failure.as_ref()).await;
        }
        for (key, run) in mail.proved {
            self.publisher.show_proof(&self.repo, &key, run).await;
        }
        let mut reads = mail.wants_read;
        for (key, event) in self.tasks.take_results() {
            if let Event::Decided(decided) = &event {
                reads = true;
                if let Some(result) = decided.verdict.record().deciding().find(|_| decided.is_error()) {
                    let (repository, why) = (&self.repo.full_name, &result.reason);
                    tracing::warn!(repository, head = key.head.as_str(), why, "will try again");
                }
            }
            self.state.hear(&key, event, self.parts.clock.now());
        }
        reads
    }

    async fn read(&mut self, last: Option<&Known>) -> Result<Known> {
        self.reader.conversations.skips_unreadable = self.schedule.failures() >= 2;
        let mut view = self.reader.read(&self.parts, self.repo.clone(), &self.fetches).await?;
        // The same `Arc` makes the many comparisons that follow cheap.
        for (key, subject) in &mut view.subjects {
            let earlier = last.and_then(|last| last.snapshot.view.subjects.get(key));
            if let Some(same) = earlier.filter(|earlier| *earlier == subject) {
                *subject = Arc::clone(same);
            }
        }
        let rows = self.publisher.rows(&view).await?;
        self.repo = view.repo.clone();
        self.schedule.has_read(&view.pulls, &*self.parts.clock);
        self.state.has_read(self.parts.clock.now());
        Ok(Known {
            fetcher: Fetcher::for_view(&self.parts, &view, &self.fetches).into(),
            snapshot: Snapshot { view: view.into(), rows, now: self.parts.clock.now(), is_fresh: true },
        })
    }

    /// Acts until nothing is left to do. Trouble with one check holds up no other; the first is returned.
    async fn settle(&mut self, known: &mut Known) -> Result<()> {
        let (was_fresh, mut has_written, mut outcome) = (known.snapshot.is_fresh, false, Ok(()));
        loop {
            known.snapshot.now = self.parts.clock.now();
            let actions = reconcile(&self.state, &known.snapshot);
            known.snapshot.is_fresh = false;
            if actions.is_empty() {
                break;
            }
            for action in actions {
                has_written |= action.writes();
                let done = self.act(&action, known).await;
                if done.is_err() {
                    self.state.pause(action.key());
                }
                outcome = outcome.and(done);
            }
        }
        if was_fresh {
            self.followups.follow(&known.snapshot.view, &known.fetcher);
        }
        if was_fresh || has_written {
            outcome = outcome.and(self.publisher.tell_status(&known.snapshot, &self.state).await);
        }
        outcome
    }

    async fn act(&mut self, action: &Action, known: &mut Known) -> Result<()> {
        let (key, view) = (action.key(), &known.snapshot.view);
        // A stop may have come since the read. It has asked for the next one itself, and goes first.
        let can_wait = action.writes() && !known.snapshot.is_withdrawal(action);
        if can_wait && self.parts.store.stop_over(self.repo.id).await? != view.stop {
            self.state.pause(key);
            return Ok(());
        }
        if action.writes() || matches!(action, Action::Forget(_)) {
            self.proofs.stop(key);
        }
        let done = match action {
            Action::Advance(subject, step) => self.advance(subject, step, known).await,
            Action::Cancel(row) => self.publisher.cancel(view, row).await,
            Action::Forget(_) => {
                self.tasks.forget_evidence(key);
                self.publisher.forget(key);
                Ok(())
            }
        };
        if done.is_ok() {
            self.state.did(action, self.parts.clock.now());
            self.tasks.follow(&self.state, key);
        }
        if action.writes() {
            let row = self.publisher.row(view, key).await?;
            known.snapshot.rows.extend(row.map(|row| (key.clone(), row)));
        }
        done
    }

    async fn advance(&mut self, subject: &Arc<Subject>, step: &Step, known: &Known) -> Result<()> {
        let (key, view, fetcher) = (&subject.key, &known.snapshot.view, &known.fetcher);
        let sources = || Sources { fetcher: fetcher.clone(), view: view.clone(), subject: subject.clone() };
        match step {
            Step::Fetch => self.tasks.fetch(sources()),
            Step::Plan(inputs) => {
                self.publisher.begin_step(key, Some("plan"));
                self.tasks.plan(sources(), Arc::clone(inputs));
            }
            Step::Restart => {
                self.tasks.forget_evidence(key);
                self.publisher.open(view, subject).await?;
            }
            Step::Withdraw => drop(self.publisher.open(view, subject).await?),
            Step::Run { work, .. } => {
                let watch = self.publisher.open(view, subject).await?;
                work.traceparent.iter().for_each(|traceparent| watch.link_to(traceparent));
                watch.set_claims(work.claimed());
                self.adopt(subject, work).await?;
                self.tasks.run(key, Arc::clone(work), watch);
            }
            Step::Keep(work) => {
                self.adopt(subject, work).await?;
                if self.state.is_decided(key) {
                    self.inbox.ask_for_a_read();
                }
            }
            Step::ChangeMode(work) => self.change_mode(view, subject, work).await?,
            Step::Publish(basis, decided) => {
                let run = self.publisher.publish(view, subject, *basis, decided).await?;
                if let Some((prepared, memo)) = decided.to_prove.clone().zip(self.tasks.memo(key)) {
                    self.proofs.start(key, SavedRun::clone(&run), prepared, memo);
                }
                let record = &run.record;
                // No decision can follow a plain pass, so its logs need not stay in memory.
                if !record.verdict.blocks() && record.held.is_empty() {
                    self.tasks.forget_evidence(key);
                }
                // An approval that came before this verdict can now be bound to what it holds.
                if subject.members.iter().any(|member| !member.hearing.signals.is_empty()) {
                    self.inbox.ask_for_a_read();
                }
            }
        }
        Ok(())
    }

    async fn adopt(&mut self, subject: &Subject, work: &Work) -> Result<()> {
        self.publisher.begin_step(&subject.key, None);
        if work.record(&self.parts.store, self.repo.id, self.parts.clock.now()).await? {
            self.followups.look_again();
        }
        Ok(())
    }

    /// The next read gives the head its other check. A real one must not stay green with nobody to keep it true.
    async fn change_mode(&mut self, view: &RepoView, subject: &Subject, work: &Work) -> Result<()> {
        if !subject.is_shadow() {
            self.publisher.retire(view, subject).await?;
        }
        let mut branches = BranchModes::load(&self.parts.store, self.repo.id).await?;
        for mode in work.modes() {
            let branch = Some(mode.target.as_str()).filter(|target| *target != subject.default_branch.name);
            branches.learn(branch, mode.of_target).await?;
            self.reader.modes.confirm(subject.key.head, &mode.target, mode.of_change);
        }
        self.inbox.ask_for_a_read();
        Ok(())
    }

    fn note(&mut self, outcome: Result<()>, has_read: bool) {
        if has_read {
            count(&self.outlets.metrics.passes, "result", if outcome.is_ok() { "ok" } else { "trouble" });
        }
        match outcome {
            Ok(()) if has_read => self.schedule.has_succeeded(),
            Ok(()) => {}
            Err(error) => {
                tracing::warn!(repository = self.repo.full_name, %error, "could not reconcile");
                self.state.has_failed(self.parts.clock.now());
                // All the failures between two reads count as one.
                if has_read || self.schedule.failures() == 0 {
                    self.schedule.has_failed(&error, &*self.parts.clock);
                }
            }
        }
    }
}
