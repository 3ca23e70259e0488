//! The task board.

use std::time::Duration;

use axum::extract::Query;
use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_gate::{TaskState, TaskStatus};
use serde::Deserialize;

use super::access::{Right, Visit};
use super::layout::{Page, Refusal};
use super::parts::{
    Look, ago, chosen, commit, empty, link, no_repository, prose, runs_of_pull, select_repository,
};
use super::source::Repo;
use crate::terminal::{clean, one_line};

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

/// How old a board or a brief may be. Making one spends the App's quota, which is not for passers-by to spend.
pub async fn max_age(visit: &Visit, repo: &Repo) -> Duration {
    Duration::from_secs(if visit.has(Right::Write, repo).await { 2 } else { 300 })
}

pub async fn page(visit: Visit, Query(asked): Query<Asked>) -> Result<Page, Refusal> {
    let repos = visit.repositories(Right::Read).await?;
    let repo = chosen(&repos, &asked.repo)?.or(repos.first()).ok_or_else(no_repository)?;
    let tasks = visit.site.source.tasks(&repo.at, max_age(&visit, repo).await).await;
    let body = html! {
        div.heading {
            div {
                h1 { "Tasks" }
                p.meta { span { (repo.at.full_name) } span { "read " (ago(tasks.at)) } }
            }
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
    Ok(Page::new("Tasks", body).of_repository(Some(repo.at.id)))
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

fn card(task: &TaskStatus, repository_id: u64) -> Markup {
    let runs = link("runs", &[("repo", &repository_id.to_string()), ("text", &task.id)]);
    html! {
        li.card {
            h3 { (one_line(&task.title)) }
            p.meta {
                span { a href=(runs) title="Its runs" { code { (task.id) } } }
                @for pull in &task.pulls { span { a href=(runs_of_pull(repository_id, *pull)) { "#" (pull) } } }
                @if let Some(kind) = &task.kind { span { (kind) } }
                @if let Some(issue) = task.issue { span { "issue " (issue) } }
                @if let Some(due) = task.due { span { "due " (due) } }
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
            @if let Some(problems) = &task.problems { pre.command { (clean(problems)) } }
            @if let Some(command) = &task.verification_cmd {
                details {
                    summary { "Its command" }
                    pre.command { (clean(command.trim())) }
                    @if let Some(scope) = &task.scope { p.muted { "Scope: " (scope.join(", ")) } }
                }
            }
        }
    }
}
