//! Who is visiting, and what they may see. Every decision is by repository id.

use std::sync::{Arc, OnceLock};

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use futures::{StreamExt, stream};
use mergegate_gate::{RunFilter, is_same_token};
use mergegate_oracles::About;
use mergegate_spans::{Repository, Store, Summary};

use crate::address::Address;
use crate::auth::{Auth, Person, Right, SESSION_COOKIE, Session};
use crate::page::{Refusal, Result};
use crate::source::{Found, Repo, Source};

const QUESTIONS_AT_ONCE: usize = 8;

pub struct Site {
    pub source: Box<dyn Source>,
    pub spans: Store,
    pub address: Address,
    /// `None` for `ui`, where whoever has the address sees all.
    pub auth: Option<Auth>,
}

#[derive(Clone)]
pub struct Visit {
    pub site: Arc<Site>,
    /// The path and query, relative to the site's root.
    pub here: String,
    headers: HeaderMap,
    session: Option<Arc<Session>>,
    pub sees_all: bool,
    /// Why GitHub could not confirm a right, which the visitor then lacks.
    unconfirmed: Arc<OnceLock<String>>,
}

/// The repositories whose traces a visitor may see; `None` for all.
pub struct TraceScope(Option<Vec<Repo>>);

impl Visit {
    pub fn new(site: &Arc<Site>, here: &str, headers: &HeaderMap) -> Self {
        let bearer =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let id = site.address.cookie(headers, SESSION_COOKIE);
        let session = site.auth.as_ref().zip(id).and_then(|(auth, id)| auth.sessions.find(&id));
        let sees_all = site.auth.as_ref().is_none_or(|auth| bearer.is_some_and(|it| auth.is_admin_token(it)))
            || session.as_ref().is_some_and(|session| session.person.is_none());
        let (here, headers) = (here.trim_start_matches('/').to_owned(), headers.clone());
        Self { site: Arc::clone(site), here, headers, session, sees_all, unconfirmed: Arc::default() }
    }

    pub fn cookie(&self, name: &str) -> Option<String> {
        self.site.address.cookie(&self.headers, name)
    }

    pub fn is_local(&self) -> bool {
        self.site.auth.is_none()
    }

    pub fn is_anonymous(&self) -> bool {
        !self.sees_all && self.session.is_none()
    }

    fn person(&self) -> Option<&Person> {
        self.session.as_ref()?.person.as_ref()
    }

    pub fn login(&self) -> Option<&str> {
        Some(&self.person()?.login)
    }

    /// What each form of a session must send back.
    pub fn form_token(&self) -> Option<&str> {
        Some(&self.session.as_ref()?.form_token)
    }

    pub fn check_form(&self, offered: &str) -> Result<()> {
        let is_own = self.form_token().is_some_and(|token| is_same_token(token, offered));
        if is_own { Ok(()) } else { Err(Refusal::stale_form()) }
    }

    pub fn go_to(&self, page: &str) -> Redirect {
        Redirect::to(&format!("{}{page}", self.site.address.root))
    }

    pub async fn has(&self, needed: Right, repo: &Repo) -> bool {
        if self.sees_all || (needed <= Right::Read && !repo.private) {
            return true;
        }
        match (self.person(), &self.site.auth) {
            (Some(person), Some(Auth { github: Some(github), recheck_access, .. })) => {
                let right = github.right(person, &repo.at, *recheck_access).await;
                right
                    .inspect_err(|why| drop(self.unconfirmed.set(why.to_string())))
                    .is_ok_and(|right| right >= needed)
            }
            _ => false,
        }
    }

    pub fn why_unconfirmed(&self) -> Option<&str> {
        self.unconfirmed.get().map(String::as_str)
    }

    pub async fn repositories(&self, needed: Right) -> Result<Vec<Repo>> {
        Ok(self.those_with(needed, self.site.source.repositories().await?).await)
    }

    async fn those_with(&self, needed: Right, repos: Vec<Repo>) -> Vec<Repo> {
        let answers =
            stream::iter(repos).map(|repo| async move { self.has(needed, &repo).await.then_some(repo) });
        answers.buffered(QUESTIONS_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    /// Once a repository is public, GitHub no longer says who could read it before. Its writers could.
    pub async fn may_see_output(&self, about: &About, repo: Option<&Repo>) -> bool {
        let (Some(gate), Some(repo)) = (self.site.source.gate(), repo) else { return self.sees_all };
        repo.private
            || !gate.may_have_read_private_submodules(about).await
            || self.has(Right::Write, repo).await
    }

    /// The run and its repository, for a visitor who may see all of it.
    pub async fn run(&self, id: &str) -> Result<(Found, Option<Repo>)> {
        let (found, repo) = self.listed_run(id).await?;
        match self.may_see_output(found.about(), repo.as_ref()).await {
            true => Ok((found, repo)),
            false => Err(Refusal::private_output()),
        }
    }

    /// For one who may know of it. An unknown run and a hidden one get the same refusal.
    pub async fn listed_run(&self, id: &str) -> Result<(Found, Option<Repo>)> {
        let source = &self.site.source;
        // In this order, since a run is stored before it stops being shown as running.
        let running = source.running().into_iter().find(|live| live.run.id == id);
        let saved =
            source.runs(RunFilter { id: Some(id.to_owned()), limit: 1, ..RunFilter::default() }).await?.pop();
        let found = saved.map(Found::Finished).or(running.map(Found::Running));
        let mut known = Vec::new();
        if let Some(id) = found.as_ref().and_then(|found| found.about().repository_id) {
            known.extend(source.repositories().await?.into_iter().filter(|repo| repo.at.id == id));
        }
        // `None` alike for one that is unknown and one that may not be read.
        let repo = self.those_with(Right::Read, known).await.pop();
        match found.filter(|_| repo.is_some() || self.sees_all) {
            Some(found) => Ok((found, repo)),
            None => Err(self.why_missing(id).await?),
        }
    }

    async fn why_missing(&self, run: &str) -> Result<Refusal> {
        let Some(gate) = self.site.source.gate() else {
            let why =
                "It is still running, it was interrupted, or it was cleaned up to make room for newer ones.";
            return Ok(Refusal::not_found("This run is not here", why).leading_to("runs", "All runs"));
        };
        // Whether or not the run exists, so that no failure of GitHub tells a hidden one from an unknown one.
        let readable = self.repositories(Right::Read).await?;
        let unfinished = gate.unfinished(run).await?;
        Ok(match unfinished.filter(|run| readable.iter().any(|repo| repo.at.id == run.repository_id)) {
            Some(run) => Refusal::unfinished(&run),
            None => {
                let why = "The gate has no record of it, or it is not yours to see. \
                           A private repository's runs need GitHub to confirm that you can read it.";
                Refusal::not_found("This run is not here", why).leading_to("runs", "All runs")
            }
        })
    }

    pub fn trace_access(&self) -> Right {
        self.site.auth.as_ref().map_or(Right::Read, |auth| auth.trace_access)
    }

    pub async fn trace_scope(&self) -> Result<TraceScope> {
        Ok(TraceScope(if self.sees_all { None } else { Some(self.repositories(self.trace_access()).await?) }))
    }

    /// Asks GitHub only about the trace's own repositories.
    pub async fn may_see_trace(&self, trace: &Summary) -> Result<bool> {
        if self.sees_all {
            return Ok(true);
        }
        let mut repos = self.site.source.repositories().await?;
        repos.retain(|repo| trace.repositories.iter().any(|named| named.id == Some(repo.at.id)));
        Ok(TraceScope(Some(self.those_with(self.trace_access(), repos).await)).covers(trace))
    }
}

impl TraceScope {
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(Vec::is_empty)
    }

    /// A trace shows work on each of its repositories, so one of several is not enough.
    pub fn covers(&self, trace: &Summary) -> bool {
        let Some(repos) = &self.0 else { return true };
        let is_open = |named: &Repository| repos.iter().any(|repo| named.id == Some(repo.at.id));
        !trace.repositories.is_empty() && trace.repositories.iter().all(is_open)
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        request.extensions.remove().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}
