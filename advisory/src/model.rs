//! Calls to a model. This layer alone owns their timeouts, retries and size limits.

mod breaker;
pub(crate) mod reply;
mod wire;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use humantime::format_duration;
use mergegate_core::words::root_cause;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, StatusCode, redirect};
use serde_json::Value;
use tracing::{Instrument, Span};

use self::breaker::Breaker;
use self::reply::Reply;
use self::wire::Usage;
use crate::budget::Budget;
use crate::failure::Failure;
use crate::prompt::Prompt;
use crate::settings::{Endpoint, Settings};
use crate::telemetry;

const RETRIES: usize = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// What all calls share.
#[derive(Default)]
pub(crate) struct Models {
    /// Built at the first call, since most gates never make one.
    http: OnceLock<reqwest::Result<Client>>,
    breaker: Breaker,
}

/// A call that gave no answer, and whether another could.
pub(crate) struct CallError {
    pub(crate) failure: Failure,
    pub(crate) retry: Retry,
}

#[derive(PartialEq)]
pub(crate) enum Retry {
    /// The server is in trouble, and perhaps said for how long.
    Later(Option<Duration>),
    /// Any other call would end the same way.
    Never,
    WithAnotherPrompt,
    /// The settings, the breaker or the budget forbid it.
    NotSent,
}

impl CallError {
    fn new(retry: Retry, failure: Failure) -> Self {
        Self { failure, retry }
    }
}

/// What an attempt is known to have cost.
enum Cost {
    Nothing,
    Unknown,
    Reported(Usage),
}

/// One judge's calls in one review.
pub(crate) struct Calls<'a> {
    pub(crate) models: &'a Models,
    pub(crate) settings: &'a Settings,
    pub(crate) budget: &'a Budget<'a>,
    pub(crate) model: &'a str,
    /// What they have cost so far.
    pub(crate) tokens: u64,
}

impl Calls<'_> {
    pub(crate) async fn ask(&mut self, prompt: &Prompt) -> Result<Reply, CallError> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_factor(4.0);
        let mut pauses = backoff.with_jitter().with_max_times(RETRIES).build();
        let mut result = self.attempt(prompt).await;
        while let Err(CallError { retry: Retry::Later(asked), .. }) = &result
            && let Some(pause) = pauses.next().map(|pause| pause.max(asked.unwrap_or_default()))
            && pause <= LONGEST_PAUSE
        {
            tokio::time::sleep(pause).await;
            match self.attempt(prompt).await {
                // The failure before it says more than a retry that was not allowed.
                Err(CallError { retry: Retry::NotSent, .. }) => break,
                retried => result = retried,
            }
        }
        result
    }

    async fn attempt(&mut self, prompt: &Prompt) -> Result<Reply, CallError> {
        let Self { models, settings, budget, model, .. } = *self;
        let not_sent = |failure| CallError::new(Retry::NotSent, failure);
        let endpoint = settings.endpoint.as_ref();
        let endpoint = endpoint.map_err(|why| not_sent(Failure::new("settings", why.to_string())))?;
        if !models.breaker.allows(model, Instant::now()) {
            let why = "calls to its model are paused after repeated failures";
            return Err(not_sent(Failure::new("circuit_open", why)));
        }
        let body = wire::request(endpoint.api, model, prompt, settings.reply_tokens);
        // Code takes three to four bytes a token, so this is a generous guess.
        let input = body.len() as u64 / 2;
        let reservation = budget.reserve(input + settings.reply_tokens).await.map_err(not_sent)?;

        let span = telemetry::chat(wire::provider(endpoint.api), model, settings.reply_tokens);
        let mut cost = Cost::Unknown;
        let exchange = self.exchange(endpoint, body, &mut cost).instrument(span.clone());
        let result = tokio::time::timeout(settings.timeout, exchange).await.unwrap_or_else(|_| {
            let why = format!("its model gave no full reply in {}", format_duration(settings.timeout));
            Err(CallError::new(Retry::Later(None), Failure::new("timeout", why)))
        });
        describe(span, &cost, result.as_ref().err());
        let in_trouble = matches!(result, Err(CallError { retry: Retry::Later(_), .. }));
        models.breaker.record(model, in_trouble, Instant::now());

        let spent = match cost {
            Cost::Nothing => 0,
            Cost::Unknown => reservation.tokens,
            Cost::Reported(usage) => (usage.input + usage.output).min(4 * reservation.tokens),
        };
        self.tokens += spent;
        budget.settle(reservation, spent).await;
        result
    }

    async fn exchange(&self, endpoint: &Endpoint, body: String, cost: &mut Cost) -> Result<Reply, CallError> {
        // A redirect would take the key, and the code, to a place that the operator did not choose.
        let http =
            self.models.http.get_or_init(|| Client::builder().redirect(redirect::Policy::none()).build());
        let http = http.as_ref().map_err(|error| {
            *cost = Cost::Nothing;
            let failure = Failure::new("settings", "the gate cannot set up TLS").with_detail(error);
            CallError::new(Retry::Never, failure)
        })?;
        let response = wire::post(http, endpoint).body(body).send().await.map_err(|error| {
            if error.is_connect() {
                *cost = Cost::Nothing;
            }
            broken(error)
        })?;
        let (status, pause) = (response.status(), asked_pause(response.headers()));
        if !status.is_success() {
            *cost = Cost::Nothing;
            return Err(refused(status, pause, &read_json(response).await.unwrap_or_default()));
        }
        let json = read_json(response).await?;
        *cost = wire::usage(endpoint.api, &json).map_or(Cost::Unknown, Cost::Reported);
        wire::text(endpoint.api, &json)
            .and_then(|text| Reply::parse(&text))
            .map_err(|failure| CallError::new(Retry::WithAnotherPrompt, failure))
    }
}

fn describe(span: Span, cost: &Cost, error: Option<&CallError>) {
    if let Cost::Reported(usage) = cost {
        span.record("gen_ai.usage.input_tokens", usage.input.cast_signed())
            .record("gen_ai.usage.output_tokens", usage.output.cast_signed())
            .record("gen_ai.usage.cache_read.input_tokens", usage.cached.cast_signed());
    }
    if let Some(error) = error {
        telemetry::mark_failed(&span, error.failure.kind);
    }
}

async fn read_json(mut response: Response) -> Result<Value, CallError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
            let failure = Failure::new("too_large", "its reply is larger than 1 MiB");
            return Err(CallError::new(Retry::Never, failure));
        }
        bytes.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&bytes)
        .map_err(|_| CallError::new(Retry::Never, Failure::malformed("not the API's JSON")))
}

fn broken(error: reqwest::Error) -> CallError {
    let cause = root_cause(&error.without_url());
    let failure = Failure::new("connection", "the connection to its model's server failed");
    CallError::new(Retry::Later(None), failure.with_detail(cause))
}

fn refused(status: StatusCode, pause: Option<Duration>, body: &Value) -> CallError {
    let (retry, hint) = match status.as_u16() {
        408 | 409 | 429 | 500.. => (Retry::Later(pause), ""),
        300..=399 => (Retry::Never, ", and redirects are not followed"),
        401 | 403 => (Retry::Never, "; the operator should check MERGEGATE_JUDGE_KEY"),
        404 => (Retry::Never, "; check the model's name, and the operator's MERGEGATE_JUDGE_URL"),
        _ => (Retry::WithAnotherPrompt, ""),
    };
    let failure =
        Failure::new("http_status", format!("its model's server answered {}{hint}", status.as_u16()));
    // A server that refuses a key tends to quote a part of it, which no mask would know.
    let message = body["error"]["message"].as_str().filter(|_| !matches!(status.as_u16(), 401 | 403));
    CallError::new(retry, failure.with_detail(message.unwrap_or_default()))
}

fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}
