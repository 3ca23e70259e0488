//! Wires the judges to the gate's bulletins, and to the terminal.

use std::path::PathBuf;
use std::process::ExitCode;

use mergegate_gate::Bulletin;
use mergegate_gate::github::Remarks;
use mergegate_oracles::{Secrets, Toolbox};
use tokio::sync::broadcast;

use crate::exit::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Settings {}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, _secrets: &mut Secrets) {}
}

#[derive(clap::Args)]
pub struct ReviewArgs {}

#[derive(clap::Subcommand)]
pub enum JudgeCommand {}

pub struct Wiring {
    pub data_dir: PathBuf,
    pub github: Remarks,
    pub toolbox: Toolbox,
    pub bulletins: broadcast::Receiver<Bulletin>,
    /// With no trailing slash. A run's page is at `/runs/<id>`.
    pub public_url: Option<String>,
}

/// The running judges. They stop when this is dropped.
pub struct Advice {}

impl Advice {
    /// Never fails: advice that cannot start is only missing.
    pub fn start(_settings: Settings, _wiring: Wiring) -> Self {
        Self {}
    }
}

pub async fn review(_args: ReviewArgs) -> Result<ExitCode, Failure> {
    Err(Failure::usage("no judge is configured"))
}

pub async fn judge(command: JudgeCommand) -> Result<ExitCode, Failure> {
    match command {}
}
