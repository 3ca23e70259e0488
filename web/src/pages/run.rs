//! One run: its verdict and the rule behind it first, then the claims, then the evidence.

mod advice;
mod expectations;
mod held;
mod people;
mod proof;
mod results;
mod summary;

use std::time::Duration;

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_gate::{RunFilter, Standing, reproduction};
use mergegate_oracles::{About, SavedRun};
use serde::Deserialize;

pub use self::held::approve;
use self::people::People;
pub use self::results::reason;
pub use self::summary::tally;
use crate::log;
use crate::page::{Page, Result};
use crate::parts::{Look, ago, commit, fact, runs_of_pull, status, title};
use crate::source::{Found, Repo, Running};
use crate::visit::Visit;

pub const LIVE: Duration = Duration::from_secs(1);
/// Logs, spans and advice are stored just after the verdict.
const SETTLING_SECONDS: i64 = 10;
const OTHER_RUNS_SHOWN: u32 = 8;

#[derive(Deserialize)]
pub struct Asked {
    /// The visitor waits for this commit's next run.
    follow: Option<String>,
}

pub async fn page(visit: Visit, Path(id): Path<String>, Query(asked): Query<Asked>) -> Result<Response> {
    let (found, repo) = visit.run(&id).await?;
    let history = History::of(&visit, found.about()).await?;
    let page = match &found {
        Found::Running(live) => running(live, &history).await,
        Found::Finished(run) => match history.newer_than(run) {
            Some((newer, _, head)) if asked.follow.is_some() && head == &*run.record.head => {
                return Ok(visit.go_to(&format!("runs/{newer}")).into_response());
            }
            _ => finished(&visit, run, repo.as_ref(), &history).await?,
        },
    };
    Ok(Page { repository: found.about().repository_id, ..page }.into_response())
}

async fn finished(visit: &Visit, run: &SavedRun, repo: Option<&Repo>, history: &History) -> Result<Page> {
    let SavedRun { id, finished_at, record, about } = run;
    let (newer, people) = (history.newer_than(run), People::of(visit, run).await?);
    let is_counted =
        |login: &str| record.held.iter().any(|item| item.approved_by.iter().any(|who| who == login));
    let is_awaited = people.has_visitor_approved && newer.is_none() && !visit.login().is_some_and(is_counted);
    let log_names = visit.site.source.log_names(id).await;
    let (advice, is_judging) = advice::section(visit, run).await;
    let body = html! {
        (heading(about, &record.head, Some(*finished_at)))
        (summary::verdict(run))
        div #notices {
            @if people.standing == Standing::Closed { p.notice { "This pull request is closed or merged." } }
            @match &newer {
                Some((newer, badge, head)) if *head != &*record.head => p.notice {
                    "This pull request has a newer commit, " (commit(head)) ", with " a href={ "runs/" (newer) } { "a newer run" } ": " (badge)
                    @if people.has_visitor_approved { " Your approval was of " (commit(&record.head)) "." }
                },
                Some((newer, badge, _)) => p.notice { "This pull request has " a href={ "runs/" (newer) } { "a newer run" } ": " (badge) },
                None if is_awaited => p.notice.pass role="status" { "Your approval is recorded. The commit is now judged again." },
                None => {},
            }
        }
        div.answers { (summary::agent(visit, run, repo).await) (summary::claims(record)) (summary::verified(record)) }
        div.columns {
            div.stack {
                (held::section(visit, run, repo, &people, newer.is_some()).await)
                (people.section())
                (results::sections(visit, run, &log_names).await)
                (proof::sections(record))
                @if let Some(request) = about.request.as_ref().filter(|_| !visit.is_local()) {
                    section #reproduce .card {
                        h2 { "Reproduce it" }
                        pre.command { (reproduction(record, request)) }
                    }
                }
                (advice)
            }
            aside.stack {
                section.card {
                    h2 { "What was judged" }
                    dl.facts {
                        (fact("Head", Some(commit(&record.head))))
                        (fact("Base", record.base.as_deref().map(commit)))
                        (fact("Policy", record.policy.as_ref().map(|version| html! { code { (version) } })))
                        (fact("Check", Some(&about.check)))
                    }
                }
                @if !log_names.is_empty() {
                    section #logs .card {
                        h2 { "Logs" }
                        (log_links(id, &log_names))
                    }
                }
                (history.section(id, about))
            }
        }
    };
    let is_settling = finished_at.duration_until(Timestamp::now()).as_secs() < SETTLING_SECONDS;
    let refresh = if is_awaited { Some(LIVE) } else { (is_settling || is_judging).then_some(3 * LIVE) };
    Ok(Page { refresh, ..Page::new(format!("{}: {}", record.verdict, title(about)), body) })
}

fn log_links(run: &str, names: &[String]) -> Markup {
    let (faults, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.starts_with("fault-"));
    let list = |names: &[&String]| html! { ul.links { @for name in names { li { a href=(log::url(run, name)) { (name) } } } } };
    html! {
        (list(&others))
        @if !faults.is_empty() { details { summary { (count(faults.len(), "run")) " with a planted fault" } (list(&faults)) } }
    }
}

pub fn progress(live: &Running) -> String {
    let under_way: Vec<String> =
        live.jobs.iter().filter(|job| !job.finished).map(|job| job.job.to_string()).collect();
    match (live.jobs.len() - under_way.len(), under_way.join(", ")) {
        (0, now) if now.is_empty() => "Fetching, planning or waiting for a free slot".into(),
        (0, now) => format!("Now: {now}"),
        (done, now) if now.is_empty() => format!("{} done", count(done, "job")),
        (done, now) => format!("{} done. Now: {now}", count(done, "job")),
    }
}

async fn running(live: &Running, history: &History) -> Page {
    let (run, word) = (&live.run, if live.jobs.is_empty() { "Queued" } else { "Running" });
    let body = html! {
        (heading(&run.about, &run.head, None))
        (summary::banner(Look::Running, word, html! { p { (progress(live)) } }))
        div.columns {
            div.stack {
                @for job in live.jobs.iter().rev().filter(|job| !job.finished) {
                    section.card.job {
                        h2 { (Look::Running.badge("running")) (job.job) a href=(log::url(&run.id, &job.log_name)) { "Whole log" } }
                        (log::excerpt(&log::so_far(&job.log).await))
                    }
                }
                @for job in live.jobs.iter().filter(|job| job.finished) {
                    section.card.job {
                        h2 { (Look::Idle.badge("done")) (job.job) a href=(log::url(&run.id, &job.log_name)) { "Log" } }
                    }
                }
                noscript { p.muted { "Reload this page to see more." } }
            }
            aside.stack { (history.section(&run.id, &run.about)) }
        }
    };
    Page { refresh: Some(LIVE), ..Page::new(format!("{}: {}", word.to_lowercase(), title(&run.about)), body) }
}

fn heading(about: &About, head: &str, finished_at: Option<Timestamp>) -> Markup {
    let web_url = about.repository_url.as_ref().filter(|url| url.starts_with("http"));
    html! {
        header.run-heading {
            h1 { (title(about)) }
            div.meta {
                @match web_url.zip(about.pull) {
                    Some((url, pull)) => span { a href={ (url) "/pull/" (pull) } { (about.repository) " #" (pull) } },
                    None => span { (about.repository) },
                }
                @if let Some(author) = about.author() { span { "by " (author) } }
                span { (commit(head)) @if !about.target.is_empty() { " into " code { (about.target) } } }
                @if let Some(at) = finished_at { span { (ago(at)) } }
            }
        }
    }
}

/// The latest runs of a pull request, newest first.
#[derive(Default)]
struct History {
    running: Vec<Running>,
    finished: Vec<SavedRun>,
}

impl History {
    async fn of(visit: &Visit, about: &About) -> Result<Self> {
        let Some((id, pull)) = about.repository_id.zip(about.pull) else { return Ok(Self::default()) };
        let mut running = visit.site.source.running();
        let (repositories, limit) = (Some(vec![id]), OTHER_RUNS_SHOWN);
        let filter = RunFilter { repositories, pull: Some(pull), limit, ..RunFilter::default() };
        let finished = visit.site.source.runs(filter).await?;
        running.retain(|Running { run, .. }| {
            (run.about.repository_id, run.about.pull) == (Some(id), Some(pull))
                && finished.iter().all(|saved| saved.id != run.id)
        });
        Ok(Self { running, finished })
    }

    /// Each run's id, badge and head.
    fn entries(&self) -> impl Iterator<Item = (&str, Markup, &str)> {
        let running =
            self.running.iter().map(|live| (&*live.run.id, Look::Running.badge("running"), &*live.run.head));
        running
            .chain(self.finished.iter().map(|run| (&*run.id, status(run.record.verdict), &*run.record.head)))
    }

    fn newer_than(&self, run: &SavedRun) -> Option<(&str, Markup, &str)> {
        self.entries().next().filter(|(id, ..)| *id != run.id)
    }

    fn section(&self, current: &str, about: &About) -> Markup {
        html! {
            @if let Some((repository_id, pull)) = about.repository_id.zip(about.pull) {
                section #history .card {
                    h2 { "Runs of #" (pull) a href=(runs_of_pull(repository_id, pull)) { "All" } }
                    ul.links {
                        @for (id, badge, head) in self.entries() {
                            li id={ "run-" (id) } {
                                (badge)
                                @if id == current { (commit(head)) span.muted { "this run" } }
                                @else { a href={ "runs/" (id) } { (commit(head)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
