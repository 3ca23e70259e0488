//! The command line. Each command has a file in `commands/`.

mod backup;
mod brief;
mod check;
mod decisions;
mod doctor;
mod fault;
mod hook;
mod init;
mod judge;
mod ledger;
mod lock;
mod manual;
mod mcp;
mod propose;
mod replay;
mod review;
mod schema;
mod seal;
mod setup;
mod shell;
mod task;
mod ui;
mod validate;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::exit::{self, Failure};
use crate::{server, settings};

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
    /// Write the very packages of the policy's tools to .mergegate/tools.lock
    Lock(lock::Args),
    /// Open a shell in an oracle's sandbox, with its tools and services
    Shell(shell::Args),
    /// Plant a fault that a result names, and run the tests on it
    #[command(after_help = "Exit codes: 0 it is noticed, 1 it is not, 2 wrong usage, 4 error")]
    Fault(fault::Args),
    /// Write, list and prove tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Serve tasks and verification to a coding agent, over MCP on stdio
    Mcp(mcp::Args),
    /// Keep a coding agent at work while it could get past the gate by itself. It is the agent's stop hook
    Hook(hook::Args),
    /// Get the judges' advice on a local change. Findings never change the exit code
    Review(review::Args),
    /// Grade a judge against answer keys that it is never shown
    #[command(subcommand)]
    Judge(judge::Command),
    /// Browse local runs and traces
    Ui(ui::Args),
    /// Have a model draft a change to the policy from plain sentences
    Propose(propose::Args),
    /// Show which verdicts a draft policy would change
    Replay(replay::Args),
    /// Create the GitHub App, and store its secrets
    #[command(
        after_help = "It writes the file that --config names [default: ~/.config/mergegate/config.toml], and beside it \
                            private-key.pem and ruleset.json"
    )]
    Setup(setup::Args),
    /// Run the GitHub App
    Serve(Box<server::Args>),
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
    Approve(decisions::ApproveArgs),
    /// Let one failed oracle pass on one commit
    Waive(decisions::WaiveArgs),
    /// Store a task's hidden files or answer key on the gate
    Seal(seal::Args),
    /// Turn every open check to hold, in an emergency
    Stop(decisions::StopArgs),
    /// Lift a stop
    Resume(decisions::StopArgs),
    /// Print the JSON Schemas of the files in .mergegate/, for editors
    Schema(schema::Args),
    /// Print the completions for a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
}

pub async fn run() -> Result<ExitCode, Failure> {
    let mut cli = Cli::command();
    if settings::file::path().is_some() && !is_setup() {
        settings::file::load(&cli)?;
        cli = settings::file::with_defaults(cli);
    }
    let matches = cli.try_get_matches();
    let matches = matches.unwrap_or_else(|error| exit::wrong_arguments(&error));
    let Cli { command, config } = Cli::from_arg_matches(&matches).map_err(Failure::usage)?;
    match command {
        Command::Check(args) => return check::run(args).await,
        Command::Init(args) => init::run(args).await?,
        Command::Validate(args) => validate::run(&args)?,
        Command::Lock(args) => lock::run(args).await?,
        Command::Shell(args) => return shell::run(args).await,
        Command::Fault(args) => return fault::run(args).await,
        Command::Task(command) => return task::run(command).await,
        Command::Mcp(args) => mcp::run(args).await?,
        Command::Hook(args) => hook::run(args).await?,
        Command::Propose(args) => propose::run(args).await?,
        Command::Review(args) => review::run(args).await?,
        Command::Judge(command) => judge::run(command).await?,
        Command::Ui(args) => ui::run(args).await?,
        Command::Replay(args) => replay::run(&args).await?,
        Command::Backup(args) => backup::run(&args)?,
        Command::Brief(args) => brief::run(&args).await?,
        Command::Ledger(args) => ledger::run(&args).await?,
        Command::Setup(args) => return setup::run(args, config).await,
        Command::Serve(args) => server::run(*args, config).await?,
        Command::Worker(args) => worker::run(args, config).await?,
        Command::Doctor(args) => return doctor::run(args, config).await,
        Command::Approve(args) => decisions::approve(&args).await?,
        Command::Waive(args) => decisions::waive(&args).await?,
        Command::Seal(args) => seal::run(&args).await?,
        Command::Stop(args) => decisions::stop(&args).await?,
        Command::Resume(args) => decisions::resume(&args).await?,
        Command::Schema(args) => schema::run(&args)?,
        // Without the settings file's values, which include secrets.
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man(args) => manual::man(&args, Cli::command())?,
    }
    Ok(ExitCode::SUCCESS)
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
