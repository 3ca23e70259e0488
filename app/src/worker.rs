//! `mergegate worker`, and what `serve` needs to have its jobs run by workers.

mod server;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bytesize::ByteSize;
use mergegate_oracles::{Sandbox, Secrets, create_private_dir};
use mergegate_workers::{Link, LinkSettings, NatsAddress, Worker, WorkerSettings};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub use self::server::Settings;
use crate::exit::{self, Failure};
use crate::logging;
use crate::settings::{RunSettings, secrets_in_environment, size};

#[derive(clap::Args)]
pub struct Args {
    /// The most that the worker's mirrors, layers and caches may take up
    #[arg(long, env = "MERGEGATE_MAX_DATA", value_name = "SIZE", default_value = "50GiB", value_parser = size)]
    max_data: ByteSize,
    /// The form of the log on standard error
    #[arg(long, env = "MERGEGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logging::Format,
    #[command(flatten)]
    nats: Nats,
    #[command(flatten)]
    settings: RunSettings,
}

/// Plain text, and parsed later: clap would quote a bad value, and these are secret.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Workers")]
struct Nats {
    /// The NATS server between the gate and its workers, as nats://USER:PASSWORD@HOST:PORT
    #[arg(long, env = "MERGEGATE_NATS_URL", value_name = "URL", hide_env_values = true)]
    nats_url: Option<String>,
    /// The secret that the gate and its workers share: at least 32 characters
    #[arg(long, env = "MERGEGATE_WORKER_KEY", value_name = "KEY", hide_env_values = true)]
    worker_key: Option<String>,
}

impl Nats {
    /// `None` without a URL.
    fn link_settings(&self, role: &str, secrets: &mut Secrets) -> Result<Option<LinkSettings>, Failure> {
        let Some(url) = self.nats_url.as_ref().filter(|url| !url.is_empty()) else { return Ok(None) };
        let address: NatsAddress =
            url.parse().map_err(|error| Failure::usage(format!("MERGEGATE_NATS_URL: {error}")))?;
        let secret = self.worker_key.as_ref().ok_or_else(|| {
            Failure::usage(
                "MERGEGATE_NATS_URL needs MERGEGATE_WORKER_KEY, the same on the gate and on every worker; \
                 `openssl rand -hex 32` makes one",
            )
        })?;
        let key = secret.parse().map_err(|error| Failure::usage(format!("MERGEGATE_WORKER_KEY: {error}")))?;
        secrets.add(secret);
        address.add_secrets(secrets);
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let name = format!("{role}-{}@{}", std::process::id(), host.trim());
        Ok(Some(LinkSettings { address, key, version: env!("CARGO_PKG_VERSION").into(), name }))
    }
}

async fn connect(settings: LinkSettings) -> Result<Link, Failure> {
    Link::open(settings).await.map_err(|error| Failure::usage(format!("MERGEGATE_NATS_URL: {error}")))
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<ExitCode, Failure> {
    let mut secrets = secrets_in_environment();
    let link = args.nats.link_settings("worker", &mut secrets)?.ok_or_else(|| {
        Failure::usage("a worker needs MERGEGATE_NATS_URL and MERGEGATE_WORKER_KEY, as the gate has them")
    })?;
    // A folder of its own, so that it never tidies away what a gate on this machine needs.
    let shared_dir = args.settings.data_dir()?;
    let data_dir = shared_dir.join("worker");
    let _sole_user = occupy(&data_dir)?;
    tracing_subscriber::registry().with(logging::logs(args.log_format)).init();

    let hidden: Vec<PathBuf> = config_file.into_iter().chain([shared_dir]).collect();
    mergegate_oracles::git::usable_git().map_err(Failure::error)?;
    args.settings.limits().confirm_enforceable().map_err(Failure::error)?;
    let sandbox =
        Sandbox::start(&data_dir, &hidden, args.settings.limits(), secrets).map_err(Failure::error)?;
    let settings = WorkerSettings {
        executor: args.settings.executor(sandbox, &data_dir),
        slots: args.settings.jobs(),
        data_dir,
        max_data: args.max_data,
    };
    let stop = async {
        exit::interrupted().await;
        tracing::info!("stopping");
    };
    Worker::run(connect(link).await?, settings, stop).await.map_err(Failure::usage)?;
    Ok(ExitCode::SUCCESS)
}

fn occupy(data_dir: &Path) -> Result<File, Failure> {
    let cannot = |error| Failure::error(format!("cannot use {}: {error}", data_dir.display()));
    let lock =
        create_private_dir(data_dir).and_then(|()| File::create(data_dir.join("lock"))).map_err(cannot)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(cannot(error)),
        Err(TryLockError::WouldBlock) => Err(Failure::usage(format!(
            "another worker uses {}; raise its MERGEGATE_JOBS, or give this one its own MERGEGATE_DATA_DIR",
            data_dir.display()
        ))),
    }
}
