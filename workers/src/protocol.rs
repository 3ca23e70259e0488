//! What a worker says to the gate, and what it is told. Nothing here has `Debug`: a reply can hold a token.

use std::time::Duration;

use mergegate_core::Solution;
use mergegate_policy::Job;
use serde::{Deserialize, Serialize};

/// Where the gate listens.
pub const CALLS: &str = "mergegate.calls";
/// Followed by a ticket, this is the subject of its message in the queue. The message is empty.
pub const TICKETS: &str = "mergegate.tickets.";

#[derive(Serialize, Deserialize)]
pub enum Call {
    Hello {
        /// How long it has had a free slot, and has been handed nothing.
        idle_for: Duration,
    },
    About(Lease, Step),
}

/// One worker's try at one ticket.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub ticket: String,
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Claim,
    AskForToken,
    StillRunning,
    /// The log is now the first `kept` bytes of what was sent before, and then `more`.
    Log {
        kept: usize,
        more: String,
    },
    /// Signed evidence, in Base64.
    Answer(String),
    HandBack,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Welcome {
        /// The silence after which a worker counts as dead.
        timeout: Duration,
    },
    Order(Box<Order>),
    Token {
        url: String,
        user: String,
        password: String,
    },
    Noted,
    Refused(String),
    /// The job is another lease's.
    Taken,
    /// Nobody waits for the job any more.
    Over,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub repository: u64,
    pub fresh: bool,
    pub cold: bool,
    pub solutions: Vec<Solution>,
}
