//! `mergegate validate`: every problem in the working tree's `.mergegate/`, at once.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use mergegate_advisory::{CONFIG_FILE, Config};
use mergegate_core::words::count;
use mergegate_git::LocalRepo;
use mergegate_policy::{MAX_FILE_BYTES, POLICY_FILE, Policy, Problem, Problems, TASKS_DIR, Task, task_id_of};

use crate::exit::Failure;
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
        task_files(&root).iter().filter_map(|file| read_task(&root, file)).collect();
    let has_advice = fs::symlink_metadata(root.join(CONFIG_FILE)).is_ok();
    let advice =
        has_advice.then(|| read(&root, CONFIG_FILE).and_then(|bytes| Config::parse(&bytes))).transpose();

    let broken_tasks = tasks.iter().filter_map(|task| task.as_ref().err());
    let problems = policy.as_ref().err().into_iter().chain(broken_tasks).chain(advice.as_ref().err());
    let problems = Problems(problems.flat_map(|problems| problems.0.clone()).collect());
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

fn task_files(root: &Path) -> Vec<String> {
    let entries = fs::read_dir(root.join(TASKS_DIR)).into_iter().flatten().flatten();
    let mut files: Vec<String> =
        entries.map(|entry| format!("{TASKS_DIR}/{}", entry.file_name().to_string_lossy())).collect();
    files.sort();
    files
}

fn read_task(root: &Path, file: &str) -> Option<Result<Task, Problems>> {
    let id = task_id_of(file)?;
    Some(read(root, file).and_then(|bytes| Task::parse(id, &bytes).map_err(|broken| broken.problems)))
}

fn read(root: &Path, file: &str) -> Result<Vec<u8>, Problems> {
    let path = root.join(file);
    if !fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file()) {
        return Err(Problem::of_file(file, "expected a regular file, not a link or a folder").into());
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Problem::of_file(file, error.to_string()).into())
}
