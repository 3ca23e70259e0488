//! Answers workers' calls.

use std::sync::Arc;

use async_nats::SubscribeError;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use mergegate_oracles::git::Remote;
use mergegate_oracles::{Evidence, Forged};

use super::{Dispatcher, ReadAccess};
use crate::calls::{Heard, Listener};
use crate::off_thread;
use crate::protocol::{CALLS, Call, Reply, Step, Take};

impl Dispatcher {
    /// Runs for as long as the gate does.
    pub async fn answer(self: Arc<Self>, access: Arc<dyn ReadAccess>) -> Result<(), SubscribeError> {
        let mut messages = self.link.client.subscribe(CALLS).await?;
        let mut listener = Listener::new(self.link.clone());
        let listen = async {
            while let Some(message) = messages.next().await {
                let Some((heard, responder)) = listener.hear(&message) else { continue };
                let (dispatcher, access) = (Arc::clone(&self), Arc::clone(&access));
                tokio::spawn(
                    async move { responder.reply(dispatcher.reply_to(heard, &*access).await).await },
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

    async fn reply_to(&self, heard: Heard, access: &dyn ReadAccess) -> Option<Reply> {
        let (worker, call) = match heard {
            Heard::Call { from, call } => (from, call),
            Heard::OtherVersion(version) => {
                self.board.note_refused(version);
                return None;
            }
            Heard::Outdated => return None,
        };
        self.board.note_call();
        Some(match call {
            Call::Hello { idle_for } => {
                self.board.note_idle(idle_for);
                Reply::Welcome { timeout: self.patience.timeout }
            }
            Call::About(take, step) => {
                self.step(&worker, take, step, access).await.unwrap_or_else(|reply| reply)
            }
        })
    }

    async fn step(
        &self,
        worker: &str,
        take: Take,
        step: Step,
        access: &dyn ReadAccess,
    ) -> Result<Reply, Reply> {
        match step {
            Step::Claim => return Ok(self.board.claim(&take, worker)),
            Step::AskForToken => {
                let repository = self.board.with_job(&take, |entry| entry.repository)?;
                let Remote { url, user, password } =
                    access.remote(repository).await.map_err(Reply::Refused)?;
                return Ok(Reply::Token { url, user, password });
            }
            Step::StillRunning => self.board.with_job(&take, |_| ())?,
            Step::Log { kept, more } => self.board.with_job(&take, |entry| {
                entry.log.truncate(entry.log.floor_char_boundary(kept));
                entry.log.push_str(&more);
                entry.assignment.log.replace(&entry.log);
            })?,
            Step::Answer(signed) => return self.accept(worker, take, signed).await,
            Step::HandBack => self.board.hand_back(&take)?,
        }
        Ok(Reply::Noted)
    }

    async fn accept(&self, worker: &str, take: Take, signed: String) -> Result<Reply, Reply> {
        let job = self.board.with_job(&take, |entry| entry.assignment.job.clone())?;
        let (key, ticket, id) =
            (self.link.settings.key.evidence.clone(), take.ticket.clone(), job.id.clone());
        let verify = move || {
            Evidence::from_signed(&key, &job, &ticket, &BASE64_STANDARD.decode(signed).map_err(|_| Forged)?)
        };
        match off_thread(verify).await.map_err(Reply::Refused)? {
            Ok(evidence) => Ok(self.board.finish(&take.ticket, Ok(evidence))),
            Err(error) => {
                tracing::warn!(worker, job = %id, %error, "refused evidence");
                Err(Reply::Refused(error.to_string()))
            }
        }
    }
}
