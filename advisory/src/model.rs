//! Calls to a model. This layer alone owns their timeouts, retries and size limits.

mod breaker;
pub(crate) mod reply;
mod wire;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use humantime::format_duration;
use mergegate_core::words::root_cause;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, StatusCode, redirect};
use serde_json::Value;
use tracing::{Instrument, Span};

use self::breaker::Breaker;
use self::reply::Answer;
use crate::budget::Budget;
use crate::failure::{Failure, Retry};
use crate::prompt::Prompt;
use crate::settings::{Endpoint, Settings};
use crate::telemetry;

const NEWER_LIMIT: &str = "max_completion_tokens";
const RETRIES: usize = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// What all calls share.
#[derive(Default)]
pub(crate) struct Models {
    /// Built at the first call, since most gates never make one.
    http: OnceLock<reqwest::Result<Client>>,
    breaker: Breaker,
    /// The server has refused the newer name of the limit on tokens.
    wants_max_tokens: AtomicBool,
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
    pub(crate) async fn ask<T: Answer>(&mut self, prompt: &Prompt) -> Result<T, Failure> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_factor(4.0);
        let mut pauses = backoff.with_jitter().with_max_times(RETRIES).build();
        let mut result = self.attempt(prompt).await;
        if result.as_ref().is_err_and(|failure| failure.kind == NEWER_LIMIT) {
            self.models.wants_max_tokens.store(true, Relaxed);
            result = self.attempt(prompt).await;
        }
        while let Err(Failure { retry: Retry::Later(asked), .. }) = &result
            && let Some(pause) = pauses.next().map(|pause| pause.max(asked.unwrap_or_default()))
            && pause <= LONGEST_PAUSE
        {
            tokio::time::sleep(pause).await;
            match self.attempt(prompt).await {
                // The failure before it says more than a retry that was not allowed.
                Err(Failure { retry: Retry::NotSent, .. }) => break,
                retried => result = retried,
            }
        }
        result
    }

    async fn attempt<T: Answer>(&mut self, prompt: &Prompt) -> Result<T, Failure> {
        let Self { models, settings, budget, model, .. } = *self;
        let not_sent = |failure| Failure { retry: Retry::NotSent, ..failure };
        let endpoint = settings.endpoint.as_ref();
        let endpoint = endpoint.map_err(|why| not_sent(Failure::new("settings", why.to_string())))?;
        if !models.breaker.allows(model, Instant::now()) {
            let why = "calls to its model are paused after repeated failures";
            return Err(not_sent(Failure::new("circuit_open", why)));
        }
        let limit = if models.wants_max_tokens.load(Relaxed) { "max_tokens" } else { NEWER_LIMIT };
        let body = wire::request::<T>(endpoint.api, model, prompt, (limit, settings.reply_tokens));
        // Code takes three to four bytes a token, so this is a generous guess.
        let input = body.len() as u64 / 2;
        let reservation = budget.reserve(input + settings.reply_tokens).await.map_err(not_sent)?;

        let span = telemetry::chat(endpoint.api.as_ref(), model, settings.reply_tokens);
        let mut spent = reservation.tokens;
        let exchange = self.exchange(endpoint, body, &mut spent).instrument(span.clone());
        let result = tokio::time::timeout(settings.timeout, exchange).await.unwrap_or_else(|_| {
            let why = format!("its model gave no full reply in {}", format_duration(settings.timeout));
            Err(Failure { retry: Retry::Later(None), ..Failure::new("timeout", why) })
        });
        if let Err(failure) = &result {
            telemetry::mark_failed(&span, failure.kind);
        }
        drop(span);
        let in_trouble = matches!(result, Err(Failure { retry: Retry::Later(_), .. }));
        models.breaker.record(model, in_trouble, Instant::now());

        let spent = spent.min(4 * reservation.tokens);
        self.tokens += spent;
        budget.settle(reservation, spent).await;
        result
    }

    /// Sets `spent` where the cost is known.
    async fn exchange<T: Answer>(
        &self,
        endpoint: &Endpoint,
        body: String,
        spent: &mut u64,
    ) -> Result<T, Failure> {
        // A redirect would take the key, and the code, to a place that the operator did not choose.
        let http =
            self.models.http.get_or_init(|| Client::builder().redirect(redirect::Policy::none()).build());
        let http = http.as_ref().map_err(|error| {
            *spent = 0;
            Failure::new("settings", "the gate cannot set up TLS").with_detail(error)
        })?;
        let response = wire::post(http, endpoint).body(body).send().await.map_err(|error| {
            if error.is_connect() {
                *spent = 0;
            }
            broken(error)
        })?;
        let (status, pause) = (response.status(), asked_pause(response.headers()));
        if !status.is_success() {
            *spent = 0;
            return Err(refused(status, pause, &read_json(response).await.unwrap_or_default()));
        }
        let json = read_json(response).await?;
        if let Some(usage) = wire::usage(endpoint.api, &json) {
            *spent = usage.input + usage.output;
            Span::current()
                .record("gen_ai.usage.input_tokens", usage.input.cast_signed())
                .record("gen_ai.usage.output_tokens", usage.output.cast_signed())
                .record("gen_ai.usage.cache_read.input_tokens", usage.cached.cast_signed());
        }
        let reply = wire::text(endpoint.api, &json).and_then(|text| T::parse(&text));
        reply.map_err(|failure| Failure { retry: Retry::WithAnotherPrompt, ..failure })
    }
}

async fn read_json(mut response: Response) -> Result<Value, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(Failure::new("too_large", "its reply is larger than 1 MiB"));
        }
        bytes.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&bytes).map_err(|_| Failure::malformed("not the API's JSON"))
}

fn broken(error: reqwest::Error) -> Failure {
    let cause = root_cause(&error.without_url());
    let failure = Failure::new("connection", "the connection to its model's server failed");
    Failure { retry: Retry::Later(None), ..failure.with_detail(cause) }
}

fn refused(status: StatusCode, pause: Option<Duration>, body: &Value) -> Failure {
    let (retry, hint) = match status.as_u16() {
        408 | 409 | 429 | 500.. => (Retry::Later(pause), ""),
        300..=399 => (Retry::Never, ", and redirects are not followed"),
        401 | 403 => (Retry::Never, "; the operator should check MERGEGATE_JUDGE_KEY"),
        404 => (Retry::Never, "; check the model's name, and the operator's MERGEGATE_JUDGE_URL"),
        _ => (Retry::WithAnotherPrompt, ""),
    };
    // Mistral and older servers know only `max_tokens`, which OpenAI's newer models refuse.
    let is_about_the_limit = matches!(status.as_u16(), 400 | 422) && body.to_string().contains(NEWER_LIMIT);
    let kind = if is_about_the_limit { NEWER_LIMIT } else { "http_status" };
    let failure = Failure::new(kind, format!("its model's server answered {}{hint}", status.as_u16()));
    // A server that refuses a key tends to quote a part of it, which no mask would know.
    let message = body["error"]["message"].as_str().filter(|_| !matches!(status.as_u16(), 401 | 403));
    Failure { retry, ..failure.with_detail(message.unwrap_or_default()) }
}

fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or_else(|| number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}
