//! Signing in and out. An unfinished sign-in lives in the visitor's cookie, so it costs the gate no memory.

use std::time::Duration;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use maud::html;
use mergegate_gate::is_same_token;
use serde::Deserialize;

use crate::auth::{Auth, GitHubUsers, LONGEST_SESSION, Person, SESSION_COOKIE, SignInError, new_secret};
use crate::layout::SECTIONS;
use crate::page::{Page, Refusal, Result};
use crate::parts::{link, notice};
use crate::visit::Visit;

const FORM_COOKIE: &str = "form";
const ATTEMPT_COOKIE: &str = "attempt";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(900);
const LONGEST_NEXT: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    next: String,
    form_token: String,
    token: String,
    state: String,
    code: String,
    error: String,
}

pub fn routes() -> Router {
    Router::new()
        .route("/sign-in", get(page).post(with_token))
        .route("/sign-in/github", get(to_github))
        .route("/sign-out", post(sign_out))
}

pub fn callback_route() -> Router {
    Router::new().route("/sign-in/callback", get(from_github))
}

fn auth(visit: &Visit) -> Result<&Auth> {
    let why = "Local pages are open to whoever has their address.";
    visit.site.auth.as_ref().ok_or_else(|| Refusal::not_found("There is no signing in here", why))
}

fn github(visit: &Visit) -> Result<&GitHubUsers> {
    let not_set_up = || Refusal::not_found("Signing in with GitHub is not set up", SET_UP);
    auth(visit)?.github.as_ref().ok_or_else(not_set_up)
}

const SET_UP: &str =
    "To sign in with GitHub, the gate's operator sets `MERGEGATE_CLIENT_ID` and `MERGEGATE_CLIENT_SECRET`.";

/// Only ever one of these pages.
fn own_page(next: &str) -> &str {
    let is_plain = next.len() <= LONGEST_NEXT && next.bytes().all(|byte| byte.is_ascii_graphic());
    let path = next.split(['?', '#']).next().unwrap_or_default();
    let climbs = path.contains("..") || path.contains('\\') || path.to_ascii_lowercase().contains("%2e");
    let is_ours = SECTIONS.iter().any(|(section, _)| path.split('/').next() == Some(section));
    if is_plain && is_ours && !climbs { next } else { "runs" }
}

async fn page(visit: Visit, Query(asked): Query<Fields>) -> Result<Response> {
    form(&visit, &asked.next, None)
}

fn form(visit: &Visit, next: &str, trouble: Option<&str>) -> Result<Response> {
    let (auth, address, next) = (auth(visit)?, &visit.site.address, own_page(next));
    let form_token = visit.cookie(FORM_COOKIE).filter(|token| is_secret(token)).unwrap_or_else(new_secret);
    let body = html! {
        section.card.sign-in {
            h1 { "Sign in" }
            p.muted { "To see private repositories and traces, and to approve what the gate holds." }
            @if let Some(trouble) = trouble { p.notice.fail role="alert" { (trouble) } }
            @if auth.github.is_some() {
                a #github .button.primary href=(link("sign-in/github", &[("next", next)])) { "Sign in with GitHub" }
                p.muted {
                    "If the App is private, GitHub lets only its owner, or the members of that organization, sign in. "
                    "Anyone else gets a 404 there, and can still approve by a review or a comment."
                }
            } @else {
                (notice(SET_UP))
            }
            @if auth.admin_token.is_some() {
                form method="post" action="sign-in" {
                    input type="hidden" name="form_token" value=(form_token);
                    input type="hidden" name="next" value=(next);
                    label for="token" { "The gate's admin token" }
                    div.line {
                        input #token type="password" name="token" required autocomplete="off";
                        button { "Sign in" }
                    }
                }
            }
        }
    };
    let status = if trouble.is_some() { StatusCode::FORBIDDEN } else { StatusCode::OK };
    let cookie = address.set_cookie(FORM_COOKIE, &form_token, LONGEST_SESSION);
    Ok((status, [cookie], Page::new("Sign in", body)).into_response())
}

fn is_secret(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

async fn with_token(visit: Visit, Form(sent): Form<Fields>) -> Result<Response> {
    let expected = visit.cookie(FORM_COOKIE).filter(|token| is_secret(token));
    if !expected.is_some_and(|expected| is_same_token(&expected, &sent.form_token)) {
        return Err(Refusal::stale_form());
    }
    match auth(&visit)?.is_admin_token(sent.token.trim()) {
        true => start_session(&visit, None, &sent.next),
        false => form(&visit, &sent.next, Some("That is not the admin token.")),
    }
}

async fn to_github(visit: Visit, Query(asked): Query<Fields>) -> Result<Response> {
    let (state, verifier) = (new_secret(), new_secret());
    let attempt = format!("{state}.{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(own_page(&asked.next)));
    let cookie = visit.site.address.set_cookie(ATTEMPT_COOKIE, &attempt, TIME_TO_SIGN_IN);
    Ok(([cookie], Redirect::to(&github(&visit)?.authorize_url(&state, &verifier))).into_response())
}

async fn from_github(visit: Visit, Query(sent): Query<Fields>) -> Result<Response> {
    let github = github(&visit)?;
    let attempt = visit.cookie(ATTEMPT_COOKIE).unwrap_or_default();
    let (verifier, next) = match attempt.split('.').collect::<Vec<_>>()[..] {
        [state, verifier, next] if is_secret(state) && is_same_token(state, &sent.state) => (verifier, next),
        _ => return form(&visit, "", Some("That sign-in took too long, or did not start here.")),
    };
    let next = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).unwrap_or_default()).unwrap_or_default();
    let person = match sent.error.as_str() {
        "" => github.sign_in(&sent.code, verifier).await,
        "access_denied" => Err(SignInError::Declined),
        _ => Err(SignInError::Callback),
    };
    match person {
        Ok(person) => start_session(&visit, Some(person), &next),
        Err(why) => form(&visit, &next, Some(&why.to_string())),
    }
}

fn end_session(visit: &Visit) -> Result<()> {
    auth(visit)?.sessions.end(&visit.cookie(SESSION_COOKIE).unwrap_or_default());
    Ok(())
}

fn start_session(visit: &Visit, person: Option<Person>, next: &str) -> Result<Response> {
    end_session(visit)?;
    let (id, address) = (auth(visit)?.sessions.start(person), &visit.site.address);
    let cookies = [
        address.set_cookie(SESSION_COOKIE, &id, LONGEST_SESSION),
        address.set_cookie(ATTEMPT_COOKIE, "", Duration::ZERO),
    ];
    Ok((AppendHeaders(cookies), visit.go_to(own_page(next))).into_response())
}

async fn sign_out(visit: Visit, Form(sent): Form<Fields>) -> Result<Response> {
    if visit.form_token().is_none() {
        return Ok(visit.go_to("runs").into_response());
    }
    visit.check_form(&sent.form_token)?;
    end_session(&visit)?;
    Ok(([visit.site.address.set_cookie(SESSION_COOKIE, "", Duration::ZERO)], visit.go_to("runs"))
        .into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_leads_only_to_our_own_pages() {
        for own in ["runs/abc", "brief?repo=1&days=30", "traces?text=a..b"] {
            assert_eq!(own_page(own), own);
        }
        let elsewhere =
            ["/a.example", "\\a.example", "https://a.example", "runs/../../x", "runs/%2E%2e/x", "runs/\n"];
        for next in elsewhere {
            assert_eq!(own_page(next), "runs", "{next}");
        }
    }
}
