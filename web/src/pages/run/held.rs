//! What a person is asked to accept, and the button that accepts it.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use maud::{Markup, html};
use mergegate_core::one_line;
use mergegate_gate::{GateError, Standing};
use mergegate_oracles::{HeldRecord, SavedRun};
use serde::Deserialize;

use super::expectations;
use super::people::People;
use crate::auth::Right;
use crate::page::{Refusal, Result};
use crate::parts::{Look, lifter, link, prose, sentence};
use crate::source::{Found, Repo, from_github};
use crate::visit::Visit;

const LONGEST_REASON: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Approval {
    form_token: String,
    why: String,
}

pub async fn section(
    visit: &Visit,
    run: &SavedRun,
    repo: Option<&Repo>,
    people: &People,
    has_newer: bool,
) -> Markup {
    let held = &run.record.held;
    let is_open = held.iter().any(|item| !item.accepted);
    let asks = is_open && people.standing != Standing::Closed;
    html! {
        @if !held.is_empty() {
            section #held .card.results.asks[asks] {
                h2 {
                    @if asks { "A person is asked to accept this change" }
                    @else if is_open { "What was held" }
                    @else { "What a person accepted" }
                }
                ul {
                    @for item in held {
                        li {
                            (row(item))
                            @if held.iter().find(|first| first.rule == item.rule) == Some(item) {
                                (expectations::of_rule(&run.record, &item.rule))
                            }
                        }
                    }
                }
                @if asks {
                    div.decide {
                        @if people.has_visitor_approved { p.muted { "You have approved this." } }
                        @else { (way_to_approve(visit, run, repo, has_newer).await) }
                    }
                }
            }
        }
    }
}

fn row(item: &HeldRecord) -> Markup {
    html! {
        div.result {
            @if item.accepted { (Look::Pass.badge("accepted")) } @else { (Look::Hold.badge("held")) }
            code.rule { (item.rule) }
            span.reason {
                "It " (prose(&item.what)) "."
                @if !item.approved_by.is_empty() { " Approved by " (item.approved_by.join(", ")) "." }
                (lifter(item.lifted_by.filter(|_| !item.accepted)))
            }
        }
    }
}

/// Finding an approver spends the App's quota, so it is only tried for those who can push.
async fn approver<'a>(visit: &'a Visit, repo: Option<&'a Repo>) -> Option<(&'a str, &'a Repo)> {
    let (login, repo) = visit.login().zip(repo)?;
    visit.has(Right::Write, repo).await.then_some((login, repo))
}

async fn way_to_approve(visit: &Visit, run: &SavedRun, repo: Option<&Repo>, has_newer: bool) -> Markup {
    let Some(gate) = visit.site.source.gate() else {
        return html! { p { (prose("To see the verdict after an approval, run `mergegate check --as-approved`.")) } };
    };
    let answer = match approver(visit, repo).await {
        Some((login, repo)) => Some(from_github(gate.may_approve(&repo.at, run, login)).await),
        None => None,
    };
    html! {
        @if let Some(Ok(())) = answer {
            form.line method="post" action={ "runs/" (run.id) "/approve" } {
                input type="hidden" name="form_token" value=[visit.form_token()];
                input name="why" maxlength=(LONGEST_REASON) aria-label="Why" placeholder="Why (optional)";
                button #approve .primary { "Approve" }
            }
            p.muted { "This accepts exactly these items. The change is then judged again, and must still pass." }
        } @else if has_newer {
            p.muted { "The newer run shows what is still held." }
        } @else {
            p {
                @match answer {
                    Some(Err(GateError::Refused(why))) => { (prose(&sentence(why))) " " },
                    Some(Err(GateError::Unavailable { cause, .. })) => { "Whether you may approve is not known: " (cause) ". " },
                    _ => {},
                }
                "An approver can "
                @if visit.login().is_none() { a href=(link("sign-in", &[("next", &visit.here)])) { "sign in with GitHub" } ", " }
                "approve this commit in a review, or comment:"
            }
            pre.command { "/mergegate approve " (run.record.head) }
        }
    }
}

pub async fn approve(visit: Visit, Path(id): Path<String>, Form(sent): Form<Approval>) -> Result<Redirect> {
    visit.check_form(&sent.form_token)?;
    if sent.why.chars().count() > LONGEST_REASON {
        return Err(Refusal::bad_request(&format!("A reason may have {LONGEST_REASON} characters.")));
    }
    let (Found::Finished(run), repo) = visit.run(&id).await? else {
        return Err(Refusal::conflict("this run has no verdict yet"));
    };
    let Some((gate, (login, repo))) = visit.site.source.gate().zip(approver(&visit, repo.as_ref()).await)
    else {
        return Err(Refusal::conflict("approving here needs signing in with GitHub, and write access"));
    };
    let approved = gate.approve(&repo.at, &run, login, &one_line(&sent.why)).await;
    approved.map_err(|error| Refusal::from(error).leading_to(format!("runs/{id}"), "Back to the run"))?;
    Ok(visit.go_to(&format!("runs/{id}?follow")))
}
