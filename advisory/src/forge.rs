//! All that advice can do on GitHub. It names no check, conclusion or kind of review, and sees no token.

use async_trait::async_trait;
use mergegate_core::CommitId;
pub use mergegate_core::markdown::remarks::{Annotation, CheckText, Comment, Review};

/// One repository.
#[async_trait]
pub trait Forge: Send + Sync {
    /// False while GitHub asks for silence, or what is left of the quota is kept for verdicts.
    fn has_spare_quota(&self) -> bool;
    /// The bodies of the App's own reviews.
    async fn own_reviews(&self, pull: u64) -> Result<Vec<String>, ForgeError>;
    /// True also where that cannot be read.
    async fn threads_may_block(&self, branch: &str) -> bool;
    /// Posts a `COMMENT` review, and never tries twice.
    async fn post_review(&self, pull: u64, review: &Review) -> Result<(), ForgeError>;
    /// Creates a run of the advisory check, completed and neutral.
    async fn create_check(&self, head: CommitId, text: &CheckText) -> Result<Box<dyn Check>, ForgeError>;
}

/// A run of the advisory check.
#[async_trait]
pub trait Check: Send + Sync {
    /// The text lands even if the annotations are refused. Those are added to any that the run has.
    async fn update(&self, text: &CheckText) -> Result<(), ForgeError>;
}

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// GitHub did nothing, because of what the request holds.
    #[error("{0}")]
    Unprocessable(String),
    /// GitHub may or may not have acted.
    #[error("{0}")]
    Other(String),
}
