//! Choosing a repository, and what the pages about one of them share.

use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};

use crate::auth::Right;
use crate::page::{Refusal, Result};
use crate::parts::{ago, select};
use crate::source::Repo;
use crate::visit::Visit;

/// The one that `?repo=` names, or else the first.
pub fn chosen_or_first<'a>(repos: &'a [Repo], id: &str) -> Result<&'a Repo> {
    chosen(repos, id)?.or(repos.first()).ok_or_else(no_repository)
}

/// With `any`, choosing none is an option.
pub fn select_repository(repos: &[Repo], chosen: Option<&Repo>, any: bool) -> Markup {
    let options = repos.iter().map(|repo| (repo.at.id.to_string(), repo.at.full_name.as_str()));
    let options: Vec<_> =
        any.then(|| (String::new(), "All repositories")).into_iter().chain(options).collect();
    let chosen = chosen.map(|repo| repo.at.id.to_string()).unwrap_or_default();
    html! { @if repos.len() > 1 { (select("repo", "Repository", &chosen, &options)) } }
}

/// The one that `?repo=` names, of those that the visitor may see.
pub fn chosen<'a>(repos: &'a [Repo], id: &str) -> Result<Option<&'a Repo>> {
    match repos.iter().find(|repo| repo.at.id.to_string() == id) {
        None if !id.is_empty() => Err(no_repository()),
        found => Ok(found),
    }
}

fn no_repository() -> Refusal {
    let text = "Either the gate has not seen it yet, or it is not yours to see. \
                A repository appears here once the App is installed on it.";
    Refusal::not_found("No repository to show", text)
}

/// How old its tasks or brief may be. Reading them spends the App's quota, which is not for passers-by.
pub async fn max_age(visit: &Visit, repo: &Repo) -> Duration {
    Duration::from_secs(if visit.has(Right::Write, repo).await { 2 } else { 300 })
}

pub fn heading(title: &str, repo: &Repo, read_at: Timestamp) -> Markup {
    html! { div { h1 { (title) } p.meta { span { (repo.at.full_name) } span { "read " (ago(read_at)) } } } }
}
