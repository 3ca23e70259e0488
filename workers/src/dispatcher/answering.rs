//! Answers workers' calls.

use std::sync::Arc;

use async_nats::SubscribeError;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use mergegate_git::Remote;
use mergegate_oracles::{Evidence, Forged};
use tokio::task::spawn_blocking;

use super::{Dispatcher, ReadAccess};
use crate::calls::{Listener, Received};
use crate::protocol::{CALLS, Call, Lease, Reply, Step};

impl Dispatcher {
    /// Runs for as long as the gate does.
    pub async fn answer(self: Arc<Self>, access: Arc<dyn ReadAccess>) -> Result<(), SubscribeError> {
        let mut messages = self.link.client.subscribe(CALLS).await?;
        let mut listener = Listener::new(self.link.clone());
        let listen = async {
            while let Some(message) = messages.next().await {
                let Some((received, responder)) = listener.receive(&message) else { continue };
                let (dispatcher, access) = (Arc::clone(&self), Arc::clone(&access));
                tokio::spawn(
                    async move { responder.reply(dispatcher.reply_to(received, &*access).await).await },
                );
            }
        };
        tokio::select! {
            () = listen => Ok(()),
            () = self.keep_queue_prepared() => Ok(()),
        }
    }

    /// So that workers are already waiting at the queue when a job comes.
    async fn keep_queue_prepared(&self) {
        loop {
            self.link.connected().await;
            let lost = self.link.changed();
            if let Err(error) = self.queue.prepare().await {
                tracing::warn!(%error, "could not create the queue; NATS needs JetStream (`nats-server -js`)");
            }
            lost.await;
        }
    }

    async fn reply_to(&self, received: Received, access: &dyn ReadAccess) -> Option<Reply> {
        let (worker, call) = match received {
            Received::Call { from, call } => (from, call),
            Received::OtherVersion(version) => {
                self.jobs.note_refused(version);
                return None;
            }
            Received::Outdated => return None,
        };
        self.jobs.note_call();
        Some(match call {
            Call::Hello { idle_for } => {
                self.jobs.note_idle(idle_for);
                Reply::Welcome { timeout: self.timeouts.timeout }
            }
            Call::About(lease, step) => {
                self.step(&worker, lease, step, access).await.unwrap_or_else(|reply| reply)
            }
        })
    }

    async fn step(
        &self,
        worker: &str,
        lease: Lease,
        step: Step,
        access: &dyn ReadAccess,
    ) -> Result<Reply, Reply> {
        match step {
            Step::Claim => return Ok(self.jobs.claim(&lease, worker)),
            Step::AskForToken => {
                let repository = self.jobs.with_job(&lease, |entry| entry.repository)?;
                let remote = access.remote(repository).await.map_err(refused)?;
                let Remote { url, user, password } =
                    remote.ok_or_else(|| refused("the gate no longer knows the repository"))?;
                return Ok(Reply::Token { url, user, password });
            }
            Step::StillRunning => self.jobs.with_job(&lease, |_| ())?,
            Step::Log { kept, more } => self.jobs.with_job(&lease, |entry| {
                entry.log.truncate(entry.log.floor_char_boundary(kept));
                entry.log.push_str(&more);
                entry.assignment.log.replace(&entry.log);
            })?,
            Step::Answer(signed) => return self.accept(worker, lease, signed).await,
            Step::HandBack => self.jobs.hand_back(&lease)?,
        }
        Ok(Reply::Noted)
    }

    async fn accept(&self, worker: &str, lease: Lease, signed: String) -> Result<Reply, Reply> {
        let job = self.jobs.with_job(&lease, |entry| entry.assignment.job.clone())?;
        let (key, ticket, id) =
            (self.link.settings.key.evidence.clone(), lease.ticket.clone(), job.id.clone());
        let verify = move || {
            Evidence::from_signed(&key, &job, &ticket, &BASE64_STANDARD.decode(signed).map_err(|_| Forged)?)
        };
        match spawn_blocking(verify).await.map_err(refused)? {
            Ok(evidence) => Ok(self.jobs.finish(&lease.ticket, Ok(evidence))),
            Err(error) => {
                tracing::warn!(worker, job = %id, %error, "refused evidence");
                Err(refused(error))
            }
        }
    }
}

fn refused(why: impl ToString) -> Reply {
    Reply::Refused(why.to_string())
}
