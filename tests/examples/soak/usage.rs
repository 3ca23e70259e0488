//! What the gate takes of the machine.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::WalkDir;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// The most that this life of the gate has had resident.
    pub memory_mib: u64,
    /// The gate and all its sandboxes, also those of an earlier life.
    pub processes: u64,
    pub open_files: u64,
    pub disk_mib: u64,
}

impl Usage {
    /// Processes and files come and go meanwhile. What is gone counts as nothing.
    pub fn of(pid: u32, data_dir: &Path) -> Self {
        let files = WalkDir::new(data_dir).into_iter().flatten().flat_map(|entry| entry.metadata());
        Self {
            memory_mib: status(pid, "VmHWM:").unwrap_or_default() >> 10,
            processes: processes(pid, data_dir),
            open_files: fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count) as u64,
            disk_mib: files.map(|file| file.blocks() * 512).sum::<u64>() >> 20,
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            memory_mib: self.memory_mib.max(other.memory_mib),
            processes: self.processes.max(other.processes),
            open_files: self.open_files.max(other.open_files),
            disk_mib: self.disk_mib.max(other.disk_mib),
        }
    }
}

fn status(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once(field)?.1.split_whitespace().next()?.parse().ok()
}

/// A sandbox that lost its parent still has a folder of the gate's among its mounts.
fn processes(gate: u32, data_dir: &Path) -> u64 {
    let is_descendant = |pid: u32| {
        std::iter::successors(Some(pid), |pid| status(*pid, "PPid:")?.try_into().ok()).any(|pid| pid == gate)
    };
    let is_sandboxed = |pid: u32| {
        fs::read_to_string(format!("/proc/{pid}/mountinfo"))
            .is_ok_and(|mounts| mounts.contains(data_dir.to_str().unwrap()))
    };
    let pids =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| is_descendant(*pid) || is_sandboxed(*pid)).count() as u64
}
