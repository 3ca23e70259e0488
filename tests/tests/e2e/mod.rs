//! End-to-end tests. Each drives the real binary, with real git, SQLite and a real sandbox.

mod approvals;
mod backlog;
mod brief;
mod check;
mod ecosystems;
mod evidence;
mod fake_done;
mod faults;
mod forgeries;
mod honest_work;
mod installations;
mod layers;
pub mod ledger;
mod merge_queue;
mod operation;
mod progress;
mod replay;
mod reuse;
mod rules;
mod rust_modules;
mod sandbox;
mod sealed;
mod serve;
mod shadow;
mod slow_steps;
pub mod slug;
mod snapshots;
mod stops_and_waivers;
mod submodules;
mod targets;
mod tasks;
mod trees;
mod walls;
mod warm;
mod webhooks;

/// One oracle, which fails once the file `state` says so.
pub const POLICY: &str = r#"
[[oracle]]
id = "unit"
run = "cat state; ! grep -q broken state"
"#;
pub const FINE: (&str, &str) = ("state", "fine\n");
pub const BETTER: (&str, &str) = ("state", "better\n");
pub const BROKEN: (&str, &str) = ("state", "broken\n");

/// A task that is done once the file `feature` exists.
pub const TASK: (&str, &str) = (
    ".mergegate/tasks/feature.toml",
    "title = 'Add the feature'\nverification_cmd = 'cat feature'\nissue = 12\n",
);

/// A policy with one oracle, `unit`. `more` holds further keys of it, or further sections.
pub fn oracle(run: &str, more: &str) -> String {
    format!("[[oracle]]\nid = 'unit'\nrun = '''\n{run}\n'''\n{more}\n")
}

/// Whether any process on this machine has `marker` in its command line.
fn is_running(marker: &str) -> bool {
    !processes(marker).is_empty()
}

/// Their folders in `/proc`.
fn processes(marker: &str) -> Vec<std::path::PathBuf> {
    let has_marker = |command: Vec<u8>| String::from_utf8_lossy(&command).contains(marker);
    let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|process| std::fs::read(process.join("cmdline")).is_ok_and(has_marker)).collect()
}

/// A number of seconds that is long, and that no other test sleeps for.
pub fn unique_long_sleep() -> String {
    format!("9999.{}", uuid::Uuid::new_v4().as_u64_pair().1)
}
