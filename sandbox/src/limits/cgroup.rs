//! What cgroups add: a limit on processes for root, whom `ulimit -u` exempts, and a count of OOM kills.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use crate::folders::folders_by_age;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "mergegate-";
/// What a user namespace shows for an owner that it has no number for.
const NOBODY: u32 = 65534;
/// The most that `pids.max` takes.
const MOST_PROCESSES: u64 = 1 << 22;
/// A younger one may be about to get its first process.
const YOUNGEST_ABANDONED: Duration = Duration::from_secs(60);

/// The cgroup of this process. Those of its jobs lie below it, so that its own limits go on holding.
static OWN: LazyLock<Parent> = LazyLock::new(|| {
    let parent = Parent::find("pids");
    for (path, age) in folders_by_age(&parent.path) {
        if age > YOUNGEST_ABANDONED
            && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        {
            // The kernel refuses this while it is in use.
            let _ = fs::remove_dir(path);
        }
    }
    parent
});

struct Parent {
    path: PathBuf,
    is_v2: bool,
}

impl Parent {
    fn find(controller: &str) -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let path_in = |controller: &str| {
            let mut lines = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            lines
                .find(|(controllers, _)| *controllers == controller)
                .map(|(_, path)| path.trim_start_matches('/'))
        };
        let (mount, path, is_v2) = match path_in(controller) {
            Some(path) => (Path::new(MOUNT).join(controller), path, false),
            None => (MOUNT.into(), path_in("").unwrap_or_default(), true),
        };
        // A container may have its own cgroup mounted as the root.
        Self { path: Some(mount.join(path)).filter(|path| path.is_dir()).unwrap_or(mount), is_v2 }
    }
}

/// How many processes the kernel has killed for want of memory: in this process's cgroup, so that a
/// neighbour's trouble is left out, or on the whole machine where the cgroup keeps no count.
pub(crate) fn oom_kills() -> Option<u64> {
    let own = Parent::find("memory");
    let events = own.path.join(if own.is_v2 { "memory.events" } else { "memory.oom_control" });
    let counts = fs::read_to_string(events).or_else(|_| fs::read_to_string("/proc/vmstat")).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

pub(crate) struct Cgroup(PathBuf);

impl Cgroup {
    /// `None` for a user who needs none.
    pub(super) fn new(processes: u64) -> io::Result<Option<Self>> {
        // It belongs to the machine's root, whatever number that user has here.
        let root = fs::metadata("/proc/sys")?.uid();
        if root == NOBODY || root != rustix::process::getuid().as_raw() {
            return Ok(None);
        }
        if OWN.is_v2 {
            set(&OWN.path, "cgroup.subtree_control", "+pids")?;
        }
        let cgroup = Self(OWN.path.join(format!("{PREFIX}{}", uuid::Uuid::new_v4())));
        fs::create_dir(&cgroup.0)?;
        if OWN.is_v2 {
            // No other kind may lie below a cgroup that has processes itself.
            set(&cgroup.0, "cgroup.type", "threaded")?;
        }
        set(&cgroup.0, "pids.max", &processes.min(MOST_PROCESSES).to_string())?;
        Ok(Some(cgroup))
    }

    /// This thread is a member while it calls `start`, so the new process is one from its first moment.
    pub(crate) fn within<T>(&self, start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let join = |cgroup: &Path| set(cgroup, if OWN.is_v2 { "cgroup.threads" } else { "tasks" }, "0");
        join(&self.0)?;
        let started = start();
        join(&OWN.path).and(started)
    }

    pub(crate) fn has_refused_a_process(&self) -> bool {
        let events = fs::read_to_string(self.0.join("pids.events")).unwrap_or_default();
        events.lines().any(|line| line.strip_prefix("max ").is_some_and(|count| count != "0"))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // One that stays is removed by a later start.
        let _ = fs::remove_dir(&self.0);
    }
}

/// Unlike `fs::write`, it creates no file, so a folder that is no cgroup is an error.
fn set(cgroup: &Path, name: &str, value: &str) -> io::Result<()> {
    io::Write::write_all(&mut fs::File::options().write(true).open(cgroup.join(name))?, value.as_bytes())
}
