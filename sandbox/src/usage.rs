//! Measures a running sandbox. This needs no cgroups, which most users of `check` cannot create.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use mergegate_core::text::decode;
use rustix::fs::statvfs;
use rustix::process::Pid;
use walkdir::{DirEntry, WalkDir};

use crate::ending::Limit;
use crate::folders::{entries_of, share_of_disk};
use crate::limits::Limits;
use crate::toolchains::find_on_path;

const INTERVAL: Duration = Duration::from_millis(200);

/// Looks until `done` closes. Returns the limit that the sandbox went over, if it did.
pub(crate) fn watch(init: Pid, workspace: &Path, limits: &Limits, done: &Receiver<()>) -> Option<Limit> {
    let (mut next_disk_look, mut next_look_at_files) = (Instant::now(), Instant::now());
    let (mut named, mut unnamed) = (0, Unnamed::default());
    while done.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let processes = processes(init);
        let statuses: Vec<String> =
            processes.iter().flat_map(|process| fs::read_to_string(process.join("status"))).collect();
        if total(&statuses, &["Threads:"]) > limits.processes {
            return Some(Limit::Processes(limits.processes));
        }
        now_and_then(&mut next_look_at_files, || unnamed = Unnamed::held_by(&processes));
        let files_kib = (unnamed.in_memory + processes.first().map_or(0, |any| shared_memory(any))) / 1024;
        // A file in memory may be mapped too, and must not count twice.
        let is_over = |reports: &[String]| {
            let own = total(reports, &["Pss_Anon:", "SwapPss:", "RssAnon:", "VmSwap:"]);
            own + total(reports, &["Pss_Shmem:", "RssShmem:"]).max(files_kib) > limits.memory.as_u64() / 1024
        };
        // The cheap figure counts a page once for each process that shares it, so the exact one confirms.
        if is_over(&statuses) && is_over(&exact_reports(&processes)) {
            return Some(Limit::Memory(limits.memory.as_u64()));
        }
        now_and_then(&mut next_disk_look, || named = disk_used(workspace));
        // A file that has lost its name since the last look is in both figures.
        let is_over = |named: u64| named + unnamed.on_disk > limits.disk.as_u64();
        if is_over(named) && is_over(disk_used(workspace)) {
            return Some(Limit::Disk(limits.disk.as_u64()));
        }
    }
    None
}

/// Spends a twentieth of the time on `look`, at most.
fn now_and_then(next: &mut Instant, look: impl FnOnce()) {
    let started = Instant::now();
    if started >= *next {
        look();
        *next = Instant::now() + started.elapsed() * 20;
    }
}

/// The bytes in a job's folders.
pub(crate) fn disk_used(workspace: &Path) -> u64 {
    // An overlay's own folder is closed, and holds nothing for long.
    let is_the_jobs = |entry: &DirEntry| entry.depth() != 1 || entry.path().extension().is_none();
    let (mut used, mut is_partial) = (0, false);
    for entry in WalkDir::new(workspace).into_iter().filter_entry(is_the_jobs) {
        match entry.and_then(|entry| Ok((entry.depth(), entry.metadata()?))) {
            Ok((depth, file)) if depth > 1 => used += share_of_disk(&file),
            Ok(_) => {}
            Err(error) => {
                is_partial |= error.io_error().is_some_and(|error| error.kind() != ErrorKind::NotFound)
            }
        }
    }
    is_partial.then(|| disk_used_by_du(workspace)).flatten().unwrap_or(0).max(used)
}

/// For folders that are closed, or too deep for a path. In a user namespace their owner can read them as they are.
fn disk_used_by_du(workspace: &Path) -> Option<u64> {
    let mut du = Command::new(find_on_path("bwrap")?);
    du.args(["--unshare-user", "--uid", "0", "--cap-add", "CAP_DAC_READ_SEARCH", "--die-with-parent"]);
    du.args(["--ro-bind", "/", "/", "timeout", "60", "du", "-sk"]).arg(workspace).env_clear();
    let output = du.stderr(std::process::Stdio::null()).output().ok()?;
    Some(decode(&output.stdout).split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// The bytes of files that are open and have no name.
#[derive(Default)]
struct Unnamed {
    on_disk: u64,
    in_memory: u64,
}

impl Unnamed {
    fn held_by(processes: &[PathBuf]) -> Self {
        let (mut unnamed, mut seen) = (Self::default(), BTreeSet::new());
        for link in processes.iter().flat_map(|process| entries_of(&process.join("fd"))) {
            let file = fs::metadata(link.path()).ok().filter(|file| file.is_file() && file.nlink() == 0);
            let Some(file) = file.filter(|file| seen.insert((file.dev(), file.ino()))) else { continue };
            let name = fs::read_link(link.path()).unwrap_or_default();
            if name.to_string_lossy().starts_with("/memfd:") {
                unnamed.in_memory += share_of_disk(&file);
            } else if name.starts_with("/sandbox") || name.starts_with("/tmp") {
                unnamed.on_disk += share_of_disk(&file);
            }
        }
        unnamed
    }
}

/// The bytes in the `/dev/shm` that `process` sees.
fn shared_memory(process: &Path) -> u64 {
    statvfs(process.join("root/dev/shm"))
        .map_or(0, |shm| shm.f_blocks.saturating_sub(shm.f_bfree) * shm.f_frsize)
}

/// Whether so little is left on the disk of `folder` that a write may have failed.
pub(crate) fn is_disk_full(folder: &Path) -> bool {
    let is_low = |free: u64, all: u64, least: u64| free < least.min(all / 16);
    statvfs(folder).is_ok_and(|disk| {
        is_low(disk.f_bavail, disk.f_blocks, (64 << 20) / disk.f_frsize.max(1))
            || is_low(disk.f_favail, disk.f_files, 1000)
    })
}

/// The `/proc` folders of the sandbox's processes.
fn processes(init: Pid) -> Vec<PathBuf> {
    let outside = PathBuf::from(format!("/proc/{}", init.as_raw_nonzero()));
    let inside = outside.join("root/proc");
    // Until the sandbox is set up, its root is still the host's.
    if fs::read_link(inside.join("1/ns/pid")).ok() != fs::read_link(outside.join("ns/pid")).ok() {
        return Vec::new();
    }
    let is_process =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    entries_of(&inside).filter(is_process).map(|entry| entry.path()).collect()
}

fn exact_reports(processes: &[PathBuf]) -> Vec<String> {
    let read = |process: &PathBuf| {
        fs::read_to_string(process.join("smaps_rollup"))
            .or_else(|_| fs::read_to_string(process.join("status")))
    };
    processes.iter().flat_map(read).collect()
}

fn total(reports: &[String], fields: &[&str]) -> u64 {
    let value = |line: &str| {
        let amount = fields.iter().find_map(|field| line.strip_prefix(field))?;
        amount.split_whitespace().next()?.parse::<u64>().ok()
    };
    reports.iter().flat_map(|report| report.lines()).filter_map(value).sum()
}
