//! The operator's limits on a job.

mod cgroup;

use std::io;
use std::time::Duration;

use bytesize::ByteSize;

pub(super) use self::cgroup::Cgroup;

/// bubblewrap's own processes, and the thread that starts it.
const OWN_PROCESSES: u64 = 8;

/// What one job may use.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Caps any timeout that a policy or task asks for.
    pub time: Duration,
    pub memory: ByteSize,
    /// Threads count too.
    pub processes: u64,
    pub disk: ByteSize,
    pub log: ByteSize,
}

impl Limits {
    /// Whoever runs other people's code must not start without this. The error's last sentence is the remedy.
    pub fn confirm_enforceable(&self) -> Result<(), String> {
        let tried = self.cgroup().and_then(|cgroup| cgroup.map_or(Ok(()), |cgroup| cgroup.within(|| Ok(()))));
        tried.map_err(|error| {
            format!(
                "only a cgroup can limit the processes of root's jobs, and none can be made here: {error}. \
                 Run mergegate as a user of its own, or make /sys/fs/cgroup writable"
            )
        })
    }

    /// For one job, where the prelude cannot limit its processes.
    pub(super) fn cgroup(&self) -> io::Result<Option<Cgroup>> {
        Cgroup::new(self.processes.saturating_mul(2).saturating_add(OWN_PROCESSES))
    }

    pub(super) fn over_processes(&self) -> String {
        format!("went over the limit of {} processes and threads", self.processes)
    }

    pub(super) fn over_memory(&self) -> String {
        format!("went over the memory limit of {}", self.memory)
    }

    pub(super) fn over_disk(&self) -> String {
        format!("went over the disk limit of {}", self.disk)
    }

    /// Shell commands for the kernel's own limits, which stop what grows faster than the supervisor looks.
    pub(super) fn prelude(&self) -> String {
        let (blocks, processes) = (self.disk.as_u64() / 512 + 1, self.processes.saturating_mul(2));
        // Shells differ on `-u` and `-p`.
        format!(
            "{{ ulimit -c 0 || :; ulimit -f {blocks} || :; ulimit -u {processes} || ulimit -p {processes} || :; }} 2>/dev/null; "
        )
    }
}
