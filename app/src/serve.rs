//! `mergegate serve`: wires the gate to GitHub, the sandbox and a socket.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use clap::builder::NonEmptyStringValueParser;
use mergegate_gate::github::{AppClient, AppSettings};
use mergegate_gate::{Parts, Reconciler, Store, SystemClock, admin_routes, webhook_route};
use mergegate_oracles::Sandbox;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::exit::{self, Failure};
use crate::settings::{RunSettings, duration, http_url, secrets_in_environment};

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
    /// GitHub's API
    #[arg(long, env = "MERGEGATE_GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com", value_parser = http_url)]
    github_api_url: String,
    /// The address to listen on
    #[arg(long, env = "MERGEGATE_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    /// How often to look for work that no webhook announced
    #[arg(long, env = "MERGEGATE_SWEEP_INTERVAL", value_name = "DURATION", default_value = "60s", value_parser = duration)]
    sweep_interval: Duration,
    /// The bearer token for /api/. Without one, those routes are closed
    #[arg(long, env = "MERGEGATE_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    admin_token: Option<String>,
    #[command(flatten)]
    settings: RunSettings,
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<ExitCode, Failure> {
    start_logging();
    let data_dir = args.settings.data_dir()?;
    let private_key_pem = std::fs::read_to_string(&args.private_key_file).map_err(|error| {
        Failure::usage(format!(
            "cannot read the private key file that MERGEGATE_PRIVATE_KEY_FILE names: {error}"
        ))
    })?;
    let admin_token = args.admin_token.filter(|token| !token.is_empty());

    let mut secrets = secrets_in_environment();
    [&private_key_pem, &args.webhook_secret]
        .into_iter()
        .chain(&admin_token)
        .for_each(|secret| secrets.add(secret));
    let hidden: Vec<PathBuf> = config_file.into_iter().chain([args.private_key_file]).collect();
    let app = AppSettings { api_url: args.github_api_url, app_id: args.app_id, private_key_pem };
    let github = AppClient::new(&app).map_err(Failure::usage)?;
    let store = Store::open(&data_dir).map_err(Failure::error)?;
    let sandbox =
        Sandbox::start(&data_dir, &hidden, args.settings.limits(), secrets).map_err(Failure::error)?;

    let reconciler = Reconciler::new(Parts {
        github: Arc::new(github),
        executor: Arc::new(args.settings.executor(sandbox, &data_dir)),
        clock: Arc::new(SystemClock),
        store,
        data_dir,
        sweep_interval: args.sweep_interval,
    });
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .merge(webhook_route(args.webhook_secret, reconciler.clone()))
        .merge(admin_routes(admin_token, reconciler.clone()));
    let listener = TcpListener::bind(&args.listen).await;
    let listener =
        listener.map_err(|error| Failure::usage(format!("cannot listen on {}: {error}", args.listen)))?;
    tracing::info!("listening on http://{}", listener.local_addr().map_err(Failure::error)?);

    // Stopping at any point is safe: the next start resumes from the store and from GitHub.
    tokio::select! {
        served = axum::serve(listener, routes) => served.map_err(Failure::error)?,
        () = reconciler.run() => {}
        () = exit::interrupted() => tracing::info!("stopping"),
    }
    Ok(ExitCode::SUCCESS)
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("MERGEGATE_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    logs.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
}
