//! The `mergegate` binary: commands and wiring. It makes no decision of its own.

mod admin;
mod commands;
mod exit;
mod git_change;
mod init;
mod local;
mod logging;
mod manifest;
mod render;
mod server;
mod settings;
mod telemetry;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use crate::exit::Failure;

fn main() -> ExitCode {
    if let Some(exit) = mergegate_sandbox::run_as_sandbox_helper() {
        return exit;
    }
    let result = tokio::runtime::Runtime::new().map_err(Failure::error).and_then(|runtime| {
        let result = runtime.block_on(commands::run());
        // Long enough for cancelled jobs to clean up. A fetch could take minutes more.
        runtime.shutdown_timeout(Duration::from_secs(10));
        result
    });
    result.unwrap_or_else(Failure::report)
}
