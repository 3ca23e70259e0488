use std::time::Duration;

pub(super) type Result<T, E = GitHubError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum GitHubError {
    /// Worth another try. A write may or may not have arrived.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("GitHub's rate limit asks for {} s of silence", .0.as_secs())]
    RateLimited(Duration),
    /// Other calls go on meanwhile.
    #[error("GitHub limits new checks and comments, so this one waits for {} s", .0.as_secs())]
    Paced(Duration),
    #[error("the repository has been renamed")]
    Moved(u64),
    #[error("GitHub refused {request} with {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    #[error("the App cannot reach this repository: {0}")]
    NoAccess(String),
}

impl GitHubError {
    pub(crate) fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            Self::Moved(_) => Some(301),
            _ => None,
        }
    }
}

pub(super) fn unexpected(what: &str) -> GitHubError {
    GitHubError::Unavailable(format!("unexpected reply: {what}"))
}

/// `None` where GitHub refused with one of `statuses`.
pub(super) fn absent_on<T>(statuses: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.status().is_some_and(|status| statuses.contains(&status)) => Ok(None),
        result => result.map(Some),
    }
}
