//! `mergegate task …`.

mod new;
mod prove;

use std::process::ExitCode;

use mergegate_gate::TaskStatus;
use reqwest::Method;
use serde_json::json;

use crate::admin::{AdminArgs, field};
use crate::exit::{self, Failure};
use crate::local::{self, Local, LocalArgs};
use crate::render::tasks;
use crate::terminal::show;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a task's file
    New(new::Args),
    /// List the tasks on the base, and where each stands
    List(ViewArgs),
    /// Show one task
    Show {
        id: String,
        #[command(flatten)]
        view: ViewArgs,
    },
    /// Show that doing nothing fails a task, and that a reference solution passes it, every time
    #[command(after_help = "Exit codes: 0 proven, 1 not proven, 2 wrong usage, 4 error")]
    Prove(prove::Args),
}

#[derive(clap::Args)]
pub struct ViewArgs {
    /// Ask the gate, which knows the pull requests. Otherwise this repository's commits and runs tell
    #[arg(long)]
    gate: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    admin: AdminArgs,
}

impl ViewArgs {
    async fn tasks(&self) -> Result<Vec<TaskStatus>, Failure> {
        if !self.gate {
            return local::tasks(&Local::open(&self.local)?);
        }
        let query = [("repository", self.admin.repository(&self.local.repo)?)];
        field(&self.admin.call(Method::GET, "tasks", |request| request.query(&query)).await?, "tasks")
    }
}

pub async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::New(args) => new::run(&args)?,
        Command::Prove(args) => return exit::unless_interrupted(prove::run(&args)).await,
        Command::List(view) => {
            let tasks = view.tasks().await?;
            show(if view.json { json!({ "tasks": tasks }).to_string() } else { tasks::table(&tasks) });
        }
        Command::Show { id, view } => {
            let tasks = view.tasks().await?;
            let task = local::find_task(&tasks, &id)?;
            show(if view.json { json!(task).to_string() } else { tasks::details(task) });
        }
    }
    Ok(ExitCode::SUCCESS)
}
