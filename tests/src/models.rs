//! The OpenAI and Anthropic APIs, over loopback HTTP. It refuses what they refuse, and answers by a script.

mod answer;
mod request;

use std::collections::HashMap;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub const KEY: &str = "sk-the-key-of-this-gates-judges";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAi,
    Anthropic,
}

/// What a model does with a valid request.
#[derive(Clone)]
pub enum Behaviour {
    /// Each finding must fit the request's schema. See [`finding`].
    Finds(Vec<Value>),
    /// As a server that ignores the schema.
    Says(String),
    CutOff,
    Refuses,
    /// An error, with the request's key in its message.
    Fails(u16),
    RateLimited {
        seconds: u64,
    },
    RedirectsTo(String),
    /// Never answers.
    Hangs,
    /// Breaks the connection in the middle of a reply.
    Crashes,
    /// A reply with no end, as fast as it is read.
    Endless,
    /// A reply with no end, a byte at a time.
    Drips,
    Decides(Arc<dyn Fn(&Call) -> Behaviour + Send + Sync>),
}

impl Behaviour {
    pub fn deciding(decide: impl Fn(&Call) -> Self + Send + Sync + 'static) -> Self {
        Self::Decides(Arc::new(decide))
    }
}

pub fn finding(path: &str, line: u32, quote: &str, severity: &str, title: &str) -> Value {
    json!({
        "path": path, "line": line, "quote": quote, "severity": severity, "category": "correctness",
        "title": title, "body": "", "suggestion": null,
    })
}

/// A valid request.
#[derive(Clone, Debug)]
pub struct Call {
    pub api: Api,
    pub model: String,
    pub system: String,
    pub user: String,
    pub body: Value,
}

#[derive(Default)]
struct Script {
    behaviours: HashMap<String, Behaviour>,
    calls: Vec<Call>,
    violations: Vec<String>,
    is_mistral: bool,
}

/// It stops when dropped, and then asserts that no request was one that the real API would refuse.
pub struct Models {
    url: String,
    script: Arc<Mutex<Script>>,
    runtime: Option<Runtime>,
}

impl Models {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let script = Arc::<Mutex<Script>>::default();
        let router = Router::new().fallback(receive).with_state(Arc::clone(&script));
        runtime
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await });
        Self { url, script, runtime: Some(runtime) }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The settings that point `mergegate` here.
    pub fn env(&self) -> Vec<(&str, &str)> {
        vec![("MERGEGATE_JUDGE_URL", &self.url), ("MERGEGATE_JUDGE_KEY", KEY), ("no_proxy", "127.0.0.1")]
    }

    /// A model with no script does not exist.
    pub fn script(&self, model: &str, behaviour: Behaviour) {
        self.state().behaviours.insert(model.to_owned(), behaviour);
    }

    /// From now on it answers 422 to `max_completion_tokens`, and takes `max_tokens` in its place.
    pub fn act_as_mistral(&self) {
        self.state().is_mistral = true;
    }

    /// Oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn call_count(&self) -> usize {
        self.state().calls.len()
    }

    /// Why each refused request was refused. They no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.state().violations)
    }

    fn state(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

impl Drop for Models {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
        if !std::thread::panicking() {
            assert_eq!(self.take_violations(), Vec::<String>::new());
        }
    }
}

async fn receive(State(script): State<Arc<Mutex<Script>>>, parts: Parts, body: Bytes) -> Response {
    let api = if parts.uri.path().ends_with("/messages") { Api::Anthropic } else { Api::OpenAi };
    let mut body = String::from_utf8_lossy(&body).into_owned();
    if script.lock().unwrap().is_mistral {
        if body.contains(r#""max_completion_tokens":"#) {
            return answer::extra_field("max_completion_tokens");
        }
        body = body.replace(r#""max_tokens":"#, r#""max_completion_tokens":"#);
    }
    let call = match request::read(api, &parts, body.as_bytes()) {
        Ok(call) => call,
        Err((status, why)) => {
            script.lock().unwrap().violations.push(why.clone());
            return answer::error(api, status, &why);
        }
    };
    let mut behaviour = script.lock().unwrap().behaviours.get(&call.model).cloned();
    while let Some(Behaviour::Decides(decide)) = &behaviour {
        behaviour = Some(decide(&call));
    }
    script.lock().unwrap().calls.push(call.clone());
    match behaviour {
        None => answer::error(api, 404, &format!("The model `{}` does not exist", call.model)),
        Some(behaviour) => answer::act(&call, behaviour).await.unwrap_or_else(|why| {
            script.lock().unwrap().violations.push(why.clone());
            answer::error(api, 500, &why)
        }),
    }
}
