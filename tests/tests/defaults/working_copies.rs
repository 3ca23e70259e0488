//! Mirrors, checkouts and every kind of working copy.

mod answers;
mod attributes;
mod clean;
mod large_files;
mod local_packages;
mod mirrors;
mod uncommitted;

use std::process::Command;

use mergegate_tests::harness::{Outcome, Project};

/// Prints each file of the tree with a checksum of its bytes.
const LIST_FILES: &str = "find . -name .git -prune -o -type f -exec cksum {} + | LC_ALL=C sort -k3";

/// Runs a script in the project, with a git that has none of this machine's settings.
#[track_caller]
fn shell(project: &Project, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(project.root());
    shell.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "contributor");
        shell.env(format!("GIT_{role}_EMAIL"), "contributor@example.invalid");
    }
    Outcome::of(&mut shell).exits(0).stdout
}
