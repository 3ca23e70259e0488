//! A page's content, and the pages that say no.

use std::fmt::Display;
use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use mergegate_gate::{GateError, Unfinished};

use crate::parts::{empty, prose, runs_of_pull, sentence};

pub const PRIVATE_OUTPUT: &str = "The details of this run are private";

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// `frame::serve` puts the layout around it.
#[derive(Clone, Default)]
pub struct Page {
    pub title: String,
    pub body: Markup,
    /// How soon a script reads the page again.
    pub refresh: Option<Duration>,
    /// Stays chosen as the visitor moves between sections.
    pub repository: Option<u64>,
    pub offers_sign_in: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, ..Self::default() }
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
    signing_in_may_help: bool,
    /// An address, and its label.
    onward: Option<(String, String)>,
}

impl Refusal {
    fn new(status: StatusCode, heading: &'static str, text: impl Into<String>) -> Self {
        Self {
            status,
            heading,
            text: text.into(),
            signing_in_may_help: status == StatusCode::NOT_FOUND,
            onward: None,
        }
    }

    pub fn not_found(heading: &'static str, text: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, heading, text)
    }

    pub fn leading_to(self, address: impl Into<String>, label: impl Into<String>) -> Self {
        Self { onward: Some((address.into(), label.into())), ..self }
    }

    pub fn unfinished(run: &Unfinished) -> Self {
        let head = run.head.short();
        let refusal = match run.is_superseded {
            true => Self::new(
                StatusCode::GONE,
                "This run was superseded",
                format!(
                    "Before `{head}` had a verdict, its pull request got another head or target, or was closed."
                ),
            ),
            false => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "This run was interrupted",
                format!(
                    "The gate restarted before `{head}` had a verdict. It goes on once it can read GitHub."
                ),
            ),
        };
        match run.pull {
            Some(pull) => {
                refusal.leading_to(runs_of_pull(run.repository_id, pull), format!("The runs of #{pull}"))
            }
            None => refusal.leading_to("runs", "All runs"),
        }
    }

    pub fn bad_request(text: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "That cannot be understood", text)
    }

    pub fn conflict(why: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, "That is not possible now", sentence(why))
    }

    pub fn unavailable(why: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "This cannot be shown now", sentence(why))
    }

    pub fn private_output() -> Self {
        let text = "Its results and logs may quote a private submodule. Seeing them needs write access.";
        Self { signing_in_may_help: true, ..Self::new(StatusCode::FORBIDDEN, PRIVATE_OUTPUT, text) }
    }

    pub fn busy() -> Self {
        Self::unavailable("the gate is busy, and verdicts come first. Try again in a moment")
    }

    pub fn stale_form() -> Self {
        let text = "It is too old, or it came from another site. Go back, reload the page, and try again.";
        Self::new(StatusCode::FORBIDDEN, "The form was not accepted", text)
    }

    /// For a page that has more to show than this.
    pub fn markup(&self) -> Markup {
        let onward =
            html! { @if let Some((address, label)) = &self.onward { " " a href=(address) { (label) " →" } } };
        empty(self.heading, html! { (prose(&self.text)) (onward) })
    }
}

impl From<GateError> for Refusal {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Refused(why) => Self::conflict(why),
            GateError::Unavailable { cause, why } => {
                tracing::warn!(why, "a page lacks its facts");
                Self::unavailable(format!("{cause}. The gate's log has the details"))
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let page =
            Page { offers_sign_in: self.signing_in_may_help, ..Page::new(self.heading, self.markup()) };
        (self.status, page).into_response()
    }
}
