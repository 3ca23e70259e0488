//! How a command came to its end.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Stopped(Limit),
    /// It never started, for want of something that the tree or the policy has to give. That is a failure.
    Unready(String),
    /// It could not be run, through no fault of the command. Another try may do better.
    NotRun(String),
}

/// What a command went over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Time(Duration),
    Memory(u64),
    Disk(u64),
    Processes(u64),
    /// It would need a network, and may not have one.
    Network,
}

/// Completes "it …".
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(after) => write!(f, "timed out after {}", humantime::format_duration(after)),
            Self::Memory(bytes) => write!(f, "went over the memory limit of {}", ByteSize(bytes)),
            Self::Disk(bytes) => write!(f, "went over the disk limit of {}", ByteSize(bytes)),
            Self::Processes(most) => write!(f, "went over the limit of {most} processes and threads"),
            Self::Network => write!(f, "may not run on this commit"),
        }
    }
}
