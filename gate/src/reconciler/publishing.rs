//! A check's way from queued to published, and what the gate shows of it meanwhile.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mergegate_oracles::git::Mirror;
use mergegate_oracles::{About, Memo, SavedRun, Status, Verdict, Watch, Watched, save_run};
use tokio::sync::oneshot::error::TryRecvError;
use tracing::Span;

use super::Trouble;
use super::keeper::{Keeper, Stage, Tracked};
use super::subject::{Snapshot, Subject};
use crate::check::CheckWrite;
use crate::github::{CheckKey, Role};
use crate::notification::{Notification, PullStatus, RepoStatus};
use crate::store::{CheckRow, Phase};

/// An `error` is published only when these retries have not cured it.
pub(super) const ERROR_RETRIES: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];
const RUN_FOLDERS_KEPT: usize = 2000;

/// A check run that has no conclusion yet.
pub(super) struct Followed {
    pub(super) watch: Arc<Watch>,
    /// Ends when its commits are here.
    pub(super) fetching: Span,
    queued_at: Timestamp,
}

impl Keeper {
    pub(super) fn collect_verdicts(&mut self) {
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

    pub(super) async fn announce_or_publish(
        &mut self,
        snapshot: &Snapshot,
        subject: &Subject,
    ) -> Result<(), Trouble> {
        let row = self.checks().row(&subject.key).await?;
        let now = self.parts.clock.now();
        let starts_afresh = |row: CheckRow| {
            row.phase == Phase::Cancelled
                || self.unrecorded.contains_key(&row.key)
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
            return self.open(snapshot, subject).await.map(drop);
        }
        let confirmed = self.tracked.get(&subject.key).filter(|tracked| tracked.subject == *subject);
        let Some(Tracked { stage: Stage::Decided(decided), basis, .. }) = confirmed else { return Ok(()) };
        // A stop may have come since the read. It has asked for the next pass itself.
        if self.parts.store.stop_over(self.repo.id).await? != subject.stop {
            return Ok(());
        }
        // This verdict replaces what is held on the head, so one against an earlier target cannot stand again.
        let wanted = snapshot.subjects.keys().filter(|key| key.head == subject.key.head);
        let wanted = wanted.map(|key| key.name.clone()).collect();
        self.parts.store.forget_bases_except(self.repo.id, subject.key.head.clone(), wanted).await?;
        // Going public removes them from the mirror, though a run that began before may have read them.
        let private_submodules = match self.followed.get(&subject.key).filter(|_| !snapshot.private) {
            Some(followed) => followed.watch.run().about.private_submodules,
            None => Some(Mirror::new(&self.parts.data_dir, self.repo.id).has_private_submodules()),
        };
        let about = About {
            request: decided.request.clone(),
            private_submodules,
            ..self.about(snapshot, subject, decided.pull)
        };
        let publishing = self.followed.get(&subject.key).map(|followed| followed.watch.step("publish"));
        let completed = self.checks().complete(subject, decided, basis, about).await;
        if let Some(span) = publishing.filter(|_| completed.is_err()) {
            span.record("otel.status_code", "error");
        }
        let run = completed?;
        // An approval that came before this verdict can now be bound to what it holds.
        if subject.members.iter().any(|member| !member.hearing.signals.is_empty()) {
            self.inbox.post(|mail| mail.wants_pass = true);
        }
        self.record_published(&subject.key, run).await;
        Ok(())
    }

    async fn record_published(&mut self, key: &CheckKey, run: SavedRun) {
        let (run, followed) = (Arc::new(run), self.followed.remove(key));
        self.outlets.metrics.verdicts.add("verdict", run.record.verdict);
        if let Some(Followed { watch, queued_at, .. }) = followed {
            watch.conclude(&run.record);
            self.outlets
                .metrics
                .time_to_verdict
                .observe(self.parts.clock.now().duration_since(queued_at).as_secs_f64());
        }
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        let Stage::Decided(decided) =
            std::mem::replace(&mut tracked.stage, Stage::Published(Some(Arc::clone(&run))))
        else {
            return;
        };
        // No decision can follow a plain pass, so its logs need not stay in memory.
        if !run.record.verdict.blocks() && run.record.held.is_empty() {
            tracked.memo = Arc::new(Memo::new(Arc::clone(&self.parts.executor)));
        }
        tracing::info!(repository = self.repo.full_name, head = key.head, check = key.name, verdict = %run.record.verdict, "published");

        let runs_dir = self.parts.runs_dir();
        let save = move || save_run(&runs_dir, &run.id, &decided.verdict, &run.about, RUN_FOLDERS_KEPT);
        if let Err(error) = tokio::task::spawn_blocking(save).await.map_err(std::io::Error::other).flatten() {
            tracing::warn!(%error, "could not save a run's logs");
        }
    }

    /// `pull` is the member that it is about; without one, the first.
    fn about(&self, snapshot: &Snapshot, subject: &Subject, pull: Option<u64>) -> About {
        let number = pull.or(subject.claimants().next().map(|first| first.number));
        let pull = snapshot.pulls.iter().find(|pull| Some(pull.number) == number);
        let kind = if subject.members.is_empty() { "Merge queue: " } else { "" };
        About {
            repository: self.repo.full_name.clone(),
            repository_id: Some(self.repo.id),
            repository_url: Some(snapshot.clone_url.trim_end_matches(".git").to_owned()),
            identity: Mirror::new(&self.parts.data_dir, self.repo.id).source().identity.clone(),
            check: subject.key.name.clone(),
            title: pull.map(|pull| format!("{kind}{}", pull.title)).unwrap_or_default(),
            pull: number,
            target: pull.map(|pull| pull.target.clone()).unwrap_or_default(),
            // A queued run has not fetched yet.
            private_submodules: Some(snapshot.private),
            request: None,
        }
    }

    /// Makes sure that the subject's newest run is unfinished, and shown as under way.
    pub(super) async fn open(
        &mut self,
        snapshot: &Snapshot,
        subject: &Subject,
    ) -> Result<(CheckRow, Arc<Watch>), Trouble> {
        let opened = self.checks().open(subject).await;
        // A full disk must not keep a check green. The run on record is withdrawn, since a new one could be lost.
        if matches!(opened, Err(Trouble::Store(_)))
            && self.unrecorded.get(&subject.key) != Some(&true)
            && let Some(CheckRow {
                phase: Phase::Completing | Phase::Completed, run_id: Some(run_id), ..
            }) = self.checks().row(&subject.key).await?
        {
            self.parts.store.doubt_checks();
            self.unrecorded.insert(subject.key.clone(), false);
            self.checks().write(&subject.key, run_id, CheckWrite::withdrawn()).await?;
            self.unrecorded.insert(subject.key.clone(), true);
        }
        let row = opened?;
        self.unrecorded.remove(&subject.key);
        if let Some(followed) =
            self.followed.get(&subject.key).filter(|followed| followed.watch.run().id == row.external_id)
        {
            return Ok((row, Arc::clone(&followed.watch)));
        }
        let watch = Arc::new(Watch::new(Watched {
            id: row.external_id.clone(),
            head: subject.key.head.clone(),
            url: self.parts.run_url(&row.external_id),
            about: self.about(snapshot, subject, None),
        }));
        self.outlets.show(&watch);
        self.followed.insert(
            subject.key.clone(),
            Followed {
                fetching: watch.step("fetch"),
                queued_at: self.parts.clock.now(),
                watch: Arc::clone(&watch),
            },
        );
        Ok((row, watch))
    }

    pub(super) async fn tell_standing(&mut self, snapshot: &Snapshot) -> Result<(), Trouble> {
        let mut pulls = Vec::new();
        for (key, subject) in &snapshot.subjects {
            let judged = match self.tracked.get_mut(key).map(|tracked| &mut tracked.stage) {
                Some(Stage::Published(run @ None)) => {
                    *run =
                        self.parts.store.latest_run(self.repo.id, &key.head, &key.name).await?.map(Arc::new);
                    run.clone()
                }
                Some(Stage::Published(run)) => run.clone(),
                _ => None,
            };
            pulls.extend(subject.members.iter().map(|member| PullStatus {
                number: member.own.number,
                head: member.own.head.clone(),
                target: member.own.target.name.clone(),
                draft: member.draft,
                by_writer: member.hearing.author_role >= Role::Write
                    || (member.hearing.author.is_bot && !member.from_fork),
                judged: judged.clone(),
                review_requests: self.conversations.review_requests(member.own.number),
            }));
        }
        pulls.sort_by_key(|pull| pull.number);
        let source = Mirror::new(&self.parts.data_dir, self.repo.id).source().clone();
        self.outlets.tell(Notification::Status(Arc::new(RepoStatus {
            repo: self.repo.clone(),
            source,
            pulls,
        })));
        Ok(())
    }
}
