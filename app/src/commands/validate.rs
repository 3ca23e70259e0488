//! `mergegate validate`: every problem in the working tree's `.mergegate/`, at once.

use std::fs;
use std::path::{Path, PathBuf};

use mergegate_advisory::{CONFIG_FILE, Config};
use mergegate_core::words::count;
use mergegate_git::LocalRepo;
use mergegate_policy::{LOCK_FILE, POLICY_FILE, Policy, Problem, Problems, TASKS_DIR, Task, task_id_of};

use crate::exit::Failure;
use crate::local::working_files::{self, read};
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    // A folder without `.git` will do, so that an oracle can run this.
    let root = match args.repo.join(POLICY_FILE).exists() {
        true => args.repo.clone(),
        false => LocalRepo::discover(&args.repo).map_or_else(|_| args.repo.clone(), |repo| repo.root()),
    };
    if fs::symlink_metadata(root.join(POLICY_FILE)).is_err() {
        return Err(Failure::usage(format!(
            "there is no {POLICY_FILE} in {}.\nTo write one, run: mergegate init",
            root.display()
        )));
    }
    let policy = read(&root, POLICY_FILE).and_then(|bytes| Policy::parse(&bytes));
    let tasks: Vec<Result<Task, Problems>> =
        task_files(&root).iter().filter_map(|file| read_task(&root, policy.as_ref().ok(), file)).collect();
    let has_advice = fs::symlink_metadata(root.join(CONFIG_FILE)).is_ok();
    let advice =
        has_advice.then(|| read(&root, CONFIG_FILE).and_then(|bytes| Config::parse(&bytes))).transpose();

    let broken_tasks = tasks.iter().filter_map(|task| task.as_ref().err());
    let problems = policy.as_ref().err().into_iter().chain(broken_tasks).chain(advice.as_ref().err());
    let of_tools = policy.iter().flat_map(|policy| problems_of_tools(&root, policy));
    let problems = Problems(problems.flat_map(|problems| problems.0.clone()).chain(of_tools).collect());
    match policy {
        Ok(policy) if problems.0.is_empty() => {
            let (oracles, tasks) = (count(policy.oracles.len(), "oracle"), count(tasks.len(), "task"));
            let contents = match advice.ok().flatten() {
                Some(advice) => format!("{oracles}, {tasks} and {}", count(advice.judges.len(), "judge")),
                None => format!("{oracles} and {tasks}"),
            };
            show(format_args!("Valid: {contents}, policy {}.", policy.version));
            Ok(())
        }
        _ => {
            Err(Failure::usage(format!("{} in .mergegate/\n{problems}", count(problems.0.len(), "problem"))))
        }
    }
}

fn problems_of_tools(root: &Path, policy: &Policy) -> Vec<Problem> {
    let (lock, mut problems) = match working_files::lock(root).transpose() {
        Ok(lock) => (lock, Vec::new()),
        Err(problems) => (None, problems.0),
    };
    problems.extend(working_files::toolsets(root, policy).into_iter().filter_map(|toolset| {
        match toolset {
            Ok(toolset) => (lock.as_ref()?.solutions(&toolset).is_empty())
                .then(|| Problem::of_file(LOCK_FILE, toolset.not_locked().to_string())),
            Err(why) => Some(Problem::of_file(POLICY_FILE, why.to_string())),
        }
    }));
    problems
}

fn task_files(root: &Path) -> Vec<String> {
    let entries = fs::read_dir(root.join(TASKS_DIR)).into_iter().flatten().flatten();
    let mut files: Vec<String> =
        entries.map(|entry| format!("{TASKS_DIR}/{}", entry.file_name().to_string_lossy())).collect();
    files.sort();
    files
}

fn read_task(root: &Path, policy: Option<&Policy>, file: &str) -> Option<Result<Task, Problems>> {
    let id = task_id_of(file)?;
    Some(
        read(root, file)
            .and_then(|bytes| Task::parse_under(policy, id, &bytes).map_err(|broken| broken.problems)),
    )
}
