//! What makes a verdict come sooner never makes it wrong.

mod beside;
mod inputs;
mod partial;
mod touched;
mod workspaces;

use mergegate_tests::harness::{Outcome, Project};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Commits the files on top of `main`, and asks the gate.
fn judge(project: &Project, files: Files<'_>, flags: &[&str]) -> Outcome {
    project.reset();
    project.commit("Change", files);
    project.check(flags)
}

/// The jobs of the last run, by the names of their logs.
fn jobs(project: &Project) -> Vec<String> {
    let names =
        project.latest_run().read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter_map(|name| Some(name.strip_suffix(".log")?.to_owned())));
    names.sort();
    names
}
