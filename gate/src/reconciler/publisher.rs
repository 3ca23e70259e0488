//! A check's way from queued to published, and what the gate shows of it meanwhile.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::Digest;
use mergegate_oracles::{About, ResultRecord, SavedRun, Watch, Watched, save_run};
use tracing::Span;

use super::check_runs::CheckRuns;
use super::error::{Result, StepError};
use super::machine::{Snapshot, State};
use super::outlets::Outlets;
use super::parts::Parts;
use super::subject::{RepoView, Subject};
use super::work::Decided;
use crate::check::CheckWrite;
use crate::github::{CheckKey, RepoRef, Role};
use crate::metrics::count;
use crate::notification::{Notification, PullStatus, RepoStatus};
use crate::store::{CheckRow, Phase};

pub(super) struct Publisher {
    parts: Arc<Parts>,
    outlets: Arc<Outlets>,
    open: BTreeMap<CheckKey, OpenRun>,
    /// The stored runs of published checks, as far as they have been read.
    published: BTreeMap<CheckKey, Arc<SavedRun>>,
    /// Checks that were withdrawn while the store could not say so, and whether GitHub has confirmed it.
    unrecorded: BTreeMap<CheckKey, bool>,
}

/// A check run that has no conclusion yet.
struct OpenRun {
    watch: Arc<Watch>,
    /// The span of its fetch or its plan.
    step: Span,
    queued_at: Timestamp,
    was_private: bool,
}

impl Publisher {
    pub(super) fn new(parts: &Arc<Parts>, outlets: &Arc<Outlets>) -> Self {
        let (open, published, unrecorded) = Default::default();
        Self { parts: Arc::clone(parts), outlets: Arc::clone(outlets), open, published, unrecorded }
    }

    fn checks<'a>(&'a self, repo: &'a RepoRef) -> CheckRuns<'a> {
        CheckRuns { parts: &self.parts, repo }
    }

    pub(super) async fn rows(&self, view: &RepoView) -> Result<BTreeMap<CheckKey, CheckRow>> {
        let rows = self.parts.store.checks(view.repo.id, view.subjects.keys().cloned().collect()).await?;
        Ok(rows.into_iter().map(|row| (row.key.clone(), self.corrected(view, row))).collect())
    }

    pub(super) async fn row(&self, view: &RepoView, key: &CheckKey) -> Result<Option<CheckRow>> {
        Ok(self.checks(&view.repo).row(key).await?.map(|row| self.corrected(view, row)))
    }

    fn corrected(&self, view: &RepoView, row: CheckRow) -> CheckRow {
        let is_withdrawn = self.unrecorded.contains_key(&row.key) && view.subjects.contains_key(&row.key);
        CheckRow { phase: if is_withdrawn { Phase::Cancelled } else { row.phase }, ..row }
    }

    /// Makes sure that the subject's newest run is unfinished, and shown as under way.
    pub(super) async fn open(&mut self, view: &RepoView, subject: &Subject) -> Result<Arc<Watch>> {
        let (key, checks) = (&subject.key, CheckRuns { parts: &self.parts, repo: &view.repo });
        self.published.remove(key);
        let opened = checks.open(subject).await;
        // A full disk must not keep a check green. The run on record is withdrawn, since a new one could be lost.
        if matches!(opened, Err(StepError::Store(_)))
            && self.unrecorded.get(key) != Some(&true)
            && let Some(row) = checks.row(key).await?.filter(CheckRow::may_have_concluded)
            && let Some(run_id) = row.run_id
        {
            self.parts.store.doubt_checks();
            self.unrecorded.insert(key.clone(), false);
            checks.write(&row, run_id, CheckWrite::withdrawn("it can write to its disk")).await?;
            self.unrecorded.insert(key.clone(), true);
        }
        let id = opened?.external_id;
        self.unrecorded.remove(key);

        if let Some(open) = self.open.get_mut(key).filter(|open| open.watch.run().id == id) {
            open.was_private |= view.private;
            return Ok(Arc::clone(&open.watch));
        }
        let (url, about) = (self.parts.run_url(&id), self.about(view, subject, None));
        let watch = Arc::new(Watch::new(Watched { id, head: key.head, url, about }));
        self.outlets.show(&watch);
        let (step, queued_at) = (watch.step("fetch"), self.parts.clock.now());
        let open = OpenRun { watch: Arc::clone(&watch), step, queued_at, was_private: view.private };
        self.open.insert(key.clone(), open);
        Ok(watch)
    }

    /// Ends the span of the step before.
    pub(super) fn begin_step(&mut self, key: &CheckKey, name: Option<&str>) {
        if let Some(open) = self.open.get_mut(key) {
            open.step = Span::none();
            open.step = name.map_or_else(Span::none, |name| open.watch.step(name));
        }
    }

    pub(super) async fn show_progress(&self, repo: &RepoRef, key: &CheckKey, failure: Option<&ResultRecord>) {
        if let Err(error) = self.checks(repo).mark_in_progress(key, failure).await {
            tracing::warn!(repository = repo.full_name, %error, "could not show a check as in progress");
        }
    }

    pub(super) async fn show_proof(&self, repo: &RepoRef, key: &CheckKey, run: SavedRun) {
        if let Err(error) = self.checks(repo).add_proof(key, run).await {
            tracing::warn!(repository = repo.full_name, %error, "could not show a proof");
        }
    }

    pub(super) async fn publish(
        &mut self,
        view: &RepoView,
        subject: &Subject,
        basis: Digest,
        decided: &Decided,
    ) -> Result<Arc<SavedRun>> {
        let (key, repo, open) = (&subject.key, &view.repo, self.open.get(&subject.key));
        // This verdict replaces what is held on the head, so one against an earlier target cannot stand again.
        let wanted = view.subjects.keys().filter(|other| other.head == key.head).map(|other| &*other.name);
        self.parts.store.forget_bases(repo.id, key.head, &wanted.collect::<Vec<_>>()).await?;

        // Going public removes them from the mirror, though a run that began before may have read them.
        let private_submodules = Some(match open.filter(|_| !view.private) {
            Some(open) => open.was_private,
            None => self.parts.mirror(repo).has_private_submodules(),
        });
        let request = decided.request.clone();
        let about = About { request, private_submodules, ..self.about(view, subject, decided.pull) };
        let publishing = open.map(|open| open.watch.step("publish"));
        let completed = self.checks(repo).complete(subject, decided, basis, about).await;
        if let Some(span) = publishing.filter(|_| completed.is_err()) {
            span.record("otel.status_code", "error");
        }
        let run = Arc::new(completed?);

        let (metrics, verdict) = (&self.outlets.metrics, run.record.verdict);
        count(&metrics.verdicts, "verdict", verdict);
        if let Some(OpenRun { watch, queued_at, .. }) = self.open.remove(key) {
            watch.conclude(&run.record);
            metrics.time_to_verdict.observe(self.parts.clock.since(queued_at).as_secs_f64());
        }
        tracing::info!(repository = repo.full_name, head = key.head.as_str(), check = key.name, %verdict, "published");
        self.published.insert(key.clone(), Arc::clone(&run));

        let (runs_dir, saved, verdict) =
            (self.parts.runs_dir(), Arc::clone(&run), Arc::clone(&decided.verdict));
        let save = move || save_run(&runs_dir, &saved.id, &(&*verdict).into(), &saved.about);
        if let Err(error) = tokio::task::spawn_blocking(save).await.map_err(std::io::Error::other).flatten() {
            tracing::warn!(%error, "could not save a run's logs");
        }
        Ok(run)
    }

    pub(super) async fn cancel(&self, view: &RepoView, row: &CheckRow) -> Result<()> {
        self.checks(&view.repo).cancel(row.clone(), CheckWrite::cancelled()).await
    }

    /// Ends a real check, now that the policy is in shadow mode.
    pub(super) async fn retire(&self, view: &RepoView, subject: &Subject) -> Result<()> {
        let checks = self.checks(&view.repo);
        checks.cancel(checks.open(subject).await?, CheckWrite::retired()).await
    }

    pub(super) fn forget(&mut self, key: &CheckKey) {
        self.open.remove(key);
        self.published.remove(key);
    }

    /// `pull` is the member that it is about; without one, the first.
    fn about(&self, view: &RepoView, subject: &Subject, pull: Option<u64>) -> About {
        let number = pull.or(subject.claimant().map(|first| first.number));
        let pull = view.pulls.iter().find(|pull| Some(pull.number) == number);
        let kind = if subject.members.is_empty() { "Merge queue: " } else { "" };
        About {
            repository: view.repo.full_name.clone(),
            repository_id: Some(view.repo.id),
            repository_url: Some(view.clone_url.trim_end_matches(".git").to_owned()),
            identity: self.parts.mirror(&view.repo).source().identity.clone(),
            check: subject.key.name.clone(),
            title: pull.map(|pull| format!("{kind}{}", pull.title)).unwrap_or_default(),
            pull: number,
            author: pull.map(|pull| pull.author.login.clone()),
            target: pull.map(|pull| pull.target.clone()).unwrap_or_default(),
            // A queued run has not fetched yet.
            private_submodules: Some(view.private),
            request: None,
        }
    }

    /// Tells whoever listens which verdict stands on each open pull request.
    pub(super) async fn tell_status(&mut self, snapshot: &Snapshot, state: &State) -> Result<()> {
        let (view, mut pulls) = (&snapshot.view, Vec::new());
        for (key, subject) in &view.subjects {
            let stands = state.is_published(key)
                && snapshot.rows.get(key).is_some_and(|row| row.phase == Phase::Completed);
            if stands && !self.published.contains_key(key) {
                let run = self.parts.store.latest_run(view.repo.id, key).await?;
                self.published.extend(run.map(|run| (key.clone(), run.into())));
            }
            // A request for advice waits until the verdict that it will be based on is known to stand.
            let requests =
                |pull: u64| view.review_requests.get(&pull).filter(|_| !state.is_preparing(key)).cloned();
            pulls.extend(subject.members.iter().map(|member| PullStatus {
                number: member.own.number,
                head: member.own.head,
                target: member.own.target.name.clone(),
                draft: member.draft,
                by_writer: member.hearing.author_role >= Role::Write
                    || (member.hearing.author.is_bot && !member.own.from_fork),
                judged: self.published.get(key).filter(|_| stands).cloned(),
                review_requests: requests(member.own.number).unwrap_or_default(),
            }));
        }
        pulls.sort_by_key(|pull| pull.number);
        let source = self.parts.mirror(&view.repo).source().clone();
        let status = RepoStatus { repo: view.repo.clone(), source, pulls };
        self.outlets.tell(Notification::Status(status.into()));
        Ok(())
    }
}
