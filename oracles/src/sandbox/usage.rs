//! Measures a running sandbox. This needs no cgroups, which most users of `check` cannot create.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::Limits;
use crate::folders::disk_usage;

const INTERVAL: Duration = Duration::from_millis(200);

/// Looks until `done` closes. Returns how the sandbox went over a limit, if it did.
pub(super) fn watch(init: Pid, workspace: &Path, limits: &Limits, done: &Receiver<()>) -> Option<String> {
    let mut next_disk_look = Instant::now();
    while done.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let processes = processes(init);
        let statuses: Vec<String> =
            processes.iter().flat_map(|process| fs::read_to_string(process.join("status"))).collect();
        if total(&statuses, &["Threads:"]) > limits.processes {
            return Some(format!("went over the limit of {} processes and threads", limits.processes));
        }
        // The cheap figure counts a page once for each process that shares it, so the exact one confirms.
        let limit_kib = limits.memory.as_u64() / 1024;
        if total(&statuses, &["RssAnon:", "RssShmem:", "VmSwap:"]) > limit_kib
            && exact_memory_kib(&processes) > limit_kib
        {
            return Some(format!("went over the memory limit of {}", limits.memory));
        }
        if Instant::now() >= next_disk_look {
            let started = Instant::now();
            if disk_usage(workspace) > limits.disk.as_u64() {
                return Some(format!("went over the disk limit of {}", limits.disk));
            }
            next_disk_look = Instant::now() + started.elapsed() * 20;
        }
    }
    None
}

/// The `/proc` folders of the sandbox's processes.
fn processes(init: Pid) -> Vec<PathBuf> {
    let outside = PathBuf::from(format!("/proc/{}", init.as_raw_nonzero()));
    let inside = outside.join("root/proc");
    // Until the sandbox is set up, its root is still the host's.
    if fs::read_link(inside.join("1/ns/pid")).ok() != fs::read_link(outside.join("ns/pid")).ok() {
        return Vec::new();
    }
    let entries = fs::read_dir(inside).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .map(|entry| entry.path())
        .collect()
}

fn exact_memory_kib(processes: &[PathBuf]) -> u64 {
    let read = |process: &PathBuf| {
        fs::read_to_string(process.join("smaps_rollup"))
            .or_else(|_| fs::read_to_string(process.join("status")))
    };
    let reports: Vec<String> = processes.iter().flat_map(read).collect();
    total(&reports, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:", "RssAnon:", "RssShmem:", "VmSwap:"])
}

fn total(reports: &[String], fields: &[&str]) -> u64 {
    let value = |line: &str| {
        fields
            .iter()
            .find_map(|field| line.strip_prefix(field))?
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    reports.iter().flat_map(|report| report.lines()).filter_map(value).sum()
}
