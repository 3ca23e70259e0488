//! Exit codes, which scripts rely on.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::Duration;

use console::style;
use mergegate_core::{Status, plain_text};
use mergegate_git::GitError;
use mergegate_oracles::PrepareError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::terminal::{has_shown, show, tell};

const USAGE: u8 = 2;
const ERROR: u8 = 4;
pub const INTERRUPTED: u8 = 130;
/// How long an interrupted command has to end by itself.
const GRACE: Duration = Duration::from_secs(1);

pub fn code_of(verdict: Status) -> ExitCode {
    ExitCode::from(match verdict {
        Status::Pass => 0,
        Status::Fail => 1,
        Status::Hold => 3,
        Status::Error | Status::NotApplicable => ERROR,
    })
}

/// Why a command could not do its job.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", plain_text(.message))]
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

    fn interrupted() -> Self {
        Self { code: INTERRUPTED, message: "interrupted".into() }
    }

    /// Whether a fact could not be established.
    pub fn is_error(&self) -> bool {
        self.code == ERROR
    }

    pub fn report(self) -> ExitCode {
        if self.code != INTERRUPTED {
            tell(format_args!("{} {self}", style("error:").for_stderr().red().bold()));
        }
        self.answer_in_json();
        ExitCode::from(self.code)
    }

    /// It reads the arguments itself, since they may be what is wrong.
    fn answer_in_json(&self) {
        let mut flags = std::env::args_os().take_while(|argument| argument != "--");
        if flags.any(|flag| flag == "--json") && !has_shown() {
            show(serde_json::json!({ "error": self.to_string() }));
        }
    }
}

/// Puts what was being done in front of an error.
pub trait OrFail<T> {
    /// As [`Failure::usage`].
    fn or_usage(self, doing: impl Display) -> Result<T, Failure>;
    /// As [`Failure::error`].
    fn or_error(self, doing: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display> OrFail<T> for Result<T, E> {
    fn or_usage(self, doing: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::usage(format_args!("{doing}: {error}")))
    }

    fn or_error(self, doing: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::error(format_args!("{doing}: {error}")))
    }
}

/// Ends the process as clap does, which also prints `--help` this way.
pub fn wrong_arguments(error: &clap::Error) -> ! {
    if error.use_stderr() {
        let text = error.to_string();
        Failure::usage(text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
            .answer_in_json();
    }
    error.exit()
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

impl From<PrepareError> for Failure {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::Git(error) => error.into(),
            error => Self::usage(error),
        }
    }
}

/// Drops `work` on Ctrl-C or SIGTERM. If it is too deep in a computation to be dropped, the process ends.
pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    let _watchdog: AbortOnDropHandle<()> = AbortOnDropHandle::new(tokio::spawn(async move {
        interrupted().await;
        signalled.cancel();
        tokio::time::sleep(GRACE).await;
        Failure::interrupted().answer_in_json();
        std::process::exit(INTERRUPTED.into());
    }));
    tokio::select! {
        biased;
        () = stop.cancelled() => Err(Failure::interrupted()),
        result = work => result,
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
