//! The operator's limits on a job.

use std::time::Duration;

use bytesize::ByteSize;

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
    /// Shell commands for the kernel's own limits, which stop what grows faster than the supervisor looks.
    pub(super) fn prelude(&self) -> String {
        let (blocks, processes) = (self.disk.as_u64() / 512 + 1, self.processes.saturating_mul(2));
        // Shells differ on `-u` and `-p`.
        format!(
            "{{ ulimit -c 0 || :; ulimit -f {blocks} || :; ulimit -u {processes} || ulimit -p {processes} || :; }} 2>/dev/null; "
        )
    }
}
