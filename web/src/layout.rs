//! What goes around every page's content.

use maud::{DOCTYPE, Markup, html};

use crate::assets;
use crate::page::Page;
use crate::parts::link;
use crate::visit::Visit;

/// The links at the top, and the only places that a sign-in leads to.
pub const SECTIONS: [(&str, &str); 4] =
    [("runs", "Runs"), ("tasks", "Tasks"), ("brief", "Brief"), ("traces", "Traces")];

pub fn render(page: Page, visit: &Visit) -> Markup {
    let repo = page.repository.filter(|_| !visit.is_local()).map(|id| id.to_string()).unwrap_or_default();
    let sign_in = link("sign-in", &[("next", &visit.here)]);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                base href=(visit.site.address.root);
                title { (page.title) " · mergegate" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("style.css"));
                @if page.refresh.is_some() { script type="module" src=(assets::url("live.js")) {} }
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
                main #main tabindex="-1" data-refresh=[page.refresh.map(|after| after.as_millis())] {
                    (page.body)
                    @if page.offers_sign_in && visit.is_anonymous() {
                        p.centre { a #sign-in .button.primary href=(sign_in) { "Sign in" } }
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
