//! A page's content, what goes around it, and the pages that say no.

use std::fmt::Display;
use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use mergegate_gate::GateError;

use super::access::Visit;
use super::assets;
use super::parts::{empty, link, prose};

pub const SECTIONS: [(&str, &str); 4] =
    [("runs", "Runs"), ("tasks", "Tasks"), ("brief", "Brief"), ("traces", "Traces")];

pub const PRIVATE_OUTPUT: &str = "The details of this run are private";

/// `frame::serve` puts the layout around it.
#[derive(Clone)]
pub struct Page {
    title: String,
    body: Markup,
    /// How soon a script reads the page again.
    refresh: Option<Duration>,
    /// Stays chosen as the visitor moves between sections.
    repository: Option<u64>,
    offers_sign_in: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, refresh: None, repository: None, offers_sign_in: false }
    }

    pub fn refreshed(self, refresh: Option<Duration>) -> Self {
        Self { refresh, ..self }
    }

    pub fn of_repository(self, repository: Option<u64>) -> Self {
        Self { repository, ..self }
    }

    pub fn offering_sign_in(self, offers_sign_in: bool) -> Self {
        Self { offers_sign_in, ..self }
    }

    pub fn render(self, visit: &Visit) -> Markup {
        let repo = self.repository.filter(|_| !visit.is_local()).map(|id| id.to_string()).unwrap_or_default();
        let sign_in = link("sign-in", &[("next", &visit.here)]);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(visit.site.address.root);
                    title { (self.title) " · mergegate" }
                    link rel="icon" href=(assets::url("icon.svg"));
                    link rel="stylesheet" href=(assets::url("style.css"));
                    @if self.refresh.is_some() { script type="module" src=(assets::url("live.js")) {} }
                }
                body {
                    a.skip href={ "./" (visit.here) "#main" } { "Skip to the content" }
                    header.top {
                        a.brand href="runs" { img src=(assets::url("icon.svg")) alt="" width="20" height="20"; "mergegate" }
                        nav aria-label="Sections" {
                            @for (path, name) in SECTIONS {
                                a href=(link(path, &[("repo", &repo)]))
                                    aria-current=[visit.here.starts_with(path).then_some("page")] { (name) }
                            }
                        }
                        div.who { (who(visit, &sign_in)) }
                    }
                    main #main tabindex="-1" data-refresh=[self.refresh.map(|after| after.as_millis())] {
                        (self.body)
                        @if self.offers_sign_in && visit.is_anonymous() {
                            p.centre { a #sign-in .button.primary href=(sign_in) { "Sign in" } }
                        }
                    }
                }
            }
        }
    }
}

fn who(visit: &Visit, sign_in: &str) -> Markup {
    html! {
        @if visit.is_local() {
            span.tag { "local" }
        } @else if let Some(form_token) = visit.form_token() {
            span #login { (visit.login().unwrap_or("admin token")) }
            form method="post" action="sign-out" {
                input type="hidden" name="form_token" value=(form_token);
                button #sign-out .quiet { "Sign out" }
            }
        } @else if visit.is_anonymous() && !visit.here.starts_with("sign-in") {
            a.button.quiet href=(sign_in) { "Sign in" }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

#[derive(Clone)]
pub struct Refusal {
    status: StatusCode,
    heading: &'static str,
    /// What stands between backticks is code.
    text: String,
}

impl Refusal {
    pub fn not_found(heading: &'static str, text: &str) -> Self {
        Self { status: StatusCode::NOT_FOUND, heading, text: text.into() }
    }

    pub fn bad_request(text: &str) -> Self {
        Self { status: StatusCode::BAD_REQUEST, heading: "That cannot be understood", text: text.into() }
    }

    pub fn conflict(why: impl Display) -> Self {
        Self { status: StatusCode::CONFLICT, heading: "That is not possible now", text: sentence(why) }
    }

    pub fn unavailable(why: impl Display) -> Self {
        Self {
            status: StatusCode::SERVICE_UNAVAILABLE,
            heading: "This cannot be shown now",
            text: sentence(why),
        }
    }

    pub fn private_output() -> Self {
        let text = "Its results and logs may quote a private submodule. Seeing them needs write access.";
        Self { status: StatusCode::FORBIDDEN, heading: PRIVATE_OUTPUT, text: text.into() }
    }

    pub fn busy() -> Self {
        Self::unavailable("the gate is busy, and verdicts come first. Try again in a moment")
    }

    pub fn stale_form() -> Self {
        let text = "It is too old, or it came from another site. Go back, reload the page, and try again.";
        Self { status: StatusCode::FORBIDDEN, heading: "The form was not accepted", text: text.into() }
    }

    /// For a page that has more to show than this.
    pub fn markup(&self) -> Markup {
        empty(self.heading, prose(&self.text))
    }
}

pub fn sentence(text: impl Display) -> String {
    let mut text = format!("{}.", text.to_string().trim_end_matches(['.', '\n']));
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

impl From<GateError> for Refusal {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Refused(why) => Self::conflict(why),
            GateError::Unavailable(why) => {
                tracing::warn!(why, "a page lacks its facts");
                Self::unavailable("GitHub or the gate's store did not answer. The gate's log says why")
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let may_be_hidden = self.status == StatusCode::NOT_FOUND || self.heading == PRIVATE_OUTPUT;
        let page = Page::new(self.heading, self.markup()).offering_sign_in(may_be_hidden);
        (self.status, page).into_response()
    }
}
