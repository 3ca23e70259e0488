//! `mergegate worker`: runs the gate's jobs on this machine.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use mergegate_sandbox::folders::create_private_dir;
use mergegate_workers::{Worker, WorkerSettings};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::exit::{self, Failure};
use crate::logging;
use crate::settings::{Nats, RunSettings, connect, secrets_in_environment, size};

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

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<(), Failure> {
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
    let settings = WorkerSettings {
        executor: args.settings.checked_executor(&data_dir, &hidden, secrets)?,
        slots: args.settings.jobs(),
        data_dir,
        max_data: args.max_data,
    };
    let stop = async {
        exit::interrupted().await;
        tracing::info!("stopping");
    };
    Worker::run(connect(link).await?, settings, stop).await.map_err(Failure::usage)?;
    Ok(())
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
