//! The GitHub App: takes webhooks, reconciles them with GitHub's live state, and publishes the required check.
//!
//! This crate alone can write that check, and a conclusion comes only from a `Verdict`. It knows nothing
//! of advice, spans or models.

mod api;
mod board;
mod brief;
mod check;
mod clock;
mod command;
mod decision;
mod gate;
pub mod github;
mod hearing;
pub mod ledger;
mod metrics;
mod notification;
mod pace;
mod reconciler;
mod search;
mod store;
mod webhook;

pub use api::{admin_routes, is_same_token};
pub use board::{PullState, TaskPull, TaskState, TaskStatus};
pub use brief::{Brief, BriefFacts, Day, LONGEST_BRIEF_DAYS, Line, Proposal, Topic};
pub use check::{CheckWrite, reproduction, verdict_label};
pub use clock::{Clock, SystemClock};
pub use decision::Via;
pub use gate::{Gate, GateError, Standing, Unfinished};
pub use notification::{BotPost, BotPostKind, Notification, PullStatus, RepoStatus};
pub use reconciler::{Parts, Reconciler};
pub use search::is_found;
pub use store::{KnownRepository, RunFilter, Store, StoreError, copy_database};
pub use webhook::webhook_route;
