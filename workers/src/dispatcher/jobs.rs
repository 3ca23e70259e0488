//! The jobs that the gate waits for, and which worker has each.

use std::collections::HashMap;
use std::time::Duration;

use mergegate_oracles::{Assignment, Evidence, Slot};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::error::NotRun;
use crate::new_id;
use crate::protocol::{Lease, Order, Reply};

/// A job that kills its workers must not kill them all.
const MOST_DELIVERIES: u32 = 3;

type Answer = Result<Evidence, NotRun>;

pub(super) struct Jobs {
    timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_ticket: HashMap<String, Entry>,
    heard_a_worker_at: Option<Instant>,
    /// The latest time when a worker had long been waiting for a ticket.
    starved_at: Option<Instant>,
    /// That of a worker that was turned away since the last good call.
    refused_version: Option<String>,
}

pub(super) struct Entry {
    pub(super) assignment: Assignment,
    pub(super) repository: u64,
    /// What its worker has sent so far.
    pub(super) log: String,
    /// Its place among the unclaimed.
    turn: Option<Slot>,
    holder: Option<String>,
    /// When it was added, or its holder last called.
    touched_at: Instant,
    /// Not counting those that were handed back.
    deliveries: u32,
    answer: oneshot::Sender<Answer>,
}

/// Dropping it withdraws the job. Its worker learns that from its next call.
pub(super) struct Ticket<'a> {
    jobs: &'a Jobs,
    pub(super) id: String,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.jobs.state.lock().by_ticket.remove(&self.id);
    }
}

impl Jobs {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, state: Mutex::default() }
    }

    pub(super) fn add(
        &self,
        assignment: Assignment,
        repository: u64,
        turn: Option<Slot>,
    ) -> (Ticket<'_>, oneshot::Receiver<Answer>) {
        let (ticket, (answer, answered)) = (new_id(), oneshot::channel());
        let (log, touched_at) = (String::new(), Instant::now());
        let entry =
            Entry { assignment, repository, log, turn, holder: None, touched_at, deliveries: 0, answer };
        self.state.lock().by_ticket.insert(ticket.clone(), entry);
        (Ticket { jobs: self, id: ticket }, answered)
    }

    /// A little shorter than the timeout, so that it has lapsed when JetStream delivers the ticket again.
    fn is_held(&self, entry: &Entry) -> bool {
        entry.holder.is_some() && entry.touched_at.elapsed() < self.timeout * 3 / 4
    }

    /// `None` while a live worker has the job.
    pub(super) fn free_since(&self, ticket: &str) -> Option<Instant> {
        let state = self.state.lock();
        state.by_ticket.get(ticket).filter(|entry| !self.is_held(entry)).map(|entry| entry.touched_at)
    }

    pub(super) fn running(&self) -> usize {
        self.state.lock().by_ticket.values().filter(|entry| self.is_held(entry)).count()
    }

    pub(super) fn claim(&self, lease: &Lease, worker: &str) -> Reply {
        let mut state = self.state.lock();
        let Some(entry) = state.by_ticket.get_mut(&lease.ticket) else { return Reply::Over };
        if entry.holder.as_ref() != Some(&lease.id) {
            if self.is_held(entry) {
                return Reply::Taken;
            } else if entry.deliveries == MOST_DELIVERIES {
                drop(state);
                return self.finish(&lease.ticket, Err(NotRun::WorkersDied(MOST_DELIVERIES)));
            } else if entry.holder.is_some() {
                tracing::warn!(job = %entry.assignment.job.id, worker, "a job's worker fell silent, and another takes over");
            }
            entry.deliveries += 1;
        }
        (entry.holder, entry.turn, entry.touched_at) = (Some(lease.id.clone()), None, Instant::now());
        let Assignment { job, fresh, cold, solutions, .. } = &entry.assignment;
        entry.assignment.report_start();
        Reply::Order(Box::new(Order {
            job: job.clone(),
            repository: entry.repository,
            fresh: *fresh,
            cold: *cold,
            solutions: solutions.clone(),
        }))
    }

    /// Acts on the job if it is this lease's, which also shows that the lease is alive.
    pub(super) fn with_job<T>(&self, lease: &Lease, act: impl FnOnce(&mut Entry) -> T) -> Result<T, Reply> {
        let mut state = self.state.lock();
        let entry = state.by_ticket.get_mut(&lease.ticket).ok_or(Reply::Over)?;
        if entry.holder.as_ref() != Some(&lease.id) {
            return Err(Reply::Taken);
        }
        entry.touched_at = Instant::now();
        Ok(act(entry))
    }

    pub(super) fn hand_back(&self, lease: &Lease) -> Result<(), Reply> {
        self.with_job(lease, |entry| (entry.holder, entry.deliveries) = (None, entry.deliveries - 1))
    }

    pub(super) fn finish(&self, ticket: &str, answer: Answer) -> Reply {
        if let Some(entry) = self.state.lock().by_ticket.remove(ticket) {
            // Its asker may have left just now.
            let _ = entry.answer.send(answer);
        }
        Reply::Over
    }

    pub(super) fn note_call(&self) {
        let mut state = self.state.lock();
        (state.heard_a_worker_at, state.refused_version) = (Some(Instant::now()), None);
    }

    pub(super) fn alive_until(&self) -> Option<Instant> {
        self.state.lock().heard_a_worker_at.map(|at| at + self.timeout)
    }

    pub(super) fn note_idle(&self, idle_for: Duration) {
        if idle_for > self.timeout * 2 {
            self.state.lock().starved_at = Some(Instant::now());
        }
    }

    /// Whether a worker has waited in vain, beyond any redelivery, for a ticket that is on offer since then.
    /// Only one asker is told so, and it mends the queue.
    pub(super) fn was_passed_over(&self, since: Instant) -> bool {
        self.state.lock().starved_at.take_if(|at| *at > since + self.timeout * 2).is_some()
    }

    pub(super) fn note_refused(&self, version: String) {
        self.state.lock().refused_version = Some(version);
    }

    pub(super) fn refused_version(&self) -> Option<String> {
        self.state.lock().refused_version.clone()
    }
}
