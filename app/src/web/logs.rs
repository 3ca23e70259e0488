//! A job's log: whole on its own page, and its two ends inside others.

use axum::extract::Path;
use maud::{Markup, html};
use mergegate_core::words::count;
use mergegate_oracles::{JobProgress, LiveLog};
use tokio::task::spawn_blocking;

use super::access::Visit;
use super::ansi;
use super::layout::{Page, Refusal};
use super::parts::{Look, title};
use super::run::{self, Found, LIVE};

const FIRST_LINES: usize = 15;
const LAST_LINES: usize = 60;
const LONGEST_LINE: usize = 2000;

pub fn url(run: &str, name: &str) -> String {
    format!("runs/{run}/logs/{name}")
}

/// Compilers say what is wrong first, and test runners last.
pub fn excerpt(log: &str) -> Markup {
    let lines: Vec<&str> = log.trim_end().lines().collect();
    let painted = |lines: &[&str]| {
        let clip = |line: &&str| match line.len() > LONGEST_LINE {
            true => format!("{}\x1b[0m…\n", &line[..line.floor_char_boundary(LONGEST_LINE)]),
            false => format!("{line}\n"),
        };
        ansi::render(&lines.iter().map(clip).collect::<String>())
    };
    let left_out = lines.len().saturating_sub(FIRST_LINES + LAST_LINES);
    frame(html! {
        @if lines.is_empty() {
            span.dim { "No output." }
        } @else if left_out == 0 {
            (painted(&lines))
        } @else {
            (painted(&lines[..FIRST_LINES]))
            span.gap { (count(left_out, "line")) " left out" }
            (painted(&lines[FIRST_LINES + left_out..]))
        }
    })
}

fn frame(text: Markup) -> Markup {
    html! { div.log tabindex="0" role="group" aria-label="Log" { pre { (text) } } }
}

pub async fn so_far(log: &LiveLog) -> String {
    let log = log.clone();
    spawn_blocking(move || log.so_far()).await.unwrap_or_default()
}

pub async fn page(visit: Visit, Path((id, name)): Path<(String, String)>) -> Result<Page, Refusal> {
    let (found, _) = run::find(&visit, &id).await?;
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
    Ok(Page::new(name, body).refreshed(is_live.then_some(LIVE)).of_repository(found.about().repository_id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_and_is_bounded() {
        let log: String = (1..=100).map(|line| format!("[{line}]{}\n", "é".repeat(9000))).collect();
        let html = excerpt(&log).0;
        let shown =
            ["[15]", "[16]", "25 lines left out", "[40]", "[41]", "[100]"].map(|part| html.contains(part));
        assert_eq!(shown, [true, false, true, false, true, true]);
        assert!(html.len() < 160_000);
    }
}
