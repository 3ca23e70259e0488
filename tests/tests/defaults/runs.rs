//! Limits on a run, and what is kept between runs.

mod damage;
mod limits;
mod overlays;
mod reuse;
mod sharing;
mod warm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mergegate_tests::harness::{Outcome, Project};

const LOG: &str = "oracle-unit.log";

/// With enough further files for its tree to be kept.
fn large(policy: &str, files: &[(&str, &str)]) -> Project {
    let names: Vec<String> = (0..120).map(|index| format!("many/{index}")).collect();
    let more = names.iter().map(|name| (name.as_str(), ""));
    Project::new(policy, &more.chain(files.iter().copied()).collect::<Vec<_>>())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Each kept folder of a kind that has `path` in it, joined with that.
#[track_caller]
fn kept(project: &Project, kind: &str, path: &str) -> Vec<PathBuf> {
    let found = entries(&project.data_dir().join(kind)).into_iter().map(|folder| folder.join(path));
    let found: Vec<PathBuf> = found.filter(|path| path.exists()).collect();
    assert!(!found.is_empty(), "nothing in {kind} has {path}");
    found
}

/// The tree of the running job that has made the file `started`.
fn started_job(data_dir: &Path) -> Option<PathBuf> {
    let mut trees = entries(&data_dir.join("scratch")).into_iter().map(|run| run.join("tree"));
    trees.find(|tree| tree.join("started").exists())
}

/// `command`, started by the program and arguments in `wrapper`.
fn run_through(wrapper: &[&str], command: &Command) -> Outcome {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Outcome::of(outer.current_dir(command.get_current_dir().unwrap()))
}
