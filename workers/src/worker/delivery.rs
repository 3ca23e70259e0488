//! One ticket on a worker, from its delivery to its acknowledgement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::{AckKind, Message};
use base64::prelude::{BASE64_STANDARD, Engine};
use mergegate_git::Remote;
use mergegate_oracles::{Assignment, Evidence, Executor, LocalExecutor};
use mergegate_sandbox::LiveLog;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::mirrors::{InUse, Mirrors};
use crate::calls::Caller;
use crate::error::NotRun;
use crate::new_id;
use crate::protocol::{Call, Lease, Order, Reply, Step, TICKETS};

pub(super) const TRY_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// How often a worker calls within the gate's timeout.
pub(super) const CALLS_A_TIMEOUT: u32 = 6;
/// How long a worker that is stopping waits for each of its last messages.
pub(super) const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// How soon a job hears that it is cancelled, and how far its live log lags.
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// Reading a long log must not take the job's processor.
const PAUSE_PER_READING: u32 = 10;

/// What all the jobs of a worker use.
pub(super) struct Shared {
    pub(super) caller: Caller,
    pub(super) executor: LocalExecutor,
    pub(super) mirrors: Mirrors,
    pub(super) stopping: CancellationToken,
}

pub(super) struct Delivery {
    worker: Arc<Shared>,
    message: Message,
    lease: Lease,
    gate_timeout: Duration,
}

impl Delivery {
    pub(super) fn new(worker: Arc<Shared>, message: Message, gate_timeout: Duration) -> Self {
        let ticket = message.subject.strip_prefix(TICKETS).unwrap_or_default().to_owned();
        Self { worker, message, lease: Lease { ticket, id: new_id() }, gate_timeout }
    }

    pub(super) async fn handle(self) {
        let ack = tokio::select! {
            ack = self.claim_and_run() => ack,
            () = self.keep_delivery() => None,
            () = self.worker.stopping.cancelled() => {
                let _ = timeout(SHUTDOWN_TIMEOUT, self.worker.caller.call(&self.about(Step::HandBack))).await;
                Some(AckKind::Nak(None))
            }
        };
        if let Some(ack) = ack {
            self.acknowledge(ack).await;
        }
    }

    /// One that is lost costs a redelivery, and the gate then says what became of the job.
    async fn acknowledge(&self, ack: AckKind) {
        if self.worker.caller.link.is_connected() {
            let _ = timeout(SHUTDOWN_TIMEOUT, self.message.ack_with(ack)).await;
        }
    }

    async fn keep_delivery(&self) {
        loop {
            sleep(self.gate_timeout / CALLS_A_TIMEOUT).await;
            self.acknowledge(AckKind::Progress).await;
        }
    }

    fn about(&self, step: Step) -> Call {
        Call::About(self.lease.clone(), step)
    }

    /// Outlasts any absence of the gate or of NATS: without them, a worker has nothing better to do.
    async fn tell(&self, step: Step) -> Reply {
        let call = self.about(step);
        loop {
            match self.worker.caller.call(&call).await {
                Ok(reply) => return reply,
                Err(_) => sleep(TRY_AGAIN_AFTER).await,
            }
        }
    }

    /// Returns what JetStream is to be told.
    async fn claim_and_run(&self) -> Option<AckKind> {
        // Another worker may be able to reach the gate.
        let Order { job, repository, fresh, cold, solutions } =
            match timeout(self.gate_timeout, self.tell(Step::Claim)).await {
                Ok(Reply::Order(order)) => *order,
                Ok(Reply::Over) => return Some(AckKind::Ack),
                _ => return Some(AckKind::Nak(Some(self.gate_timeout / 2))),
            };
        let (id, cancel, mirror) =
            (job.id.clone(), CancellationToken::new(), self.worker.mirrors.open(repository));
        tracing::info!(repository, job = %id, commit = job.tree.revision.head.as_str(), "took a job");
        let _stop_when_left = cancel.clone().drop_guard();
        let mut assignment = Assignment::new(job, mirror.source(), cancel);
        (assignment.fresh, assignment.cold, assignment.solutions) = (fresh, cold, solutions);
        let last_reply = tokio::select! {
            reply = self.run_and_answer(&assignment, &mirror) => reply,
            reply = self.keep_claim() => reply,
            reply = self.share(&assignment.log) => reply,
        };
        match last_reply {
            Reply::Over => return Some(AckKind::Ack),
            Reply::Refused(why) => tracing::warn!(job = %id, why, "a job's evidence was not accepted"),
            _ => tracing::warn!(job = %id, "a job has gone to another worker"),
        }
        None
    }

    async fn run_and_answer(&self, assignment: &Assignment, mirror: &InUse) -> Reply {
        let evidence = self
            .run(assignment, mirror)
            .await
            .unwrap_or_else(|why| Evidence::not_run(&assignment.job, &why.to_string()));
        let (key, ticket) =
            (self.worker.caller.link.settings.key.evidence.clone(), self.lease.ticket.clone());
        match spawn_blocking(move || BASE64_STANDARD.encode(evidence.to_signed(&key, &ticket))).await {
            Ok(signed) => self.tell(Step::Answer(signed)).await,
            Err(error) => Reply::Refused(error.to_string()),
        }
    }

    async fn run(&self, assignment: &Assignment, mirror: &InUse) -> Result<Evidence, NotRun> {
        let remote = async {
            match self.tell(Step::AskForToken).await {
                Reply::Token { url, user, password } => Ok(Remote { url, user, password }),
                Reply::Refused(why) => Err(NotRun::NoToken(why)),
                _ => Err(NotRun::Lost),
            }
        };
        mirror.fetch(&assignment.job, remote).await?;
        self.worker.executor.run(assignment.clone()).await.ok_or(NotRun::Lost)
    }

    /// Ends when the job is no longer this worker's to run.
    async fn keep_claim(&self) -> Reply {
        loop {
            sleep(REPORT_EVERY.min(self.gate_timeout / CALLS_A_TIMEOUT)).await;
            match self.tell(Step::StillRunning).await {
                Reply::Noted => {}
                reply => return reply,
            }
        }
    }

    /// Sends only what has changed.
    async fn share(&self, log: &LiveLog) -> Reply {
        let (mut sent, mut pause) = (String::new(), REPORT_EVERY);
        loop {
            sleep(pause).await;
            let (log, began) = (log.clone(), Instant::now());
            let text = spawn_blocking(move || log.so_far()).await.unwrap_or_default();
            pause = REPORT_EVERY.max(began.elapsed() * PAUSE_PER_READING);
            if text == sent {
                continue;
            }
            let same = text.bytes().zip(sent.bytes()).take_while(|(new, old)| new == old).count();
            let (kept, more) = text.split_at(text.floor_char_boundary(same));
            match self.tell(Step::Log { kept: kept.len(), more: more.to_owned() }).await {
                Reply::Noted => sent = text,
                reply => return reply,
            }
        }
    }
}
