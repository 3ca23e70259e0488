//! The gate's SQLite file. A write is on disk when its call returns.

mod checks;
mod connection;
mod decisions;
mod deliveries;
mod error;
mod file;
mod ledger;
mod news;
mod opening;
mod queue;
mod repositories;
mod runs;
mod tasks;

pub(crate) use self::checks::{CheckRow, Phase};
pub use self::connection::Store;
pub use self::error::StoreError;
pub use self::file::copy_database;
pub(crate) use self::ledger::Maturing;
pub(crate) use self::news::{Delivery, News};
pub use self::repositories::KnownRepository;
pub use self::runs::RunFilter;
pub(crate) use self::tasks::{PullClaims, PullResult};
