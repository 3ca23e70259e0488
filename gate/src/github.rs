//! All that the gate may learn from GitHub, and all that it may write there.

mod advisory;
mod client;
mod connection;
mod creations;
mod error;
mod inspection;
mod json;
mod rest;
mod transport;
mod types;

pub use self::advisory::{AdvisoryClient, AdvisoryRun};
pub use self::client::AppClient;
pub use self::connection::http_client;
pub use self::creations::Urgency;
pub use self::error::GitHubError;
pub use self::inspection::Inspection;
pub use self::transport::{AppSettings, SettingsError};
pub use self::types::{
    BodyVersion, Comment, ForcePush, GitHub, MergeGroup, MergedPull, OwnCheck, Pull, RepoRef, Repository,
    Review, Role, Thread, is_full_name,
};
pub use crate::check::{CheckKey, check_name};
