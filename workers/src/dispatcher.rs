//! The gate's side: an executor that has its jobs run by workers.

mod answering;
mod jobs;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use humantime::format_duration;
use mergegate_git::Remote;
use mergegate_oracles::{Assignment, Evidence, Executor, Load, LocalExecutor, Precedent, Slots};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until};

use self::jobs::Jobs;
use crate::error::NotRun;
use crate::link::Link;
use crate::queue::{OfferFailed, Queue};

/// The queue is first come, first served. So it is kept short, and repositories take turns to enter it.
const MOST_UNCLAIMED: usize = 8;
const OFFER_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// Where workers' tokens come from.
#[async_trait]
pub trait ReadAccess: Send + Sync {
    /// Read-only access to this one repository. `None` if the gate no longer knows it.
    async fn remote(&self, repository: u64) -> Result<Option<Remote>, Box<dyn Error + Send + Sync>>;
}

#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// The silence after which a worker counts as dead.
    pub timeout: Duration,
    /// How long a job waits while NATS is down or no worker is alive.
    pub wait: Duration,
}

pub struct Dispatcher {
    link: Link,
    queue: Queue,
    jobs: Jobs,
    turns: Slots,
    local: Arc<LocalExecutor>,
    data_dir: PathBuf,
    timeouts: Timeouts,
}

impl Dispatcher {
    /// `local` solves tools, and runs what must not leave this machine. No other job ends well unless [`Self::answer`] runs.
    pub fn new(link: Link, local: Arc<LocalExecutor>, data_dir: &Path, timeouts: Timeouts) -> Self {
        Self {
            queue: Queue::new(link.clone(), timeouts.timeout),
            jobs: Jobs::new(timeouts.timeout),
            turns: Slots::new(MOST_UNCLAIMED),
            link,
            local,
            data_dir: data_dir.to_owned(),
            timeouts,
        }
    }

    /// The jobs that workers run, and those that wait for one.
    pub fn load(&self) -> Load {
        let (running, turns) = (self.jobs.running(), self.turns.load());
        Load { running, waiting: turns.running + turns.waiting }
    }

    /// A worker may reuse its own pass only while the gate knows of no failure on the same inputs.
    async fn run_or_reuse(&self, mut assignment: Assignment) -> Result<Option<Evidence>, NotRun> {
        match self.local.solutions(&assignment).await {
            Ok(solutions) => assignment.solutions = solutions,
            Err(evidence) => return Ok(Some(*evidence)),
        }
        let (data_dir, asked) = (self.data_dir.clone(), assignment.clone());
        let (allows_reuse, precedent) = spawn_blocking(move || {
            Precedent::of(&data_dir, &asked).map(|precedent| (precedent.allows_reuse(), Arc::new(precedent)))
        })
        .await??;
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
            match spawn_blocking(move || precedent.admit(evidence, &log)).await? {
                None if !assignment.fresh => assignment.fresh = true,
                admitted => return Ok(admitted),
            }
        }
    }

    async fn dispatch(&self, assignment: &Assignment, repository: u64) -> Result<Evidence, NotRun> {
        let (asked_at, job) = (Instant::now(), &assignment.job);
        tracing::debug!(repository, job = %job.id, commit = job.tree.revision.head.as_str(), "a job waits for a worker");
        let answered = async {
            let turn = self.turns.take(&assignment.source.identity).await;
            let (ticket, answer) = self.jobs.add(assignment.clone(), repository, turn);
            tokio::select! {
                biased;
                answer = answer => answer.map_err(|_| NotRun::Lost)?,
                why = self.keep_offered(&ticket.id, asked_at) => Err(why),
            }
        };
        tokio::select! {
            biased;
            answer = answered => answer,
            why = self.no_worker_alive(asked_at) => Err(why),
        }
    }

    /// Sees that the ticket is in the queue whenever no worker has it. Ends only when that cannot help.
    async fn keep_offered(&self, ticket: &str, asked_at: Instant) -> NotRun {
        let Timeouts { timeout, wait } = self.timeouts;
        let (mut offered_at, mut mend) = (None, false);
        loop {
            let (mut pause, reconnected) = (timeout, self.link.changed());
            if let Some(free_since) = self.jobs.free_since(ticket) {
                match self.queue.offer(ticket, std::mem::replace(&mut mend, true)).await {
                    Ok(()) => {
                        let since = free_since.max(*offered_at.get_or_insert_with(Instant::now));
                        if self.jobs.was_passed_over(since) {
                            let mended = self.queue.start_afresh().await;
                            tracing::warn!(?mended, "workers get no jobs, so the queue is made anew");
                            return NotRun::PassedOver;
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
    async fn no_worker_alive(&self, asked_at: Instant) -> NotRun {
        let deadline =
            || self.jobs.alive_until().map_or(asked_at, |until| until.max(asked_at)) + self.timeouts.wait;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
        let wait = format_duration(self.timeouts.wait);
        match self.jobs.refused_version() {
            _ if !self.link.is_connected() => NotRun::NoNats,
            Some(theirs) => NotRun::OtherVersion { wait, theirs, ours: self.link.settings.version.clone() },
            None => NotRun::NoWorker(wait),
        }
    }
}

#[async_trait]
impl Executor for Dispatcher {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        // A worker's slot cannot be taken back.
        assignment.cancel.run_until_cancelled(assignment.confirmed()).await?;
        if assignment.job.command.as_ref().is_some_and(|command| command.sealed.is_some()) {
            return self.local.run(assignment).await;
        }
        let ran = assignment.cancel.run_until_cancelled(self.run_or_reuse(assignment.clone())).await?;
        ran.unwrap_or_else(|why| Some(Evidence::not_run(&assignment.job, &why.to_string())))
    }
}
