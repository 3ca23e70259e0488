//! What `setup` and a job can reach and see of the host. Every server here is the test's own, on loopback.

mod host;
mod installs;
mod reach;
mod servers;

use mergegate_tests::harness::Project;

const TOKEN: &str = "operator-token-5f2c81d7";

/// A project whose `setup` runs a script, for an operator with a home of their own.
fn with_setup(setup: &str, run: &str, files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(&policy(run, ""), &[files, &[("setup.sh", setup)]].concat());
    let home = std::env::home_dir().unwrap();
    project.set_env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or(home.join(".rustup").into()));
    project.set_env("HOME", project.beside("home"));
    project.set_env("CARGO_HOME", project.beside("home/.cargo"));
    project.set_env("XDG_CONFIG_HOME", project.beside("home/.config"));
    project.set_env("NO_PROXY", "127.0.0.1,localhost");
    project
}

/// `more` holds further keys of `[setup]`.
fn policy(run: &str, more: &str) -> String {
    crate::defaults::oracle(run, &format!("[setup]\nrun = 'sh -e setup.sh'\n{more}"))
}
