//! The `mergegate` binary: commands and wiring. It makes no decision of its own.

mod admin;
mod advice;
mod backup;
mod brief;
mod check;
mod config_file;
mod decide;
mod doctor;
mod exit;
mod init;
mod ledger;
mod local;
mod logging;
mod manual;
mod mcp;
mod proxy;
mod replay;
mod schema;
mod seal;
mod serve;
mod settings;
mod setup;
mod task;
mod telemetry;
mod terminal;
mod validate;
mod web;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::exit::Failure;

/// A merge gate that runs a repository's own checks on the exact head commit, in a sandbox
#[derive(Parser)]
#[command(name = "mergegate", version)]
#[command(
    after_help = "In a repository, start with `mergegate init`. On a server, start with `mergegate setup`."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A TOML file of settings. Flags and environment variables override it
    #[arg(long, global = true, env = "MERGEGATE_CONFIG", value_name = "FILE", help_heading = "Settings")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Judge a change in a local repository, as the server would
    #[command(after_help = "Exit codes: 0 pass, 1 fail, 2 wrong usage or no valid policy, 3 hold, 4 error")]
    Check(check::Args),
    /// Write a policy that fits this repository
    Init(init::Args),
    /// Check the files in the working tree's .mergegate/
    Validate(validate::Args),
    /// Write, list and prove tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Serve tasks and verification to a coding agent, over MCP on stdio
    Mcp(mcp::Args),
    /// Get the judges' advice on a local change. Findings never change the exit code
    Review(advice::ReviewArgs),
    /// Grade a judge against answer keys that it is never shown
    #[command(subcommand)]
    Judge(advice::JudgeCommand),
    /// Browse local runs and traces
    Ui(web::UiArgs),
    /// Show which verdicts a draft policy would change
    Replay(replay::Args),
    /// Create the GitHub App, and store its secrets
    #[command(
        after_help = "It writes the file that --config names [default: ~/.config/mergegate/config.toml], and beside it \
                            private-key.pem and ruleset.json"
    )]
    Setup(setup::Args),
    /// Run the GitHub App
    Serve(Box<serve::Args>),
    /// Run the gate's jobs on this machine
    Worker(worker::Args),
    /// Check this machine, the App, and the protection of repositories
    #[command(
        after_help = "Exit codes: 0 fine or warnings, 1 a problem, 2 wrong usage, 4 something could not be read"
    )]
    Doctor(doctor::Args),
    /// Copy what the gate cannot fetch or run again, also while it runs
    Backup(backup::Args),
    /// Show what needs a person, what was verified, and what is only claimed
    Brief(brief::Args),
    /// Export the gate's verdicts, decisions and outcomes as JSON Lines
    Ledger(ledger::Args),
    /// Accept what the gate holds on a commit
    Approve(decide::ApproveArgs),
    /// Let one failed oracle pass on one commit
    Waive(decide::WaiveArgs),
    /// Store a task's hidden files or answer key on the gate
    Seal(seal::Args),
    /// Turn every open check to hold, in an emergency
    Stop(decide::StopArgs),
    /// Lift a stop
    Resume(decide::StopArgs),
    /// Print the JSON Schemas of the files in .mergegate/, for editors
    Schema(schema::Args),
    /// Print the completions for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
}

fn main() -> ExitCode {
    if let Some(exit) = mergegate_oracles::run_as_sandbox_helper() {
        return exit;
    }
    let result = tokio::runtime::Runtime::new().map_err(Failure::error).and_then(|runtime| {
        let result = runtime.block_on(run());
        // Long enough for cancelled jobs to clean up. A fetch could take minutes more.
        runtime.shutdown_timeout(Duration::from_secs(10));
        result
    });
    result.unwrap_or_else(Failure::report)
}

async fn run() -> Result<ExitCode, Failure> {
    let matches = if is_setup() { Cli::command() } else { config_file::apply(Cli::command())? }
        .try_get_matches()
        .unwrap_or_else(|error| exit::wrong_arguments(&error));
    let Cli { command, config } = Cli::from_arg_matches(&matches).map_err(Failure::usage)?;
    match command {
        Command::Check(args) => check::run(args).await,
        Command::Init(args) => init::run(&args),
        Command::Validate(args) => validate::run(&args),
        Command::Task(command) => task::run(command).await,
        Command::Mcp(args) => mcp::run(args).await,
        Command::Review(args) => advice::review(args).await,
        Command::Judge(command) => advice::judge(command).await,
        Command::Ui(args) => web::ui(args).await,
        Command::Replay(args) => replay::run(&args).await,
        Command::Backup(args) => backup::run(&args),
        Command::Brief(args) => brief::run(&args).await,
        Command::Ledger(args) => ledger::run(&args).await,
        Command::Setup(args) => setup::run(args, config).await,
        Command::Serve(args) => serve::run(*args, config).await,
        Command::Worker(args) => worker::run(args, config).await,
        Command::Doctor(args) => doctor::run(args, config).await,
        Command::Approve(args) => decide::approve(&args).await,
        Command::Waive(args) => decide::waive(&args).await,
        Command::Seal(args) => seal::run(&args).await,
        Command::Stop(args) => decide::stop(&args).await,
        Command::Resume(args) => decide::resume(&args).await,
        Command::Schema(args) => schema::run(&args),
        // Without the settings file's values, which include secrets.
        Command::Completions(args) => Ok(manual::completions(&args, Cli::command())),
        Command::Man(args) => manual::man(&args, Cli::command()),
    }
}

/// `setup` writes the settings file that every other command reads.
fn is_setup() -> bool {
    std::env::args_os().any(|argument| argument == "setup")
        && Cli::command()
            .ignore_errors(true)
            .try_get_matches()
            .is_ok_and(|found| found.subcommand_name() == Some("setup"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_collide() {
        Cli::command().debug_assert();
    }
}
