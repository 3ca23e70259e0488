//! Runs jobs on other machines, through a NATS JetStream work queue.
//!
//! The queue holds only tickets. A [`Worker`] that is handed one calls the gate's [`Dispatcher`] for the
//! job, and calls again with its log and its evidence. NATS is trusted with nothing: every call and reply
//! is encrypted and authenticated with the [`WorkerKey`], and counts once.

mod address;
mod calls;
mod dispatcher;
mod error;
mod key;
mod link;
mod parts;
pub mod protocol;
mod queue;
mod worker;

pub use address::{BadAddress, NatsAddress};
pub use calls::{CallError, Caller};
pub use dispatcher::{Dispatcher, ReadAccess, Timeouts};
pub use key::{ShortKey, WorkerKey};
pub use link::{Link, LinkSettings};
pub use worker::{Worker, WorkerSettings};

fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
