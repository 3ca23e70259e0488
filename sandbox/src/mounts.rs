//! Keeps a sandbox's mounts until its folders are gone.
//!
//! Whoever lets go of an overlay last waits until the whole file system is on disk. Left to the sandbox, that
//! would be the verdict, waiting for build output that is about to be removed.

use std::fs::File;
use std::process::{Command, ExitStatus, Stdio};
use std::{io, thread};

use rustix::process::Pid;

pub(crate) struct Mounts(Option<File>);

impl Mounts {
    /// Only speed depends on getting hold of them.
    pub(crate) fn of(init: Pid) -> Self {
        Self(File::open(format!("/proc/{}/ns/mnt", init.as_raw_nonzero())).ok())
    }
}

impl Drop for Mounts {
    /// Leaves the wait to a process that ends at once. A thread would hold up this one's exit.
    fn drop(&mut self) {
        if let Some(namespace) = self.0.take() {
            drop(thread::Builder::new().spawn(|| hand_over(namespace)));
        }
    }
}

fn hand_over(namespace: File) -> io::Result<ExitStatus> {
    let mut last_holder = Command::new("/bin/sh")
        .args(["-c", "read _"])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(namespace)
        .stderr(Stdio::null())
        .spawn()?;
    // This closes its input, and so ends it.
    last_holder.wait()
}
