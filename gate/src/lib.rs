//! The GitHub App: takes webhooks, reconciles them with GitHub's live state, and publishes the required check.
//!
//! This crate alone can write that check, and a conclusion comes only from a `Verdict`. It knows nothing
//! of advice, spans or models.

mod api;
mod board;
mod check;
mod clock;
mod command;
mod decisions;
pub mod github;
mod reconciler;
mod store;
mod webhook;

pub use api::admin_routes;
pub use board::{TaskState, TaskStatus};
pub use check::CheckWrite;
pub use clock::{Clock, SystemClock};
pub use reconciler::{Parts, Reconciler};
pub use store::{Store, StoreError};
pub use webhook::webhook_route;
