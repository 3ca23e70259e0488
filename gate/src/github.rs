//! All that the gate may learn from GitHub, and all that it may write there.

mod advisory;
mod api;
mod client;
mod error;
mod graphql;
mod inspection;
mod json;
mod rest;
mod revalidation;
mod tokens;
mod transport;
mod types;

pub use self::advisory::{AdvisoryClient, AdvisoryOutput, AdvisoryRun, Annotation, InlineComment};
pub use self::api::GitHub;
pub use self::client::AppClient;
pub use self::error::GitHubError;
pub use self::inspection::Inspection;
pub use self::transport::{AppSettings, SettingsError};
pub(crate) use self::types::is_full_name;
pub use self::types::{
    BodyVersion, Comment, ForcePush, MergeGroup, MergedPull, OwnCheck, Pull, RepoRef, Repository, Review,
    Role, Thread,
};
pub use crate::check::CheckKey;
