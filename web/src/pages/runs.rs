//! The list of runs, with those under way on top.

use std::time::Duration;

use axum::extract::Query;
use maud::{Markup, html};
use mergegate_gate::{RunFilter, is_found};
use mergegate_oracles::{About, SavedRun};
use serde::Deserialize;

use super::run::{progress, tally};
use crate::auth::Right;
use crate::page::{PRIVATE_OUTPUT, Page, Refusal, Result};
use crate::parts::{self, Look, VERDICTS, ago, commit, empty, link, outcome, prose, select, status, title};
use crate::repos::{chosen, select_repository};
use crate::source::Running;
use crate::visit::Visit;

const RUNS_ON_A_PAGE: usize = 50;
const CLAIMS_SHOWN: usize = 2;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    repo: String,
    verdict: String,
    text: String,
    task: String,
    before: String,
}

impl Asked {
    fn link(&self, before: &str) -> String {
        let Self { repo, verdict, text, task, .. } = self;
        link(
            "runs",
            &[("repo", repo), ("verdict", verdict), ("text", text), ("task", task), ("before", before)],
        )
    }

    fn filter(&self, repositories: Option<Vec<u64>>) -> Result<RunFilter> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let unknown = || Refusal::bad_request("`verdict` must be `pass`, `fail`, `hold` or `error`.");
        let verdict = given(&self.verdict).map(|word| parts::status_of(&word).ok_or_else(unknown));
        Ok(RunFilter {
            repositories,
            task: given(&self.task),
            verdict: verdict.transpose()?,
            text: given(&self.text),
            before: given(&self.before),
            limit: RUNS_ON_A_PAGE as u32 + 1,
            ..RunFilter::default()
        })
    }
}

fn is_wanted(filter: &RunFilter, Running { run, claims, .. }: &Running) -> bool {
    let is_among = |ids: &Vec<u64>| run.about.repository_id.is_some_and(|id| ids.contains(&id));
    filter.verdict.is_none()
        && filter.before.is_none()
        && filter.repositories.as_ref().is_none_or(is_among)
        && filter.task.as_ref().is_none_or(|task| claims.contains(task))
        && filter.text.as_ref().is_none_or(|text| is_found(text, &run.about, &run.head, claims))
}

pub async fn page(visit: Visit, Query(asked): Query<Asked>) -> Result<Page> {
    let (source, repos) = (&visit.site.source, visit.repositories(Right::Read).await?);
    let repo = chosen(&repos, &asked.repo)?;
    let ids = match repo {
        Some(repo) => Some(vec![repo.at.id]),
        None => (!visit.sees_all).then(|| repos.iter().map(|repo| repo.at.id).collect()),
    };
    let filter = asked.filter(ids)?;
    if let Some(before) = &filter.before {
        // Or else the answer would tell whether a hidden run exists, and when it ended.
        visit.listed_run(before).await?;
    }
    let mut running = source.running();
    let mut runs = source.runs(filter.clone()).await?;
    running.retain(|live| is_wanted(&filter, live) && runs.iter().all(|run| run.id != live.run.id));
    let has_older = runs.len() > RUNS_ON_A_PAGE;
    runs.truncate(RUNS_ON_A_PAGE);

    let mut rows = Vec::new();
    for run in &runs {
        let repo = repos.iter().find(|repo| Some(repo.at.id) == run.about.repository_id);
        let has_reason = run.record.deciding().next().is_some();
        rows.push(row(run, has_reason && !visit.may_see_output(&run.about, repo).await));
    }

    let is_filtered = !asked.verdict.is_empty() || !asked.text.is_empty() || !asked.task.is_empty();
    let is_empty = runs.is_empty() && running.is_empty();
    let body = html! {
        div.heading {
            h1 { "Runs" @if !asked.task.is_empty() { " that claim " code { (asked.task) } } }
            form.filters action="runs" role="search" {
                input type="search" name="text" value=(asked.text) aria-label="Search runs"
                    placeholder="Title, author, task, commit or #12";
                @if !asked.task.is_empty() { input type="hidden" name="task" value=(asked.task); }
                (select_repository(&repos, repo, true))
                (select("verdict", "Verdict", &asked.verdict, &VERDICTS))
                button { "Filter" }
            }
        }
        @if is_empty {
            (nothing(&visit, is_filtered))
        } @else {
            ul.card.list.runs {
                @for live in &running { (running_row(live)) }
                @for row in rows { (row) }
            }
        }
        nav.paging aria-label="Pages" {
            @if filter.before.is_some() { a.button href=(asked.link("")) { "← Newest" } }
            @if let Some(last) = runs.last().filter(|_| has_older) {
                a.button rel="next" href=(asked.link(&last.id)) { "Older →" }
            }
        }
    };
    let pause = Duration::from_secs(if running.is_empty() && !visit.is_local() { 10 } else { 2 });
    let (refresh, repository) = (filter.before.is_none().then_some(pause), repo.map(|repo| repo.at.id));
    Ok(Page { refresh, repository, offers_sign_in: is_empty && !is_filtered, ..Page::new("Runs", body) })
}

fn nothing(visit: &Visit, is_filtered: bool) -> Markup {
    if is_filtered {
        empty("No run matches", html! { a href="runs" { "Clear the filters" } " to see all runs." })
    } else if visit.is_local() {
        empty("No local runs yet", prose("Run `mergegate check` in this repository, and it appears here."))
    } else if visit.is_anonymous() {
        empty("No public runs yet", prose("The runs of private repositories need signing in."))
    } else {
        empty("No runs yet", prose("Open a pull request in a repository that the App is installed on."))
    }
}

fn subject(id: &str, head: &str, about: &About) -> Markup {
    html! {
        div.subject {
            a.title href={ "runs/" (id) } { (title(about)) }
            div.meta {
                span { (about.repository) @if let Some(pull) = about.pull { " #" (pull) } }
                span { (commit(head)) }
                @if let Some(author) = about.author() { span { (author) } }
                @if about.pull.is_some() && about.check != "mergegate" { span { (about.check) } }
            }
        }
    }
}

fn row(SavedRun { id, finished_at, record, about }: &SavedRun, hides_reason: bool) -> Markup {
    html! {
        li id={ "run-" (id) } {
            (status(record.verdict))
            @if record.partial { span.tag { "partial" } }
            (subject(id, &record.head, about))
            div.why {
                @if hides_reason {
                    div.clip.muted { (PRIVATE_OUTPUT) }
                } @else if let Some(result) = record.deciding().next() {
                    div.clip { code.rule { (result.rule) } ": " (prose(super::run::reason(result))) }
                } @else {
                    div.clip { (tally(record)) }
                }
                div.claims {
                    @for task in record.tasks.iter().take(CLAIMS_SHOWN) {
                        span.clip { (outcome(task.outcome)) " " (task.id) }
                    }
                    @if record.tasks.len() > CLAIMS_SHOWN { span { "+" (record.tasks.len() - CLAIMS_SHOWN) } }
                }
            }
            (ago(*finished_at))
        }
    }
}

fn running_row(live: &Running) -> Markup {
    html! {
        li id={ "run-" (live.run.id) } {
            (Look::Running.badge(if live.jobs.is_empty() { "queued" } else { "running" }))
            (subject(&live.run.id, &live.run.head, &live.run.about))
            div.why { div.clip { (progress(live)) } }
            @if let Some(first) = live.jobs.first() { (ago(first.started_at)) }
        }
    }
}
