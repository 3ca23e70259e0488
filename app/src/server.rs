//! `mergegate serve`: wires the gate to GitHub, the sandbox and a socket.

mod advice;
mod cleanup;
mod forge;
mod listen;
mod metrics;
mod pages;
mod workers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use bytesize::ByteSize;
use clap::builder::NonEmptyStringValueParser;
use mergegate_gate::github::{AdvisoryClient, AppClient, AppSettings};
use mergegate_gate::{Gate, Parts, Reconciler, Store, StoreError, SystemClock, admin_routes, webhook_route};
use mergegate_oracles::{Executor, tidy};
use mergegate_spans::trace_route;
use mergegate_web::{SetupError, server_site};
use prometheus_client::metrics::gauge::Gauge;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

use self::advice::Adviser;
use self::listen::serve_until;
use crate::exit::{self, Failure, OrFail};
use crate::logging;
use crate::settings::{JudgeSettings, RunSettings, duration, http_url, secrets_in_environment, size};
use crate::telemetry::{self, Telemetry};

/// Beside the oracles' slots, never among them.
const TOOL_JUDGES_AT_ONCE: usize = 1;
const OPEN_FILES: u64 = 16_384;

#[derive(clap::Args)]
pub struct Args {
    /// The GitHub App's id
    #[arg(long, env = "MERGEGATE_APP_ID", value_name = "ID")]
    app_id: u64,
    /// The App's private key, as GitHub generated it
    #[arg(long, env = "MERGEGATE_PRIVATE_KEY_FILE", value_name = "FILE")]
    private_key_file: PathBuf,
    /// The secret that GitHub signs webhooks with
    #[arg(long, env = "MERGEGATE_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    webhook_secret: String,
    /// The secret before that one, which is accepted too while GitHub is being changed over
    #[arg(long, env = "MERGEGATE_OLD_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    old_webhook_secret: Option<String>,
    /// GitHub's API
    #[arg(long, env = "MERGEGATE_GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com", value_parser = http_url)]
    github_api_url: String,
    /// The address to listen on
    #[arg(long, env = "MERGEGATE_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The address that people and GitHub reach the gate at, for Details links and signing in
    #[arg(long, env = "MERGEGATE_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    public_url: Option<String>,
    /// How long a merge has to last for the ledger to say that it held
    #[arg(long, env = "MERGEGATE_MATURES_AFTER", value_name = "DURATION", default_value = "7days", value_parser = duration)]
    matures_after: Duration,
    /// The size of the data folder past which idle mirrors, layers, caches and logs are removed
    #[arg(long, env = "MERGEGATE_MAX_DATA", value_name = "SIZE", default_value = "50GiB", value_parser = size)]
    max_data: ByteSize,
    /// The form of the log on standard error
    #[arg(long, env = "MERGEGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logging::Format,
    /// How often to look for work that no webhook announced
    #[arg(long, env = "MERGEGATE_SWEEP_INTERVAL", value_name = "DURATION", default_value = "60s", value_parser = duration)]
    sweep_interval: Duration,
    /// The bearer token for /api/. Without one, those routes are closed
    #[arg(long, env = "MERGEGATE_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    #[command(flatten)]
    settings: RunSettings,
    #[command(flatten)]
    advice: JudgeSettings,
    #[command(flatten)]
    telemetry: telemetry::Settings,
    #[command(flatten)]
    pages: pages::Settings,
    #[command(flatten)]
    workers: workers::Settings,
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<(), Failure> {
    allow_more_open_files();
    let data_dir = args.settings.data_dir()?;
    // First, so that a second server touches nothing.
    let store = open_store(&data_dir, args.max_data).map_err(|error| match error {
        StoreError::InUse(_) => Failure::error(error),
        _ => Failure::error(format!("in {}, {error}", data_dir.display())),
    })?;
    let telemetry = Telemetry::for_server(&args.telemetry, &data_dir, logging::logs(args.log_format));
    if let Some(why) = store.why_stopped().await.map_err(Failure::error)? {
        tracing::warn!(why, "every repository is stopped");
    }
    let private_key_pem = std::fs::read_to_string(&args.private_key_file)
        .or_usage("cannot read the private key file that MERGEGATE_PRIVATE_KEY_FILE names")?;
    let admin_token = args.admin_token.filter(|token| !token.is_empty());

    let mut secrets = secrets_in_environment();
    let webhook_secrets = [args.webhook_secret].into_iter().chain(args.old_webhook_secret);
    let webhook_secrets: Vec<String> = webhook_secrets.filter(|secret| !secret.is_empty()).collect();
    for secret in webhook_secrets.iter().chain([&private_key_pem]).chain(&admin_token) {
        secrets.add(secret);
    }
    args.advice.add_secrets(&mut secrets);
    args.telemetry.add_secrets(&mut secrets);
    args.pages.add_secrets(&mut secrets);
    let link = args.workers.nats.link_settings("gate", &mut secrets)?;
    let hidden: Vec<PathBuf> = config_file.into_iter().chain([args.private_key_file]).collect();
    let app = AppSettings { api_url: args.github_api_url.clone(), app_id: args.app_id, private_key_pem };
    let github = Arc::new(AppClient::new(&app).map_err(Failure::usage)?);

    let executor = args.settings.checked_executor(&data_dir, &hidden, secrets)?;
    let (toolbox, slots) = (executor.toolbox(TOOL_JUDGES_AT_ONCE), executor.slots());
    let local = Arc::new(executor);
    let dispatcher = match link {
        Some(link) => Some(args.workers.dispatcher(link, local.clone(), &data_dir).await?),
        None => None,
    };
    let public_url = args.public_url.map(|url| url.trim_end_matches('/').to_owned());

    let reconciler = Reconciler::new(Parts {
        github: github.clone(),
        executor: dispatcher.clone().map_or::<Arc<dyn Executor>, _>(local, |dispatcher| dispatcher),
        clock: Arc::new(SystemClock),
        store: store.clone(),
        data_dir: data_dir.clone(),
        sweep_interval: args.sweep_interval,
        matures_after: args.matures_after,
        public_url: public_url.clone(),
    });
    let (gate, data_size) = (Gate::new(&reconciler), Gauge::default());
    let answering = workers::answer(dispatcher.clone(), gate.clone(), github.clone());
    let load = move || workers::load(&slots, dispatcher.as_deref());
    let metrics = metrics::route(&reconciler, &github, data_size.clone(), load);
    let adviser = Adviser { github: AdvisoryClient::new(github), toolbox, public_url: public_url.clone() };
    let advice = adviser.start(&args.advice, &data_dir, reconciler.subscribe());
    let options = args.pages.options(args.github_api_url, public_url, admin_token.clone())?;
    let pages =
        server_site(options, gate.clone(), advice, telemetry.store.clone()).map_err(|error| match error {
            SetupError::PublicUrl => Failure::usage(error),
            SetupError::Client(_) => Failure::error(error),
        })?;
    let routes = Router::new()
        .route("/healthz", get(move || std::future::ready(health(&store))))
        .merge(metrics)
        .merge(webhook_route(webhook_secrets, reconciler.clone()))
        .merge(admin_routes(admin_token, reconciler.clone(), trace_route(telemetry.store.clone())))
        .merge(telemetry.receiver_for(gate))
        .merge(pages);
    let listener =
        TcpListener::bind(&args.listen).await.or_usage(format!("cannot listen on {}", args.listen))?;
    tracing::info!("listening on http://{}", listener.local_addr().map_err(Failure::error)?);

    // Stopping at any point is safe: the next start resumes from the store and from GitHub.
    tokio::select! {
        () = serve_until(listener, routes, exit::interrupted()) => tracing::info!("stopping"),
        () = reconciler.run() => {}
        () = cleanup::run(&reconciler, &data_dir, args.max_data, args.sweep_interval, data_size) => {}
        failure = answering => return Err(failure),
    }
    Ok(())
}

fn health(store: &Store) -> (StatusCode, String) {
    match store.check_health() {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

/// What a killed gate left behind may have filled the disk, and only a gate that runs would remove it.
fn open_store(data_dir: &Path, max_data: ByteSize) -> Result<Store, StoreError> {
    Store::open(data_dir).or_else(|error| match error {
        StoreError::Sqlite(_) | StoreError::Io(_) => {
            tidy(data_dir, max_data, |_| false);
            Store::open(data_dir)
        }
        error => Err(error),
    })
}

/// libgit2 holds each pack of a mirror open, and a shell's usual limit is 1,024 files.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
    // A gate that may not have more works until it needs them.
    let _ =
        setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|now| now.max(wanted)), ..limit });
}
