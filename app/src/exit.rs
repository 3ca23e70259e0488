//! Exit codes, which scripts rely on.

use std::fmt::Display;
use std::process::ExitCode;

use console::style;
use mergegate_oracles::Status;
use mergegate_oracles::git::GitError;

use crate::terminal::{clean, tell};

const USAGE: u8 = 2;
const ERROR: u8 = 4;
pub const INTERRUPTED: u8 = 130;

pub fn code_of(verdict: Status) -> ExitCode {
    ExitCode::from(match verdict {
        Status::Pass => 0,
        Status::Fail => 1,
        Status::Hold => 3,
        Status::Error | Status::NotApplicable => ERROR,
    })
}

/// Why a command could not do its job.
pub struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    /// The user can put it right: an argument, a setting or a policy.
    pub fn usage(message: impl Display) -> Self {
        Self { code: USAGE, message: message.to_string() }
    }

    /// A fact could not be established.
    pub fn error(message: impl Display) -> Self {
        Self { code: ERROR, message: message.to_string() }
    }

    pub fn report(self) -> ExitCode {
        tell(format_args!("{} {self}", style("error:").for_stderr().red().bold()));
        ExitCode::from(self.code)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&clean(&self.message))
    }
}

impl From<GitError> for Failure {
    fn from(error: GitError) -> Self {
        match error {
            GitError::NoRepository(_)
            | GitError::UnknownRef(_)
            | GitError::UnknownRefInShallow(_)
            | GitError::NoCommits
            | GitError::NoDefaultBranch => Self::usage(error),
            _ => Self::error(error),
        }
    }
}

/// Waits for Ctrl-C, or for a service manager's request to stop.
pub async fn interrupted() {
    use tokio::signal::unix::{SignalKind, signal};
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}
