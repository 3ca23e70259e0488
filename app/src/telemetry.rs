//! Wires this process's spans to the store and to the operator's OTLP endpoint.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use bytesize::ByteSize;
use clap::{Args, Command, FromArgMatches};
use futures::FutureExt;
use mergegate_gate::Gate;
use mergegate_sandbox::Secrets;
use mergegate_spans::{
    Content, IngestToken, Process, Recorder, Repositories, Retention, Senders, Store, receiver_route,
};

use crate::logging::Logs;
use crate::settings::ingest_tokens::{Tokens, TokensParser};
use crate::settings::{duration, file, size};
use crate::terminal;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Traces")]
pub struct Settings {
    /// Bearer tokens for /v1/traces, each with its repositories: `owner/a,owner/b=TOKEN owner/c=TOKEN`
    #[arg(long, env = "MERGEGATE_INGEST_TOKENS", value_name = "TOKENS", hide_env_values = true, value_parser = TokensParser)]
    ingest_tokens: Option<Tokens>,
    /// Such a token for a gate with only one repository. With neither setting, that route is closed
    #[arg(long, env = "MERGEGATE_INGEST_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    ingest_token: Option<String>,
    #[command(flatten)]
    limits: Limits,
}

/// Local commands have these too, though not as flags.
#[derive(Args)]
#[group(skip)]
struct Limits {
    /// What becomes of prompts, replies, and tools' arguments and results in spans
    #[arg(long, env = "MERGEGATE_SPAN_CONTENT", value_name = "CHOICE", default_value = "withhold", value_parser = ["withhold", "keep"])]
    span_content: String,
    /// How long a trace is kept after its last span arrived
    #[arg(long, env = "MERGEGATE_SPANS_MAX_AGE", value_name = "DURATION", default_value = "30days", value_parser = duration)]
    spans_max_age: Duration,
    /// The size of the span store, beyond which the oldest traces go
    #[arg(long, env = "MERGEGATE_SPANS_MAX_SIZE", value_name = "SIZE", default_value = "1GiB", value_parser = size)]
    spans_max_size: ByteSize,
    /// How long an exit may wait for the OTLP endpoint
    #[arg(long, env = "MERGEGATE_EXPORT_WAIT", value_name = "DURATION", default_value = "500ms", value_parser = duration)]
    export_wait: Duration,
}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.tokens().iter().for_each(|token| secrets.add(&token.secret));
    }

    fn tokens(&self) -> Vec<IngestToken> {
        let plain = self.ingest_token.clone().filter(|secret| !secret.is_empty());
        let plain = plain.map(|secret| IngestToken { secret, repositories: Vec::new() });
        self.ingest_tokens.iter().flat_map(|tokens| tokens.0.clone()).chain(plain).collect()
    }
}

impl Limits {
    /// Reads the environment and the settings file as `serve` would. A bad value stops no verdict.
    fn for_local() -> Self {
        let command = file::with_defaults(Self::augment_args(Command::new("mergegate")));
        let matches = command.try_get_matches_from(["mergegate"]);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).unwrap_or_else(|error| {
            let error = error.to_string();
            let why = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
            terminal::warn(format_args!("the settings for spans are ignored: {why}"));
            // The defaults could remove what the operator meant to keep.
            Self {
                span_content: String::new(),
                spans_max_age: Duration::MAX,
                spans_max_size: ByteSize(u64::MAX),
                export_wait: Duration::from_millis(500),
            }
        })
    }

    fn store(&self, file: PathBuf) -> Store {
        let content = if self.span_content == "keep" { Content::Keep } else { Content::Withhold };
        Store::new(file, Retention { age: self.spans_max_age, bytes: self.spans_max_size.0, content })
    }
}

/// Starting never fails. Dropping it flushes, within a bound.
pub struct Telemetry {
    pub store: Store,
    tokens: Vec<IngestToken>,
    _recorder: Recorder,
}

impl Telemetry {
    /// Installs the process's subscriber, with `logs` in it.
    pub fn for_server(settings: &Settings, data_dir: &Path, logs: Logs) -> Self {
        let store = settings.limits.store(data_dir.join("spans.sqlite"));
        let warn = |text: &str| tracing::warn!("{text}");
        let recorder =
            Recorder::install(store.clone(), Process::Service, settings.limits.export_wait, warn, Some(logs));
        Self { store, tokens: settings.tokens(), _recorder: recorder }
    }

    /// Installs the process's subscriber. Root spans continue `TRACEPARENT`.
    pub fn for_local(data_dir: &Path) -> Self {
        let limits = Limits::for_local();
        let store = limits.store(data_dir.join("local-spans.sqlite"));
        let warn = |text: &str| terminal::warn(text);
        let recorder = Recorder::install(store.clone(), Process::Command, limits.export_wait, warn, None);
        Self { store, tokens: Vec::new(), _recorder: recorder }
    }

    /// `POST /v1/traces`, behind the ingest tokens.
    pub fn receiver_for(&self, gate: Gate) -> Router {
        let repositories: Repositories = Arc::new(move || repositories(gate.clone()).boxed());
        receiver_route(self.store.clone(), Senders::WithTokens(self.tokens.clone(), repositories))
    }
}

async fn repositories(gate: Gate) -> Option<Vec<(u64, String)>> {
    let known =
        gate.repositories().await.inspect_err(|error| tracing::warn!(%error, "spans are refused")).ok()?;
    Some(known.into_iter().map(|known| (known.repo.id, known.repo.full_name)).collect())
}
