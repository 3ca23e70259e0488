//! Writes to check runs, in steps that are safe to repeat after a crash or a lost answer.

use std::time::Duration;

use mergegate_core::Digest;
use mergegate_oracles::{About, ResultRecord, SavedRun, Verdict};

use super::error::{Result, StepError};
use super::parts::Parts;
use super::subject::Subject;
use super::work::Decided;
use crate::check::CheckWrite;
use crate::clock::backoff;
use crate::github::{CheckKey, GitHubError, RepoRef, Urgency};
use crate::store::{CheckRow, Phase};

/// A published `error` is tried again by each sweep this many times, and then ever more rarely.
const PROMPT_RETRIES: u32 = 15;
const LONGEST_WAIT_AFTER_ERROR: Duration = Duration::from_secs(6 * 60 * 60);

pub(super) struct CheckRuns<'a> {
    pub(super) parts: &'a Parts,
    pub(super) repo: &'a RepoRef,
}

impl CheckRuns<'_> {
    pub(super) async fn row(&self, key: &CheckKey) -> Result<Option<CheckRow>> {
        Ok(self.parts.store.check(self.repo.id, key.clone()).await?)
    }

    async fn put(&self, row: &CheckRow) -> Result<()> {
        Ok(self.parts.store.put_check(self.repo.id, row.clone()).await?)
    }

    pub(super) async fn write(&self, row: &CheckRow, run: u64, write: CheckWrite) -> Result<(), GitHubError> {
        let page = self.parts.run_url(&row.external_id);
        self.parts.github.update_check(self.repo, run, &write.for_check(&row.key, page.as_deref())).await
    }

    /// Makes sure that the subject's newest run is unfinished. A completed run cannot be reopened, so
    /// a new one takes its place.
    pub(super) async fn open(&self, subject: &Subject) -> Result<CheckRow> {
        let before = self.row(&subject.key).await?;
        let mut row = CheckRow {
            key: subject.key.clone(),
            external_id: uuid::Uuid::new_v4().to_string(),
            run_id: None,
            pull: subject.claimant().map(|first| first.number),
            phase: Phase::Creating,
            reruns: subject.reruns,
            basis: None,
            errors: before.as_ref().map_or(0, |before| before.errors),
            retry_at: None,
        };
        if let Some(before) = &before
            && let Some(run_id) = self.unfinished_run(before).await?
        {
            row.external_id.clone_from(&before.external_id);
            row.run_id = Some(run_id);
        } else {
            if let Some(before) = &before {
                self.parts.store.withdraw_run(before.external_id.clone(), self.parts.clock.now()).await?;
            }
            self.wait_for_a_turn(before.as_ref()).await?;
            self.put(&row).await?;
            let details = self.parts.run_url(&row.external_id);
            let queued =
                self.parts.github.queue_check(self.repo, &row.key, &row.external_id, details.as_deref());
            row.run_id = Some(queued.await?);
        }
        row.phase = Phase::Open;
        if before.as_ref() != Some(&row) {
            self.put(&row).await?;
        }
        Ok(row)
    }

    /// Where no run may be created now, a conclusion is still taken away, by a write that creates nothing.
    async fn wait_for_a_turn(&self, before: Option<&CheckRow>) -> Result<()> {
        // Such a row has lost the id of the run before it.
        let may_hide_a_green = before.is_some_and(|before| before.phase == Phase::Creating);
        let urgency = if may_hide_a_green { Urgency::Withdrawal } else { Urgency::Check };
        let turn = self.parts.github.take_turn(self.repo, urgency);
        if let Some(row) = before.filter(|before| turn.is_err() && before.may_have_concluded())
            && let Some(run_id) = row.run_id
        {
            self.put(&CheckRow { phase: Phase::Completing, basis: None, ..row.clone() }).await?;
            self.write(row, run_id, CheckWrite::withdrawn("GitHub's limit on new checks allows it")).await?;
            self.put(&CheckRow { phase: Phase::Cancelled, basis: None, ..row.clone() }).await?;
        }
        Ok(turn?)
    }

    async fn unfinished_run(&self, row: &CheckRow) -> Result<Option<u64>, GitHubError> {
        Ok(match row.phase {
            Phase::Open => row.run_id,
            Phase::Completed | Phase::Cancelled => None,
            Phase::Creating | Phase::Completing => {
                let found = self.parts.github.find_own_check(self.repo, &row.key, &row.external_id).await?;
                found.filter(|run| !run.completed).map(|run| run.id)
            }
        })
    }

    pub(super) async fn mark_in_progress(
        &self,
        key: &CheckKey,
        failure: Option<&ResultRecord>,
    ) -> Result<()> {
        if let Some(row @ CheckRow { phase: Phase::Open, run_id: Some(run_id), .. }) = self.row(key).await? {
            self.write(&row, run_id, failure.map_or_else(CheckWrite::in_progress, CheckWrite::failing))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn complete(
        &self,
        subject: &Subject,
        decided: &Decided,
        basis: Digest,
        about: About,
    ) -> Result<SavedRun> {
        let mut row = match self.row(&subject.key).await? {
            // This very verdict may have arrived already. Sending it again doubles nothing.
            Some(row) if row.phase == Phase::Completing && row.basis == Some(basis) => row,
            _ => self.open(subject).await?,
        };
        let run_id = row.run_id.filter(|_| decided.verdict.record().head == row.key.head);
        let no_run = || GitHubError::Unavailable("the verdict has no check run of its own head".into());
        let (run_id, store) = (run_id.ok_or_else(no_run)?, &self.parts.store);
        if row.phase == Phase::Open {
            // First, so that nobody can see a failed claim or a held item that the gate could forget.
            store.add_results(self.repo.id, decided.results.clone(), self.parts.clock.now()).await?;
            self.annotate(&row, run_id, &decided.verdict).await;
        }
        // Before the write too, so that no crash can leave a merged pass out of the ledger.
        let (id, finished_at) = (row.external_id.clone(), self.parts.clock.now());
        let run = SavedRun { id, finished_at, record: decided.verdict.record().clone(), about };
        store.add_run(run.clone(), basis).await?;
        (row.phase, row.basis) = (Phase::Completing, Some(basis));
        self.put(&row).await?;

        let write = CheckWrite::completed(&decided.verdict, decided.request.as_ref());
        let mut written = self.write(&row, run_id, write.clone()).await;
        if written.as_ref().is_err_and(|error| error.status() == Some(422)) {
            written = self.write(&row, run_id, write.without_details()).await;
        }
        if let Err(error) = written {
            if is_unusable(&error) {
                self.put(&CheckRow { basis: None, ..row }).await?;
            }
            return Err(error.into());
        }
        if decided.is_error() {
            // Half an interval, since it is a sweep that finds the time has come.
            let doublings = row.errors.saturating_sub(PROMPT_RETRIES);
            let wait = backoff(self.parts.sweep_interval / 2, doublings, LONGEST_WAIT_AFTER_ERROR);
            (row.errors, row.retry_at) = (row.errors + 1, Some(self.parts.clock.after(wait)));
        } else {
            row.errors = 0;
        }
        self.put(&CheckRow { phase: Phase::Completed, ..row }).await?;
        Ok(run)
    }

    /// Only while `run` is still the check's newest.
    pub(super) async fn add_proof(&self, key: &CheckKey, run: SavedRun) -> Result<()> {
        let row =
            self.row(key).await?.filter(|row| row.phase == Phase::Completed && row.external_id == run.id);
        let Some(row @ CheckRow { run_id: Some(run_id), .. }) = row else { return Ok(()) };
        let write = CheckWrite::proved(&run.record, run.about.request.as_ref());
        self.parts.store.add_proofs(run.id, &run.record.proofs).await?;
        Ok(self.write(&row, run_id, write).await?)
    }

    async fn annotate(&self, row: &CheckRow, run_id: u64, verdict: &Verdict) {
        for write in CheckWrite::annotations(verdict) {
            if let Err(error) = self.write(row, run_id, write).await {
                return tracing::warn!(repository = self.repo.full_name, %error, "could not annotate failing tests");
            }
        }
    }

    pub(super) async fn cancel(&self, row: CheckRow, why: CheckWrite) -> Result<()> {
        let cancelled = async {
            // With nothing to cancel, a conclusion may stand on GitHub, on a basis that nobody knows.
            let Some(run_id) = self.unfinished_run(&row).await? else { return Ok(Phase::Completed) };
            self.put(&CheckRow { phase: Phase::Completing, basis: None, ..row.clone() }).await?;
            self.write(&row, run_id, why).await?;
            Ok(Phase::Cancelled)
        };
        let phase = match cancelled.await {
            // The commit or the run is gone, and asking again will not bring it back.
            Err(StepError::GitHub(error)) if is_unusable(&error) => Phase::Cancelled,
            other => other?,
        };
        self.put(&CheckRow { phase, basis: None, ..row }).await
    }
}

fn is_unusable(error: &GitHubError) -> bool {
    matches!(error.status(), Some(404 | 422))
}
