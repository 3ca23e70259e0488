//! The operator's limits hold, and a job that passes one is told which.

use mergegate_tests::emulator::GitHub;
use mergegate_tests::harness::{Gate, Project, assert_has};

use super::{LOG, entries, run_through};
use crate::defaults::oracle;

const SMALL: &[&str] = &["check", "--json", "--max-disk", "50MiB", "--max-memory", "100MiB"];
/// A user with no right to read a closed folder, also where the tests run as root.
const WITHOUT_PRIVILEGE: &[&str] = &["unshare", "--user", "--map-user=1000", "--map-group=1000"];

/// A run that the gate does not stop passes, after a while.
fn assert_stopped(run: &str, limit: &str) {
    let project = Project::new(&oracle(run, ""), &[]);
    run_through(WITHOUT_PRIVILEGE, &project.command(SMALL)).is("fail").says(limit);
}

fn holding(open: &str) -> String {
    format!(
        "python3 -c \"import os, tempfile, time\nfiles = [{open} for _ in range(4)]\n\
         for file in files * 40: file.write(bytes(1_000_000))\ntime.sleep(20)\""
    )
}

#[test]
fn unlinked_files_count_as_disk() {
    assert_stopped(&holding("tempfile.TemporaryFile()"), "disk limit of 50.0 MiB");
}

#[test]
fn files_in_memory_count_as_memory() {
    assert_stopped(&holding("open(os.memfd_create('held'), 'wb')"), "memory limit of 100.0 MiB");
    let in_both = "for name in a b; do head -c 40000000 /dev/zero >/dev/shm/$name; done
                   python3 -c \"import time; held = b'x' * 50_000_000; time.sleep(20)\"";
    assert_stopped(in_both, "memory limit of 100.0 MiB");
}

#[test]
fn a_closed_folder_hides_nothing() {
    let run = "mkdir -m 300 closed; for name in a b; do head -c 40000000 /dev/zero >closed/$name; done
               sleep 20; rm closed/a closed/b";
    assert_stopped(run, "disk limit of 50.0 MiB");
}

#[test]
fn one_large_file_names_the_limit() {
    for run in ["head -c 60000000 /dev/zero >large", "truncate -s 1G sparse"] {
        assert_stopped(run, "disk limit of 50.0 MiB");
    }
}

#[test]
fn the_kernel_stops_a_burst_of_processes_whoever_runs_the_gate() {
    let run = "for _ in $(seq 300); do sleep 100 & echo started; done; wait";
    let project = Project::new(&oracle(run, ""), &[]);
    project.check(&["--max-processes", "5"]).is("fail");
    let started = project.log(LOG).matches("started").count();
    assert!((1..=18).contains(&started), "{started} processes started");
}

#[test]
fn without_cgroups_a_gate_starts_unless_it_is_root() {
    let github = GitHub::start();
    let mut gate = Gate::start(&github, &[]);
    let script = r#"mount -t tmpfs tmpfs /sys/fs/cgroup || exit; exec "$@""#;
    gate.wrap("unshare", &["--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    let started = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| gate.restart(&github))).is_ok();
    let is_root = rustix::process::getuid().is_root();
    assert_eq!(started, !is_root);
    assert_has(&gate.log(), if is_root { "Run mergegate as a user of its own" } else { "listening on" });
}

#[test]
fn a_deep_folder_is_removed_with_few_open_files() {
    let run = "python3 -c \"import os\nfor _ in range(1100): os.mkdir('deeper'); os.chdir('deeper')\nos.chmod('..', 0)\"";
    let project = Project::new(&oracle(run, ""), &[]);
    let wrapper = [WITHOUT_PRIVILEGE, &["prlimit", "--nofile=1024"]].concat();
    run_through(&wrapper, &project.command(&["check", "--json"])).is("pass");
    assert_eq!(entries(&project.data_dir().join("scratch")).len(), 0);
}
