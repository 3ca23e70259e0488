use std::time::Duration;

pub(super) type Result<T, E = GitHubError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GitHubError {
    /// Worth another try. A write may or may not have arrived.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("GitHub's rate limit asks for {} s of silence", .0.as_secs())]
    RateLimited(Duration),
    #[error("GitHub refused {request} with {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    #[error("the App cannot reach this repository: {0}")]
    NoAccess(String),
}

impl GitHubError {
    pub(crate) fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }
}

pub(super) fn unexpected(what: &str) -> GitHubError {
    GitHubError::Unavailable(format!("unexpected reply: {what}"))
}

/// `None` where GitHub refused with one of `statuses`.
pub(super) fn absent_on<T>(statuses: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(GitHubError::Refused { status, .. }) if statuses.contains(&status) => Ok(None),
        result => result.map(Some),
    }
}
