//! A call and its reply: sealed, of any size, and good only once.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use async_nats::{Message, StatusCode};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::key::Way;
use crate::link::Link;
use crate::new_id;
use crate::parts::Joiner;
use crate::protocol::{CALLS, Call, Reply};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// The slowest network that a large call allows for.
const BYTES_A_SECOND: u64 = 100_000;
const ERA_LASTS: Duration = Duration::from_secs(60);
const SAME_WARNING_EVERY: Duration = Duration::from_secs(10);

/// The first line of every message. It must keep this form in every version.
#[derive(Serialize, Deserialize)]
struct Heading {
    version: String,
    from: String,
    era: String,
}

fn write(link: &Link, era: &str, body: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let (version, from) = (link.settings.version.clone(), link.settings.name.clone());
    let mut message = serde_json::to_vec(&Heading { version, from, era: era.to_owned() })?;
    message.push(b'\n');
    serde_json::to_writer(&mut message, body)?;
    Ok(message)
}

/// The body of another version's message may be unreadable.
fn read<T: DeserializeOwned>(message: &[u8]) -> Option<(Heading, Option<T>)> {
    let mut lines = message.splitn(2, |byte| *byte == b'\n');
    Some((serde_json::from_slice(lines.next()?).ok()?, serde_json::from_slice(lines.next()?).ok()))
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("NATS cannot be reached")]
    NoNats,
    #[error("no gate is connected to this NATS server")]
    NoGate,
    #[error("the gate does not answer; check that it has the same MERGEGATE_WORKER_KEY")]
    Silence,
    #[error("the gate is mergegate {gate} and refuses this worker, which is {own}; install the same version")]
    OtherVersion { gate: String, own: String },
    #[error("the call failed: {0}")]
    Failed(String),
}

/// A worker's end.
pub struct Caller {
    pub(crate) link: Link,
    era: Mutex<String>,
}

impl Caller {
    pub fn new(link: Link) -> Self {
        Self { link, era: Mutex::default() }
    }

    /// After an error, the call may or may not have arrived.
    pub async fn call(&self, call: &Call) -> Result<Reply, CallError> {
        // The first may only learn the gate's era.
        for _ in 0..2 {
            let message = write(&self.link, &self.era.lock().clone(), call).map_err(failed)?;
            let patience = CALL_TIMEOUT + Duration::from_secs(message.len() as u64 / BYTES_A_SECOND);
            let exchange = async {
                self.link.connected().await;
                tokio::select! {
                    reply = self.exchange(&message) => reply,
                    () = self.link.changed() => Err(CallError::NoNats),
                }
            };
            let reply = tokio::time::timeout(patience, exchange).await.map_err(|_| {
                if self.link.is_connected() { CallError::Silence } else { CallError::NoNats }
            })??;
            let (heading, reply) = read(&reply).ok_or_else(|| failed("the reply is unreadable"))?;
            let own = &self.link.settings.version;
            if heading.version != *own {
                return Err(CallError::OtherVersion { gate: heading.version, own: own.clone() });
            }
            *self.era.lock() = heading.era;
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
        Err(failed("the gate cannot read it, or two gates share this NATS account"))
    }

    /// Waits past anything that is not the gate's reply to this very call.
    async fn exchange(&self, message: &[u8]) -> Result<Vec<u8>, CallError> {
        let (id, inbox) = (Uuid::new_v4(), self.link.client.new_inbox());
        let mut replies = self.link.client.subscribe(inbox.clone()).await.map_err(failed)?;
        self.link.send(Way::Call, CALLS, Some(&inbox), id, message).await.map_err(failed)?;
        let mut joiner = Joiner::default();
        while let Some(part) = replies.next().await {
            if part.status == Some(StatusCode::NO_RESPONDERS) {
                return Err(CallError::NoGate);
            }
            let joined =
                self.link.settings.key.open(Way::Reply, &part.payload).and_then(|part| joiner.add(&part));
            if let Some((_, reply)) = joined.filter(|(answered, _)| *answered == id) {
                return Ok(reply);
            }
        }
        Err(CallError::NoNats)
    }
}

fn failed(error: impl ToString) -> CallError {
    CallError::Failed(error.to_string())
}

/// The gate's end.
pub(crate) struct Listener {
    link: Link,
    joiner: Joiner,
    /// A call must name this era or the one before, and each remembers its calls. So no copy ever counts.
    eras: [Era; 2],
    warned_at: HashMap<String, Instant>,
}

struct Era {
    name: String,
    began: Instant,
    calls: HashSet<Uuid>,
}

impl Era {
    fn new() -> Self {
        Self { name: new_id(), began: Instant::now(), calls: HashSet::new() }
    }
}

pub(crate) enum Received {
    Call {
        from: String,
        call: Call,
    },
    OtherVersion(String),
    /// It has to be made again, in this era.
    Outdated,
}

pub(crate) struct Responder {
    link: Link,
    inbox: String,
    id: Uuid,
    era: String,
}

impl Listener {
    pub(crate) fn new(link: Link) -> Self {
        Self { link, joiner: Joiner::default(), eras: [Era::new(), Era::new()], warned_at: HashMap::new() }
    }

    /// `None` unless the message completes a call that deserves a reply.
    pub(crate) fn receive(&mut self, message: &Message) -> Option<(Received, Responder)> {
        let Some(part) = self.link.settings.key.open(Way::Call, &message.payload) else {
            self.warn("refused a message that is not sealed with MERGEGATE_WORKER_KEY".into());
            return None;
        };
        // Anywhere else, a reply would be a message in the gate's name to a subject of the sender's choice.
        let inbox = message.reply.as_ref().filter(|inbox| inbox.starts_with("_INBOX."))?.to_string();
        let (id, whole) = self.joiner.add(&part)?;
        let (Heading { version, from, era }, call) = read(&whole)?;
        if self.eras[0].began.elapsed() > ERA_LASTS {
            self.eras[1] = std::mem::replace(&mut self.eras[0], Era::new());
        }
        let is_new = self.eras.iter_mut().find(|known| known.name == era).map(|era| era.calls.insert(id));
        let received = match (is_new, call) {
            _ if version != self.link.settings.version => {
                self.warn(format!("refused the worker {from}, which is mergegate {version}"));
                Received::OtherVersion(version)
            }
            (Some(false), _) => {
                self.warn("refused a replayed message".into());
                return None;
            }
            (Some(true), Some(call)) => Received::Call { from, call },
            _ => Received::Outdated,
        };
        Some((received, Responder { link: self.link.clone(), inbox, id, era: self.eras[0].name.clone() }))
    }

    /// A flood of messages must not become a flood in the log.
    fn warn(&mut self, warning: String) {
        self.warned_at.retain(|_, at| at.elapsed() < SAME_WARNING_EVERY);
        self.warned_at.entry(warning).or_insert_with_key(|warning| {
            tracing::warn!("{warning}");
            Instant::now()
        });
    }
}

impl Responder {
    /// `None` tells only the gate's version and era. A worker that gets no reply calls again.
    pub(crate) async fn reply(self, reply: Option<Reply>) {
        let send = async {
            let message = write(&self.link, &self.era, &reply)?;
            self.link.send(Way::Reply, &self.inbox, None, self.id, &message).await
        };
        if let Ok(Err(error)) = tokio::time::timeout(CALL_TIMEOUT, send).await {
            tracing::warn!(%error, "could not reply to a worker");
        }
    }
}
