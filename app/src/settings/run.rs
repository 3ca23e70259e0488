//! The operator's settings for running jobs, which `check` and `serve` share.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use mergegate_git::usable_git;
use mergegate_oracles::LocalExecutor;
use mergegate_sandbox::folders::create_private_dir;
use mergegate_sandbox::{Limits, Sandbox, Secrets};

use super::parse::{duration, size};
use super::proxy::SetupProxy;
use super::tools::ToolSettings;
use crate::exit::Failure;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct RunSettings {
    /// Where mirrors, layers, logs and the database are kept [default: the user's data folder]
    #[arg(long, env = "MERGEGATE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// How many jobs run at once [default: the number of cores, at least 2]
    #[arg(long, env = "MERGEGATE_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The longest that a job may run, whatever the policy asks for
    #[arg(long, env = "MERGEGATE_MAX_TIME", value_name = "DURATION", default_value = "2h", value_parser = duration)]
    max_time: Duration,
    /// The memory that a job may use
    #[arg(long, env = "MERGEGATE_MAX_MEMORY", value_name = "SIZE", default_value = "8GiB", value_parser = size)]
    max_memory: ByteSize,
    /// The processes and threads that a job may have
    #[arg(long, env = "MERGEGATE_MAX_PROCESSES", value_name = "N", default_value = "2048")]
    max_processes: NonZeroU64,
    /// The disk space that a job may use
    #[arg(long, env = "MERGEGATE_MAX_DISK", value_name = "SIZE", default_value = "20GiB", value_parser = size)]
    max_disk: ByteSize,
    /// How much of a job's output is kept: half from its start, half from its end
    #[arg(long, env = "MERGEGATE_MAX_LOG", value_name = "SIZE", default_value = "1MiB", value_parser = size)]
    max_log: ByteSize,
    /// With false, trees are copied and never mounted as overlays
    #[arg(long, env = "MERGEGATE_OVERLAYS", value_name = "BOOL", default_value = "true", action = clap::ArgAction::Set)]
    overlays: bool,
    #[command(flatten)]
    proxy: SetupProxy,
    #[command(flatten)]
    tools: ToolSettings,
}

impl RunSettings {
    pub fn data_path(&self) -> Result<PathBuf, Failure> {
        let dir = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("mergegate")));
        dir.ok_or_else(|| Failure::usage("this user has no home folder; set MERGEGATE_DATA_DIR"))
    }

    /// Creates the folder if need be. The path is absolute.
    pub fn data_dir(&self) -> Result<PathBuf, Failure> {
        let dir = self.data_path()?;
        let created = create_private_dir(&dir).and_then(|()| dir.canonicalize());
        created.map_err(|error| {
            Failure::usage(format!("{error}; set MERGEGATE_DATA_DIR to a folder that this user can write"))
        })
    }

    pub fn limits(&self) -> Limits {
        let processes = self.max_processes.get();
        Limits {
            time: self.max_time,
            memory: self.max_memory,
            processes,
            disk: self.max_disk,
            log: self.max_log,
        }
    }

    pub fn jobs(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        self.jobs.map_or_else(cores, NonZeroUsize::get)
    }

    /// For `serve` and `worker`, which do not start on a machine that cannot run jobs safely.
    pub fn checked_executor(
        &self,
        data_dir: &Path,
        hidden: &[PathBuf],
        secrets: Secrets,
    ) -> Result<LocalExecutor, Failure> {
        usable_git().map_err(Failure::error)?;
        self.limits().confirm_enforceable().map_err(Failure::error)?;
        let sandbox = Sandbox::start(data_dir, hidden, self.limits(), secrets).map_err(Failure::error)?;
        Ok(self.executor(sandbox, data_dir))
    }

    pub fn executor(&self, sandbox: Sandbox, data_dir: &Path) -> LocalExecutor {
        let sandbox = if self.overlays { sandbox } else { sandbox.without_overlays() };
        let installer = Box::new(self.tools.installer());
        LocalExecutor::new(sandbox.with_proxy(self.proxy.clone()), Some(installer), data_dir, self.jobs())
    }
}

/// The gate's secrets that are in this process's environment, whichever command it runs.
pub fn secrets_in_environment() -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("MERGEGATE_")
            && ["_SECRET", "_TOKEN", "_KEY"].iter().any(|end| name.ends_with(end))
        {
            secrets.add(&value.to_string_lossy());
        }
    }
    secrets
}
