//! The task board.

use axum::extract::Query;
use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_core::{one_line, plain_text};
use mergegate_gate::{PullState, TaskPull, TaskState, TaskStatus};
use serde::Deserialize;

use crate::auth::Right;
use crate::page::{Page, Result};
use crate::parts::{Look, ago, commit, empty, link, prose, runs_of_pull};
use crate::repos::{chosen_or_first, heading, max_age, select_repository};
use crate::visit::Visit;

const COLUMNS: [(TaskState, &str, &str); 4] = [
    (TaskState::Requested, "Requested", "Its file has landed"),
    (TaskState::Accepted, "Accepted", "A draft names it"),
    (TaskState::Claimed, "Claimed", "Said to be done, and not verified"),
    (TaskState::Verified, "Verified", "Its command has shown it done"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    repo: String,
}

pub async fn page(visit: Visit, Query(asked): Query<Asked>) -> Result<Page> {
    let repos = visit.repositories(Right::Read).await?;
    let repo = chosen_or_first(&repos, &asked.repo)?;
    let tasks = visit.site.source.tasks(&repo.at, max_age(&visit, repo).await).await;
    let body = html! {
        div.heading {
            (heading("Tasks", repo, tasks.at))
            @if repos.len() > 1 {
                form.filters action="tasks" { (select_repository(&repos, Some(repo), false)) button { "Show" } }
            }
        }
        @match &tasks.value {
            Err(refusal) => (refusal.markup()),
            Ok(tasks) if tasks.is_empty() => (empty(
                "No task has landed",
                prose("A task is work with a command that shows it done. Write one with `mergegate task new`, and merge it."),
            )),
            Ok(tasks) => (board(tasks, repo.at.id)),
        }
    };
    Ok(Page { repository: Some(repo.at.id), ..Page::new("Tasks", body) })
}

fn board(tasks: &[TaskStatus], repository_id: u64) -> Markup {
    html! {
        div.board {
            @for (state, name, meaning) in COLUMNS {
                @let column: Vec<&TaskStatus> = tasks.iter().filter(|task| task.state == state).collect();
                section id=(state) {
                    h2 { (name) span.count { (column.len()) } }
                    p.muted { (meaning) }
                    ul { @for task in column { (card(task, repository_id)) } }
                }
            }
        }
    }
}

fn look_of(state: PullState) -> Look {
    match state {
        PullState::Draft | PullState::Closed => Look::Idle,
        PullState::Open => Look::Open,
        PullState::Failing => Look::Fail,
        PullState::Merged => Look::Pass,
        PullState::Reverted => Look::Error,
    }
}

fn card(task: &TaskStatus, repository_id: u64) -> Markup {
    let runs = link("runs", &[("repo", &repository_id.to_string()), ("task", &task.id)]);
    html! {
        li.card {
            h3 { (one_line(&task.title)) }
            p.meta {
                span { a href=(runs) title="Its runs" { code { (task.id) } } }
                @if let Some(kind) = &task.kind { span { (kind) } }
                @if let Some(issue) = task.issue { span { "issue " (issue) } }
                @if let Some(due) = task.due { span { "due " (due) } }
            }
            p.flags.work {
                @for TaskPull { pull, state } in &task.work {
                    a href=(runs_of_pull(repository_id, *pull)) { (look_of(*state).badge(&format!("#{pull} {state}"))) }
                }
            }
            p.flags {
                @if let Some((at, head)) = task.verified_at.zip(task.verified_commit.as_deref()) {
                    (Look::Pass.badge("verified")) span.muted { (commit(head)) " " (ago(at)) }
                }
                @if task.overdue { (Look::Error.badge("overdue")) }
                @if task.is_held() { (Look::Hold.badge("out of attempts")) }
                @if task.problems.is_some() { (Look::Fail.badge("not valid")) }
                @else if task.verification_cmd.is_none() { span.tag { "no command" } }
                @if task.sealed { span.tag { "sealed" } }
                @if task.failed_attempts > 0 {
                    span.tag {
                        (count(task.failed_attempts as usize, "failed attempt"))
                        @if let Some(most) = task.attempts { " of " (most) }
                    }
                }
            }
            @if let Some(problems) = &task.problems { pre.command { (plain_text(problems)) } }
            @if let Some(description) = &task.description {
                details { summary { "What is wanted" } p.description { (prose(description.trim())) } }
            }
            @if let Some(command) = &task.verification_cmd {
                details {
                    summary { "Its command" }
                    pre.command { (plain_text(command.trim())) }
                    @if let Some(scope) = &task.scope { p.muted { "Scope: " (scope.join(", ")) } }
                }
            }
        }
    }
}
