//! A job's whole log.

use axum::extract::Path;
use maud::html;
use mergegate_oracles::JobProgress;
use tokio::task::spawn_blocking;

use super::run::LIVE;
use crate::ansi;
use crate::log::{frame, so_far};
use crate::page::{Page, Refusal};
use crate::parts::{Look, title};
use crate::source::Found;
use crate::visit::Visit;

pub async fn page(visit: Visit, Path((id, name)): Path<(String, String)>) -> Result<Page, Refusal> {
    let (found, _) = visit.run(&id).await?;
    let (text, job): (_, Option<&JobProgress>) = match &found {
        Found::Finished(run) => (visit.site.source.log(&run.id, &name).await, None),
        Found::Running(live) => match live.jobs.iter().find(|job| job.log_name == name) {
            Some(job) => (Some(so_far(&job.log).await), Some(job)),
            None => (None, None),
        },
    };
    let gone = "The run has no such log, or it was cleaned up to make room for newer ones.";
    let text = text.ok_or_else(|| Refusal::not_found("This log is not here", gone))?;
    let painted = spawn_blocking(move || ansi::render(&text)).await.map_err(Refusal::unavailable)?;
    let is_live = job.is_some_and(|job| !job.finished);
    let body = html! {
        p.crumbs { a href="runs" { "Runs" } a href={ "runs/" (id) } { (title(found.about())) } }
        div.heading { h1 { (name) } span { @if is_live { (Look::Running.badge("running")) } } }
        div.card.whole { (frame(if painted.0.is_empty() { html! { span.dim { "No output." } } } else { painted })) }
    };
    let (refresh, repository) = (is_live.then_some(LIVE), found.about().repository_id);
    Ok(Page { refresh, repository, ..Page::new(name, body) })
}
