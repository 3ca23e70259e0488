//! The operator's limits on a job.

mod cgroup;

use std::io;
use std::time::Duration;

use bytesize::ByteSize;

pub(crate) use self::cgroup::{Cgroup, oom_kills};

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

#[derive(Debug, thiserror::Error)]
#[error("only a cgroup can limit the processes of root's jobs, and none can be made here: {0}. {remedy}", remedy = Self::REMEDY)]
pub struct NoCgroup(#[from] io::Error);

impl NoCgroup {
    pub const REMEDY: &str = "Run mergegate as a user of its own, or make /sys/fs/cgroup writable";
}

impl Limits {
    /// Whoever runs other people's code must not start without this.
    pub fn confirm_enforceable(&self) -> Result<(), NoCgroup> {
        Ok(self.cgroup()?.map_or(Ok(()), |cgroup| cgroup.within(|| Ok(())))?)
    }

    /// For one job, where the prelude cannot limit its processes.
    pub(crate) fn cgroup(&self) -> io::Result<Option<Cgroup>> {
        Cgroup::new(self.processes.saturating_mul(2).saturating_add(OWN_PROCESSES))
    }

    /// Shell commands for the kernel's own limits, which stop what grows faster than the supervisor looks.
    pub(crate) fn prelude(&self) -> String {
        let (blocks, processes) = (self.disk.as_u64() / 512 + 1, self.processes.saturating_mul(2));
        // Shells differ on `-u` and `-p`.
        format!(
            "{{ ulimit -c 0 || :; ulimit -f {blocks} || :; ulimit -u {processes} || ulimit -p {processes} || :; }} 2>/dev/null; "
        )
    }
}
