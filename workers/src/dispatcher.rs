//! The gate's side: an executor that has its jobs run by workers.

mod answering;
mod board;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use humantime::format_duration;
use mergegate_oracles::git::Remote;
use mergegate_oracles::{Assignment, Evidence, Executor, Load, Precedent, Slots};
use tokio::time::{Instant, sleep, sleep_until};

use self::board::Board;
use crate::link::Link;
use crate::off_thread;
use crate::queue::{OfferFailed, Queue};

/// The queue is first come, first served. So it is kept short, and repositories take turns to enter it.
const MOST_UNCLAIMED: usize = 8;
const OFFER_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// Where workers' tokens come from.
#[async_trait]
pub trait ReadAccess: Send + Sync {
    /// Read-only access to this one repository. The error becomes the reason of a verdict.
    async fn remote(&self, repository: u64) -> Result<Remote, String>;
}

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// The silence after which a worker counts as dead.
    pub timeout: Duration,
    /// How long a job waits while NATS is down or no worker is alive.
    pub wait: Duration,
}

pub struct Dispatcher {
    link: Link,
    queue: Queue,
    board: Board,
    turns: Slots,
    local: Arc<dyn Executor>,
    data_dir: PathBuf,
    patience: Patience,
}

impl Dispatcher {
    /// `local` runs what must not leave this machine. No other job ends well unless [`Self::answer`] runs.
    pub fn new(link: Link, local: Arc<dyn Executor>, data_dir: &Path, patience: Patience) -> Self {
        Self {
            queue: Queue::new(link.clone(), patience.timeout),
            board: Board::new(patience.timeout),
            turns: Slots::new(MOST_UNCLAIMED),
            link,
            local,
            data_dir: data_dir.to_owned(),
            patience,
        }
    }

    /// The jobs that workers run, and those that wait for one.
    pub fn load(&self) -> Load {
        let (running, turns) = (self.board.running(), self.turns.load());
        Load { running, waiting: turns.running + turns.waiting }
    }

    /// A worker may reuse its own pass only while the gate knows of no failure on the same inputs.
    async fn run_in_light_of_precedent(
        &self,
        mut assignment: Assignment,
    ) -> Result<Option<Evidence>, String> {
        let (data_dir, asked) = (self.data_dir.clone(), assignment.clone());
        let (allows_reuse, precedent) = off_thread(move || {
            Precedent::of(&data_dir, &asked).map(|precedent| (precedent.allows_reuse(), Arc::new(precedent)))
        })
        .await?
        .map_err(|error| error.to_string())?;
        assignment.fresh |= !allows_reuse;
        loop {
            let evidence = match assignment.source.repository_id() {
                Some(repository) if !assignment.source.has_submodules() => {
                    Some(self.dispatch(&assignment, repository).await?)
                }
                _ => self.local.run(assignment.clone()).await,
            };
            let (Some(evidence), precedent, log) = (evidence, Arc::clone(&precedent), assignment.log.clone())
            else {
                return Ok(None);
            };
            match off_thread(move || precedent.admit(evidence, &log)).await? {
                None if !assignment.fresh => assignment.fresh = true,
                admitted => return Ok(admitted),
            }
        }
    }

    async fn dispatch(&self, assignment: &Assignment, repository: u64) -> Result<Evidence, String> {
        let (asked_at, job) = (Instant::now(), &assignment.job);
        tracing::debug!(repository, job = %job.id, commit = job.tree.commit, "a job waits for a worker");
        let answered = async {
            let turn = self.turns.take(&assignment.source.identity).await;
            let (posting, answer) = self.board.post(assignment.clone(), repository, turn);
            tokio::select! {
                biased;
                answer = answer => answer.map_err(|_| "the job was lost".to_owned())?,
                why = self.keep_offered(posting.ticket(), asked_at) => Err(why),
            }
        };
        tokio::select! {
            biased;
            answer = answered => answer,
            why = self.deserted(asked_at) => Err(why),
        }
    }

    /// Sees that the ticket is in the queue whenever no worker has it. Ends only when that cannot help.
    async fn keep_offered(&self, ticket: &str, asked_at: Instant) -> String {
        let Patience { timeout, wait } = self.patience;
        let (mut offered_at, mut mend) = (None, false);
        loop {
            let (mut pause, reconnected) = (timeout, self.link.changed());
            if let Some(free_since) = self.board.free_since(ticket) {
                match self.queue.offer(ticket, std::mem::replace(&mut mend, true)).await {
                    Ok(()) => {
                        let since = free_since.max(*offered_at.get_or_insert_with(Instant::now));
                        if self.board.was_passed_over(since) {
                            let mended = self.queue.start_afresh().await.map_err(|error| error.to_string());
                            tracing::warn!(?mended, "workers get no jobs, so the queue is made anew");
                            return "a worker is idle, but NATS does not hand it the job".into();
                        }
                    }
                    Err(OfferFailed { why, since }) if since.max(asked_at).elapsed() >= wait => return why,
                    Err(_) => (offered_at, pause) = (None, OFFER_AGAIN_AFTER),
                }
            }
            tokio::select! {
                () = sleep(pause) => {}
                () = reconnected => {}
            }
        }
    }

    /// Ends once no worker has been alive for the whole wait.
    async fn deserted(&self, asked_at: Instant) -> String {
        let deadline =
            || self.board.alive_until().map_or(asked_at, |until| until.max(asked_at)) + self.patience.wait;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
        let wait = format_duration(self.patience.wait);
        match self.board.refused_version() {
            _ if !self.link.is_connected() => "NATS cannot be reached".into(),
            Some(version) => format!(
                "no worker has been alive for {wait}; one was refused because it is mergegate {version}, not {}",
                self.link.settings.version
            ),
            None => format!("no worker has been alive for {wait}; start `mergegate worker`"),
        }
    }
}

#[async_trait]
impl Executor for Dispatcher {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        if assignment.job.command.as_ref().is_some_and(|command| command.sealed.is_some()) {
            return self.local.run(assignment).await;
        }
        let ran =
            assignment.cancel.run_until_cancelled(self.run_in_light_of_precedent(assignment.clone())).await?;
        ran.unwrap_or_else(|why| Some(Evidence::not_run(&assignment.job, &why)))
    }
}
