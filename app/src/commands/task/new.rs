//! `mergegate task new`.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use mergegate_git::LocalRepo;
use mergegate_policy::{TASKS_DIR, Task};
use toml_edit::{Array, Datetime, DocumentMut, value};

use crate::exit::{Failure, OrFail};
use crate::terminal::{show, warn};

#[derive(clap::Args)]
pub struct Args {
    /// The name of its file, and what a change writes after `Task:`
    id: String,
    /// What is to be true when it is done
    #[arg(long, value_name = "TEXT")]
    title: String,
    /// What is wanted, at any length. An agent gets it over MCP
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The command that fails today, and passes when the work is done
    #[arg(long, visible_alias = "cmd", value_name = "COMMAND")]
    verification_cmd: Option<String>,
    /// The command's JUnit files, or `libtest`
    #[arg(long, value_name = "PATTERN")]
    report: Option<String>,
    /// A path that the work may change
    #[arg(long, value_name = "PATTERN")]
    scope: Vec<String>,
    /// Such as bugfix, feature or refactor
    #[arg(long)]
    kind: Option<String>,
    /// The issue whose closing keyword claims it
    #[arg(long, value_name = "NUMBER")]
    issue: Option<u32>,
    #[arg(long, value_name = "YYYY-MM-DD")]
    due: Option<Datetime>,
    /// How many heads may fail before a person is needed
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let fields = [
        ("title", Some(value(&args.title))),
        ("description", args.description.as_ref().map(value)),
        ("verification_cmd", args.verification_cmd.as_ref().map(value)),
        ("report", args.report.as_ref().map(value)),
        ("scope", (!args.scope.is_empty()).then(|| value(Array::from_iter(&args.scope)))),
        ("kind", args.kind.as_ref().map(value)),
        ("issue", args.issue.map(i64::from).map(value)),
        ("due", args.due.map(value)),
        ("attempts", args.attempts.map(i64::from).map(value)),
    ];
    let mut document = DocumentMut::new();
    document.extend(fields.into_iter().filter_map(|(key, item)| Some((key, item?))));
    let text = document.to_string();
    Task::parse(&args.id, text.as_bytes()).map_err(Failure::usage)?;

    let (root, file) = (LocalRepo::discover(&args.repo)?.root(), Task::file(&args.id));
    let written = fs::create_dir_all(root.join(TASKS_DIR))
        .and_then(|()| File::create_new(root.join(&file))?.write_all(text.as_bytes()));
    written.or_usage(format!("cannot write {file}"))?;
    show(format_args!("Wrote {file}. It counts once it is on the default branch."));
    match args.verification_cmd {
        Some(_) => show(format_args!(
            "To try it against a solution: mergegate task prove {} --solution REF",
            args.id
        )),
        None => warn("with no --verification-cmd, this task can never be verified"),
    }
    Ok(())
}
