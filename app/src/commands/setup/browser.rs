//! The way to GitHub and back. A page on loopback posts the manifest, and the code returns to that page's
//! port, or is pasted into the terminal.

use std::collections::HashMap;
use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, html};
use mergegate_gate::is_same_token;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::exit::{Failure, OrFail};
use crate::manifest::Manifest;
use crate::terminal::warn;

/// For the last page to reach the browser.
const CLOSING_TIME: Duration = Duration::from_secs(2);
const STYLE: &str = "font: 16px/1.6 system-ui, sans-serif; max-width: 36em; margin: 3em auto; padding: 0 1em";

type Page = Result<Markup, (StatusCode, Markup)>;

pub struct Browser {
    address: SocketAddr,
    shared: Arc<Shared>,
    offers: mpsc::Receiver<Offer>,
    closing: CancellationToken,
    server: JoinHandle<()>,
}

struct Shared {
    /// Only the terminal is told it, so no other user or web page can slip in an App of their own.
    state: String,
    form: OnceLock<Markup>,
    offers: mpsc::Sender<Offer>,
}

pub struct Offer {
    pub code: String,
    /// Takes the address at which the App can be installed, or what went wrong. Nobody listens for a pasted code.
    pub outcome: oneshot::Sender<Result<String, Failure>>,
}

impl Browser {
    pub async fn listen(port: u16) -> Result<Self, Failure> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.or_usage(format!("cannot listen on port {port}"))?;
        let address = listener.local_addr().map_err(Failure::error)?;
        let (sender, offers) = mpsc::channel(1);
        let state = Uuid::new_v4().simple().to_string();
        let shared = Arc::new(Shared { state, form: OnceLock::new(), offers: sender });
        let routes = Router::new().route("/start/{state}", get(start)).route("/created", get(created));
        let closing = CancellationToken::new();
        let server = axum::serve(listener, routes.with_state(shared.clone()))
            .with_graceful_shutdown(closing.clone().cancelled_owned());
        let server = tokio::spawn(async { drop(server.await) });
        // Not the runtime's own thread: a read cannot be cancelled, and would hold up the exit.
        let terminal = shared.clone();
        std::thread::spawn(move || read_pasted_lines(&terminal));
        Ok(Self { address, shared, offers, closing, server })
    }

    pub fn redirect_url(&self) -> String {
        format!("http://{}/created", self.address)
    }

    /// Puts the form up, and returns what to tell the person.
    pub fn offer(&self, form_url: &str, manifest: &Manifest<'_>, headless: bool) -> String {
        let Shared { state, form, .. } = &*self.shared;
        let form = form.get_or_init(|| {
            page(html! {
                p { "GitHub will ask you to confirm an App that may do this, and no more:" }
                ul { @for asked in manifest.permissions() { li { b { (asked.name) ": " (asked.level) } ", for " (asked.purpose) } } }
                form method="post" action=(format!("{form_url}?state={state}")) {
                    input type="hidden" name="manifest" value=(manifest.to_json());
                    button autofocus style="font: inherit; padding: .4em 1em" { "Continue on GitHub" }
                }
            })
        });
        if headless {
            format!(
                "Paste this into the address bar of a browser that is signed in to GitHub:\n\n\
                 data:text/html;base64,{}\n\n\
                 GitHub then sends you to a page that does not load. Paste that page's address here:",
                BASE64_STANDARD.encode(&form.0)
            )
        } else {
            format!(
                "Open this in a browser that is signed in to GitHub:\n\n  http://{}/start/{state}\n\n\
                 If your browser is on another machine, press Ctrl-C and add --headless. Waiting…",
                self.address
            )
        }
    }

    pub async fn next_code(&mut self) -> Offer {
        self.offers.recv().await.expect("`shared` keeps a sender")
    }

    pub async fn close(self) {
        drop(self.offers);
        self.closing.cancel();
        let _ = tokio::time::timeout(CLOSING_TIME, self.server).await;
    }
}

async fn start(State(shared): State<Arc<Shared>>, Path(state): Path<String>) -> Page {
    let form = shared.form.get().filter(|_| is_same_token(&shared.state, &state));
    form.cloned()
        .ok_or_else(|| refusal(StatusCode::NOT_FOUND, "this is not the link that the terminal shows"))
}

async fn created(State(shared): State<Arc<Shared>>, RawQuery(query): RawQuery) -> Page {
    let code = code_in(&query.unwrap_or_default(), &shared.state);
    let code = code.map_err(|why| refusal(StatusCode::BAD_REQUEST, why))?;
    let (outcome, answer) = oneshot::channel();
    // If setup has ended, the offer is dropped and the answer says so.
    let _ = shared.offers.send(Offer { code, outcome }).await;
    let answer = answer.await.unwrap_or_else(|_| Err(Failure::error("setup has ended")));
    let install_url = answer.map_err(|why| refusal(StatusCode::BAD_GATEWAY, why))?;
    Ok(page(html! {
        p { "The App is created, and its secrets are stored. The terminal has the next steps." }
        p { "Once the gate is running, " a href=(install_url) { "install the App" } "." }
    }))
}

fn read_pasted_lines(shared: &Shared) {
    for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
        let line = line.trim();
        let code =
            line.split_once('?').map_or_else(|| checked(line), |(_, query)| code_in(query, &shared.state));
        match code {
            Ok(code) => drop(shared.offers.blocking_send(Offer { code, outcome: oneshot::channel().0 })),
            Err(why) => warn(why),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum BadCode {
    #[error("expected the address that GitHub sent you to, which has `?code=` in it")]
    Malformed,
    #[error(
        "this address is not from this run of setup. If it is from an earlier run of yours, \
         paste just the value of its `code` into the terminal"
    )]
    OfAnotherRun,
}

fn code_in(query: &str, state: &str) -> Result<String, BadCode> {
    let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
    let code = checked(query.get("code").map_or("", |code| code))?;
    match query.get("state").is_some_and(|offered| is_same_token(state, offered)) {
        true => Ok(code),
        false => Err(BadCode::OfAnotherRun),
    }
}

/// The code becomes part of a path.
fn checked(code: &str) -> Result<String, BadCode> {
    let is_code = (1..=200).contains(&code.len())
        && code.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_code.then(|| code.to_owned()).ok_or(BadCode::Malformed)
}

fn refusal(status: StatusCode, why: impl Display) -> (StatusCode, Markup) {
    (status, page(html! { p { "That did not work: " (why) "." } }))
}

fn page(content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; meta name="referrer" content="strict-origin"; title { "mergegate setup" } }
            body style=(STYLE) { h1 { "mergegate setup" } (content) }
        }
    }
}
