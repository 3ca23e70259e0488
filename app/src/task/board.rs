//! Where tasks stand as far as a local repository shows, and how that reads in a terminal.

use console::{Alignment, measure_text_width, pad_str};
use jiff::Timestamp;
use mergegate_core::words::{nearest, short};
use mergegate_gate::{TaskState, TaskStatus};
use mergegate_oracles::{PrepareError, Request, SavedRun, TaskOutcome, claims_of, exam_at, saved_runs};
use mergegate_policy::Context;

use crate::exit::Failure;
use crate::local::Local;
use crate::terminal::{clean, one_line};

/// A task is claimed by the commits of `HEAD`, and verified by a local run on `HEAD` or on a landed commit.
pub fn read(local: &Local) -> Result<Vec<TaskStatus>, Failure> {
    let (source, base) = (local.repo.source(), local.base()?);
    let (tip, head) = (local.repo.resolve(&base)?, local.repo.resolve("HEAD")?);
    let exam = exam_at(&source, &tip).map_err(|error| match error {
        PrepareError::Git(error) => error.into(),
        error => Failure::usage(format!("on {base}, {error}")),
    })?;
    let request = Request {
        repository: local.repo.origin_name(),
        ..Request::new(&head, &tip, &tip, Context::of_branch())
    };
    let claims = claims_of(&source, &request)?;
    let claimed: Vec<&str> = claims.iter().flat_map(|claim| exam.claimed_ids(claim)).collect();

    let mut runs = saved_runs(&local.runs_dir());
    runs.retain(|SavedRun { record, .. }| {
        !record.tasks.is_empty() && record.held.iter().all(|item| !item.accepted)
    });
    runs.retain(|SavedRun { record, .. }| record.head == head || source.has_landed(&record.head, &tip));
    let now = Timestamp::now();
    let status = |(id, task): (&String, _)| {
        let mut status = TaskStatus::requested(id, task, now);
        if claimed.contains(&id.as_str()) {
            status.state = TaskState::Claimed;
        }
        let verified = runs.iter().find(|SavedRun { record, .. }| {
            record.tasks.iter().any(|task| task.id == *id && task.outcome == TaskOutcome::VerifiedOutcome)
        });
        if let Some(run) = verified {
            status.mark_verified(&run.record.head, run.finished_at);
        }
        status
    };
    Ok(exam.tasks.iter().map(status).collect())
}

pub fn find<'a>(tasks: &'a [TaskStatus], id: &str) -> Result<&'a TaskStatus, Failure> {
    tasks.iter().find(|task| task.id == id).ok_or_else(|| {
        let hint = nearest(id, tasks.iter().map(|task| task.id.as_str()))
            .map(|meant| format!("; did you mean `{meant}`?"));
        Failure::usage(format!("no task `{id}` has landed{}", hint.unwrap_or_default()))
    })
}

fn state(task: &TaskStatus) -> String {
    let flags = [
        (task.overdue, ", overdue"),
        (task.is_held(), ", held"),
        (task.verification_cmd.is_none(), ", no command"),
    ];
    flags.iter().filter(|(is_set, _)| *is_set).fold(task.state.to_string(), |text, (_, flag)| text + flag)
}

pub fn table(tasks: &[TaskStatus]) -> String {
    if tasks.is_empty() {
        return "No task has landed. Write one with `mergegate task new`, and merge it.".into();
    }
    let rows: Vec<[String; 3]> =
        tasks.iter().map(|task| [one_line(&task.id), state(task), one_line(&task.title)]).collect();
    let [ids, states] = [0, 1]
        .map(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or_default());
    let line = |[id, state, title]: &[String; 3]| {
        format!(
            "{}  {}  {title:.100}",
            pad_str(id, ids, Alignment::Left, None),
            pad_str(state, states, Alignment::Left, None)
        )
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn details(task: &TaskStatus) -> String {
    let pulls: Vec<String> = task.pulls.iter().map(|pull| format!("#{pull}")).collect();
    let fields = [
        ("title", Some(task.title.clone())),
        ("state", Some(state(task))),
        (
            "verified",
            task.verified_at
                .zip(task.verified_commit.as_deref())
                .map(|(at, commit)| format!("{at} on {}", short(commit))),
        ),
        ("named by", (!pulls.is_empty()).then(|| pulls.join(", "))),
        ("command", task.verification_cmd.as_deref().map(|run| run.trim().replace('\n', "\n          "))),
        ("sealed", task.sealed.then(|| "only the gate can run its check".into())),
        ("scope", task.scope.as_ref().map(|scope| scope.join(", "))),
        ("kind", task.kind.clone()),
        ("issue", task.issue.map(|issue| format!("#{issue}"))),
        ("due", task.due.map(|due| due.to_string())),
        ("attempts", task.attempts.map(|attempts| format!("{} of {attempts} failed", task.failed_attempts))),
        ("problems", task.problems.clone()),
        (
            "claim",
            Some(format!("add the line `Task: {}` to a commit message or the pull request's body", task.id)),
        ),
    ];
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name:<9} {}", value?)));
    clean(&lines.collect::<Vec<_>>().join("\n"))
}
