//! Why a job was not run. The text becomes the reason of an `error` verdict.

use humantime::FormattedDuration;
use mergegate_git::GitError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum NotRun {
    #[error("NATS cannot be reached")]
    NoNats,
    #[error("NATS does not take jobs, and may lack JetStream: {0}")]
    NoQueue(async_nats::Error),
    #[error("a worker is idle, but NATS does not hand it the job")]
    PassedOver,
    #[error("no worker has been alive for {0}; start `mergegate worker`")]
    NoWorker(FormattedDuration),
    #[error(
        "no worker has been alive for {wait}; one was refused because it is mergegate {theirs}, not {ours}"
    )]
    OtherVersion { wait: FormattedDuration, theirs: String, ours: String },
    #[error("its worker died or fell silent, {0} times in a row")]
    WorkersDied(u32),
    #[error("its worker got no token: {0}")]
    NoToken(String),
    #[error("on its worker, {0}")]
    Fetch(GitError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("the job was lost")]
    Lost,
    #[error("mergegate failed inside: {0}")]
    Panicked(#[from] tokio::task::JoinError),
}
