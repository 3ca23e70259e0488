//! The web pages, in headless Chromium and over plain HTTP. Browsers are slow to start, so each test that
//! has one follows a whole visit.

mod access;
mod approving;
mod figures;
mod live;
pub mod local;
mod missing;
mod runs;
mod searching;
mod sign_in;
mod submodules;
mod traces;
mod updating;

use mergegate_tests::browser::Browser;
use mergegate_tests::emulator::NewPull;
use mergegate_tests::harness::{ADMIN_TOKEN, Scene, http_client, wait_for};
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const POLICY: &str = "[[oracle]]\nid = 'unit'\nrun = 'cat state; ! grep -q broken state'";
const FINE: (&str, &str) = ("state", "fine\n");
const INGEST: (&str, &str) = ("MERGEGATE_INGEST_TOKEN", "the-ingest-token-of-this-gate");
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

/// Follows no redirect, and keeps cookies as a browser would.
struct Visitor {
    client: Client,
    url: String,
    cookies: Vec<String>,
    is_admin: bool,
}

impl Visitor {
    fn at(url: &str) -> Self {
        Self { client: http_client(), url: url.into(), cookies: Vec::new(), is_admin: false }
    }

    fn admin(scene: &Scene) -> Self {
        Self { is_admin: true, ..Self::at(scene.gate.url()) }
    }

    fn signed_in(scene: &Scene, login: &str) -> Self {
        let mut visitor = Self::at(scene.gate.url());
        let callback = visitor.authorize(scene, Some(login), "");
        assert_eq!(location(&visitor.get(&callback)), "/runs");
        visitor
    }

    /// Goes to GitHub, and returns the path that GitHub sends the visitor back to.
    fn authorize(&mut self, scene: &Scene, login: Option<&str>, next: &str) -> String {
        scene.github.set_browser_user(login);
        let on_github = location(&self.get(&format!("sign-in/github?next={next}")));
        let back = location(&self.client.get(on_github).send().unwrap());
        back[back.find("sign-in/callback").unwrap()..].to_owned()
    }

    fn send(&mut self, request: RequestBuilder) -> Response {
        let request = if self.is_admin { request.bearer_auth(ADMIN_TOKEN) } else { request };
        let reply = request.header("cookie", self.cookies.join("; ")).send().unwrap();
        for line in reply.headers().get_all("set-cookie") {
            let cookie = line.to_str().unwrap().split(';').next().unwrap();
            self.cookies.retain(|kept| kept.split('=').next() != cookie.split('=').next());
            self.cookies.push(cookie.to_owned());
        }
        reply
    }

    fn get(&mut self, path: &str) -> Response {
        self.send(self.client.get(format!("{}/{path}", self.url)))
    }

    fn post(&mut self, path: &str, form: &[(&str, &str)]) -> Response {
        self.send(self.client.post(format!("{}/{path}", self.url)).form(form))
    }

    fn status(&mut self, path: &str) -> u16 {
        self.get(path).status().as_u16()
    }

    fn page(&mut self, path: &str) -> String {
        self.get(path).text().unwrap()
    }

    #[track_caller]
    fn waits_for(&mut self, path: &str, text: &str) {
        wait_for(&format!("{text:?} in {path}"), || self.page(path).contains(text).then_some(()));
    }

    fn form_token(&mut self, path: &str) -> String {
        self.page(path)
            .split_once("name=\"form_token\" value=\"")
            .unwrap()
            .1
            .split('"')
            .next()
            .unwrap()
            .into()
    }
}

#[track_caller]
fn location(reply: &Response) -> String {
    reply.headers().get("location").expect("a redirect").to_str().unwrap().to_owned()
}

/// Opens a pull request, and waits until its run's logs are stored. Returns the run's path and its head.
fn judged(scene: &Scene, pull: NewPull, files: &[(&str, &str)], conclusion: &str) -> (String, String) {
    let (_, head) = scene.open(pull, files);
    let run = format!("runs/{}", scene.concludes(&head, 1, conclusion).external_id);
    Visitor::admin(scene).waits_for(&run, "id=\"logs\"");
    (run, head)
}

/// It starts at its own number of milliseconds. Parent 0 is none.
fn span(trace: &str, id: u64, parent: u64, name: &str, attributes: Value) -> Value {
    let value = |value: &Value| match value {
        Value::String(_) => json!({ "stringValue": value }),
        _ if value.is_u64() => json!({ "intValue": value }),
        _ => json!({ "doubleValue": value }),
    };
    let attributes =
        attributes.as_object().unwrap().iter().map(|(key, it)| json!({ "key": key, "value": value(it) }));
    let start = (1_700_000_000_000 + id) * 1_000_000;
    json!({
        "traceId": trace, "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": name,
        "startTimeUnixNano": start, "endTimeUnixNano": start + 5_000_000, "attributes": attributes.collect::<Value>(),
    })
}

fn send_spans(url: &str, spans: &[Value]) {
    let request = Visitor::at(url).client.post(format!("{url}/v1/traces")).bearer_auth(INGEST.1);
    let body = json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] });
    request.json(&body).send().unwrap().error_for_status().unwrap();
}

/// Others' markup has made no element, and nothing sticks out of a phone's screen.
#[track_caller]
fn assert_sound(browser: &Browser) {
    assert_eq!(browser.evaluate("document.querySelectorAll('main img, [onerror]').length"), 0);
    browser.resize(380, 700);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth"),
        0
    );
    browser.resize(1280, 800);
}
