//! Where tasks stand, as far as a local repository shows.

use jiff::Timestamp;
use mergegate_core::words::did_you_mean;
use mergegate_gate::{TaskState, TaskStatus};
use mergegate_git::reverted_commits;
use mergegate_oracles::{PrepareError, SavedRun, TaskOutcome, claims_of, config_at, saved_runs};

use super::repo::Local;
use crate::exit::Failure;

/// A task is claimed by the commits of `HEAD`, and verified by a local run on `HEAD` or on a landed commit.
pub fn tasks(local: &Local) -> Result<Vec<TaskStatus>, Failure> {
    let (source, base) = (local.repo.source(), local.base()?);
    let (tip, head) = (local.repo.resolve(&base)?, local.repo.resolve("HEAD")?);
    let config = config_at(&source, tip).map_err(|error| match error {
        PrepareError::Git(error) => error.into(),
        error => Failure::usage(format!("on {base}, {error}")),
    })?;
    let claims = claims_of(&source, &local.request(head, &tip, &tip, &[])?)?;
    let claimed: Vec<&str> = claims.iter().flat_map(|claim| config.claimed_ids(claim)).collect();

    let mut runs = saved_runs(&local.runs_dir());
    runs.retain(|SavedRun { record, .. }| {
        !record.tasks.is_empty() && record.held.iter().all(|item| !item.accepted)
    });
    runs.retain(|SavedRun { record, .. }| record.head == head || source.has_landed(record.head, tip));
    let reverted = if runs.is_empty() { Default::default() } else { reverted_commits(&source, tip)? };
    runs.retain(|run| !reverted.contains(&run.record.head));
    let now = Timestamp::now();
    let status = |(id, task): (&String, _)| {
        let mut status = TaskStatus::requested(id, task, now);
        if claimed.contains(&id.as_str()) {
            status.state = TaskState::Claimed;
        }
        let verified = runs.iter().rfind(|SavedRun { record, .. }| {
            record.tasks.iter().any(|task| task.id == *id && task.outcome == TaskOutcome::VerifiedOutcome)
        });
        if let Some(run) = verified {
            status.mark_verified(run.record.head, run.finished_at);
        }
        status
    };
    Ok(config.tasks.iter().map(status).collect())
}

pub fn find_task<'a>(tasks: &'a [TaskStatus], id: &str) -> Result<&'a TaskStatus, Failure> {
    tasks.iter().find(|task| task.id == id).ok_or_else(|| {
        let hint = did_you_mean(id, tasks.iter().map(|task| task.id.as_str()));
        Failure::usage(format!("no task `{id}` has landed{hint}"))
    })
}
