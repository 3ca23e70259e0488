//! What can go wrong on the way to a check.

use std::sync::Arc;

use mergegate_git::GitError;

use crate::github::GitHubError;
use crate::store::StoreError;

pub(super) type Result<T, E = StepError> = std::result::Result<T, E>;

/// Something that a plan needs, if it could be established.
pub(super) type Fact<T> = Result<T, FactError>;

/// A read or a write failed. No verdict comes of it: the step is tried again.
#[derive(Debug, thiserror::Error)]
pub(super) enum StepError {
    #[error(transparent)]
    GitHub(#[from] GitHubError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A fact that a plan needs could not be established. It becomes the verdict `error`.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum FactError {
    #[error(transparent)]
    GitHub(Arc<GitHubError>),
    #[error(transparent)]
    Git(Arc<GitError>),
    #[error("GitHub knows no branch `{0}`")]
    NoBranch(String),
    #[error(transparent)]
    Claims(#[from] ClaimsUnknown),
    #[error("the submodule `{0}`: {1}")]
    Submodule(String, Box<Self>),
    #[error("fetching the submodules takes too long")]
    SlowSubmodules,
    #[error("the merge group has no open pull request")]
    EmptyGroup,
    #[error("the gate failed inside; its log has the details")]
    Panic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, thiserror::Error)]
pub(crate) enum ClaimsUnknown {
    #[error("GitHub did not say who wrote the description, so what it claims is not known")]
    NoAnswer,
    #[error(
        "a bot has edited the description, and GitHub's history lacks what it said before, \
         so what it claims is not known; edit the description yourself"
    )]
    NoHistory,
}

impl FactError {
    pub(super) fn can_retry(&self) -> bool {
        !matches!(self, Self::Claims(ClaimsUnknown::NoHistory))
    }
}

impl From<GitHubError> for FactError {
    fn from(error: GitHubError) -> Self {
        Self::GitHub(error.into())
    }
}

impl From<GitError> for FactError {
    fn from(error: GitError) -> Self {
        Self::Git(error.into())
    }
}

impl From<tokio::task::JoinError> for FactError {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::Panic
    }
}
