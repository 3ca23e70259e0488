//! Where each task stands.

use std::collections::HashSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use mergegate_core::CommitId;
use mergegate_policy::{BrokenTask, RepoConfig, Task};
use serde::{Deserialize, Serialize};

use crate::store::{Store, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    /// Its file is on the trusted branch.
    Requested,
    /// A draft names it.
    Accepted,
    /// A ready pull request names it.
    Claimed,
    /// Its command has shown the work done, on one commit.
    Verified,
}

/// What has become of a pull request that names a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    Draft,
    Open,
    /// It is open, and its head's verdict is `fail`.
    Failing,
    Merged,
    Reverted,
    Closed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskPull {
    pub pull: u64,
    pub state: PullState,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskStatus {
    pub id: String,
    pub title: String,
    pub description: Option<String>,
    pub state: TaskState,
    pub verified_at: Option<Timestamp>,
    pub verified_commit: Option<CommitId>,
    /// The open or merged pull requests that name it.
    pub pulls: Vec<u64>,
    /// Those, and the closed and reverted ones, each as it stands today.
    #[serde(default)]
    pub work: Vec<TaskPull>,
    pub verification_cmd: Option<String>,
    /// Where that command starts, if not in the root.
    pub dir: Option<String>,
    pub fails_on_base: bool,
    pub sealed: bool,
    pub scope: Option<Vec<String>>,
    pub kind: Option<String>,
    pub issue: Option<u64>,
    pub due: Option<Date>,
    pub overdue: bool,
    pub attempts: Option<u32>,
    pub failed_attempts: u32,
    /// What is wrong with its file.
    pub problems: Option<String>,
}

impl TaskStatus {
    /// A task that nobody has taken up.
    pub fn requested(id: &str, task: &Result<Task, BrokenTask>, now: Timestamp) -> Self {
        let valid = task.as_ref().ok();
        let due = valid.and_then(|task| task.due);
        Self {
            id: id.to_owned(),
            title: valid.map_or("(its file is not valid)", |task| &task.title).to_owned(),
            description: valid.and_then(|task| task.description.clone()),
            state: TaskState::Requested,
            verified_at: None,
            verified_commit: None,
            pulls: Vec::new(),
            work: Vec::new(),
            verification_cmd: valid.and_then(|task| task.verification_cmd.clone()),
            dir: valid.and_then(|task| task.dir.clone()),
            fails_on_base: valid.is_none_or(|task| task.fails_on_base),
            sealed: valid.is_some_and(|task| task.sealed.is_some()),
            scope: valid.and_then(|task| task.scope.clone()).map(Vec::from),
            kind: valid.and_then(|task| task.kind.clone()),
            issue: valid.and_then(|task| task.issue),
            due,
            overdue: due.is_some_and(|due| due < now.to_zoned(TimeZone::UTC).date()),
            attempts: valid.map(|task| task.attempts),
            failed_attempts: 0,
            problems: task.as_ref().err().map(ToString::to_string),
        }
    }

    pub fn mark_verified(&mut self, commit: CommitId, at: Timestamp) {
        (self.state, self.overdue) = (TaskState::Verified, false);
        (self.verified_commit, self.verified_at) = (Some(commit), Some(at));
    }

    /// Whether its next claim waits for a person.
    pub fn is_held(&self) -> bool {
        self.state != TaskState::Verified
            && self.attempts.is_some_and(|attempts| self.failed_attempts >= attempts)
    }
}

/// `reverted` has the commits that the trusted branch has taken back.
pub(crate) async fn read_board(
    store: &Store,
    repository_id: u64,
    config: &RepoConfig,
    reverted: &HashSet<CommitId>,
    now: Timestamp,
) -> Result<Vec<TaskStatus>, StoreError> {
    let (claims, failed_heads) =
        (store.claims(repository_id).await?, store.failed_heads(repository_id, None).await?);
    let status = |(id, task): (&String, _)| {
        let mut status = TaskStatus::requested(id, task, now);
        status.failed_attempts = failed_heads.get(id).copied().unwrap_or_default();
        for claim in claims.iter().filter(|claim| claim.task == *id) {
            let is_taken_back =
                claim.merge_commit.iter().chain([&claim.head]).any(|it| reverted.contains(it));
            let state = if claim.state == PullState::Merged && is_taken_back {
                PullState::Reverted
            } else {
                claim.state
            };
            status.work.push(TaskPull { pull: claim.pull, state });
            if matches!(state, PullState::Reverted | PullState::Closed) {
                continue;
            }
            status.pulls.push(claim.pull);
            let reached = if state == PullState::Draft { TaskState::Accepted } else { TaskState::Claimed };
            status.state = status.state.max(reached);
            // With no command there is nothing left to wait for.
            status.overdue &= state != PullState::Merged || status.verification_cmd.is_some();
            if let Some(at) = claim.verified_at {
                status.mark_verified(claim.head, at);
            }
        }
        status
    };
    Ok(config.tasks.iter().map(status).collect())
}
