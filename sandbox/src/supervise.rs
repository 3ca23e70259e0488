//! Follows a command from its start until none of its processes is left.

mod renames;
mod seccomp;

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};

use self::renames::Renames;
use crate::bubblewrap::Start;
use crate::ending::{Ending, Limit};
use crate::folders::VANISHED;
use crate::launch::{Launch, Ran};
use crate::limits::{Limits, oom_kills};
use crate::mounts::Mounts;
use crate::store::DAMAGED;
use crate::usage;

const TICK: Duration = Duration::from_millis(50);
const START_TIMEOUT: Duration = Duration::from_secs(60);
const DEATH_TIMEOUT: Duration = Duration::from_secs(10);
/// How a shell reports a process that passed the limit on a file's size.
const FILE_TOO_LARGE: i32 = 128 + libc::SIGXFSZ;
const DISK_FULL: &str = "the disk of the gate's data folder was full while it ran; make room there";
const OUT_OF_MEMORY: &str =
    "the gate's machine ran out of memory while it ran; give the gate more, or run fewer jobs at once";

/// Returns `None` if bubblewrap says that the command never started. The error `CrossesDevices` says that it
/// has to run again without overlays.
pub(crate) fn run(
    start: Start,
    launch: &Launch<'_>,
    limits: &Limits,
    log: &mut dyn FnMut(&[u8]),
) -> io::Result<Option<Ending>> {
    let Start { mut process, status, mounts_overlays, _in_use: etc, .. } = start;
    let (pipe, writer) = io::pipe()?;
    let stdout: Stdio = match launch.stdout {
        Some(file) => file.try_clone()?.into(),
        None => writer.try_clone()?.into(),
    };
    process.stdin(Stdio::null()).stdout(stdout).stderr(writer);
    if let Some([input, output, errors]) = launch.stdio {
        process.stdin(input.try_clone()?).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    }
    // A server has confirmed at its start that it can make one. Any other command still has the watch on usage.
    let cgroup = status.as_ref().and_then(|_| limits.cgroup().ok()?).map(Arc::new);
    let (member_of, oom_kills_before) = (cgroup.clone(), oom_kills());
    // This drops `process`. It holds the pipes' writing ends, which must close for an end of file to come.
    let spawn = move || match member_of {
        Some(cgroup) => cgroup.within(|| process.spawn()),
        None => process.spawn(),
    };
    let (child, renames) = match mounts_overlays {
        true => Renames::watch(launch, spawn).map(|(child, renames)| (child, Some(renames)))?,
        false => (spawn()?, None),
    };
    let mut group = Group { child, init: None };
    let mut status = status.map(Status::new);
    let init = status.as_mut().and_then(|status| Pid::from_raw(status.wait_for("child-pid", START_TIMEOUT)?));
    group.init = init.and_then(|init| pidfd_open(init, PidfdFlags::empty()).ok());
    if let Some(init) = init.filter(|_| mounts_overlays) {
        launch.workspace.mounts.get_or_init(|| Mounts::of(init));
    }

    let mut output = Output { pipe: Some(pipe), log };
    let (workspace, mut was_disk_full) = (launch.workspace.root(), false);
    let stopped = thread::scope(|scope| {
        let (done, watch_until) = mpsc::channel();
        let (over, gone_over) = mpsc::channel();
        if let Some(init) = init {
            scope.spawn(move || {
                usage::watch(init, workspace, limits, &watch_until).map(|limit| over.send(limit))
            });
        }
        let stopped = follow(&group, &mut output, launch, limits, || {
            was_disk_full |= usage::is_disk_full(workspace);
            if renames.as_ref().is_some_and(Renames::needs_copies) {
                return Err(renames::needs_copies());
            }
            Ok(gone_over.try_recv().ok())
        });
        group.kill();
        drop(done);
        stopped
    });
    let exit = group.child.wait()?;
    output.drain()?;
    was_disk_full |= usage::is_disk_full(workspace);

    let ending = match stopped? {
        Some(Stop::Cancelled) => return Ok(Some(Ran::cancelled().ending)),
        Some(Stop::Over(limit @ Limit::Time(_))) => Some(Ending::Stopped(limit)),
        Some(Stop::Over(limit)) => return Ok(Some(Ending::Stopped(limit))),
        None => match &mut status {
            Some(status) => status.wait_for("exit-code", DEATH_TIMEOUT).map(Ending::Exited),
            None => Some(Ending::Exited(exit.code().unwrap_or(128 + exit.signal().unwrap_or_default()))),
        },
    };
    let failed = matches!(ending, Some(Ending::Exited(1..)));
    if renames.is_some_and(|renames| renames.may_have_mattered(failed)) {
        return Err(renames::needs_copies());
    }
    let is_over_disk = || {
        ending == Some(Ending::Exited(FILE_TOO_LARGE)) || usage::disk_used(workspace) > limits.disk.as_u64()
    };
    // Only in a sandbox can a job not remove them itself.
    let folders = [launch.workspace.tree(), launch.workspace.home(), launch.workspace.tmp()];
    let has_vanished =
        folders.iter().take(if status.is_some() { 3 } else { 1 }).any(|folder| !folder.is_dir());
    Ok(Some(if has_vanished {
        Ending::NotRun(VANISHED.into())
    } else if ending != Some(Ending::Exited(0)) && etc.is_some_and(|etc| !etc.is_whole()) {
        Ending::NotRun(DAMAGED.into())
    } else if cgroup.is_some_and(|cgroup| cgroup.has_refused_a_process()) {
        Ending::Stopped(Limit::Processes(limits.processes))
    } else if status.is_some() && is_over_disk() {
        Ending::Stopped(Limit::Disk(limits.disk.as_u64()))
    } else if was_disk_full {
        Ending::NotRun(DISK_FULL.into())
    } else if oom_kills() > oom_kills_before {
        Ending::NotRun(OUT_OF_MEMORY.into())
    } else {
        return Ok(ending);
    }))
}

enum Stop {
    Cancelled,
    Over(Limit),
}

/// Collects output until the command ends by itself (`None`) or has to be stopped.
fn follow(
    group: &Group,
    output: &mut Output<'_>,
    launch: &Launch<'_>,
    limits: &Limits,
    mut over_limit: impl FnMut() -> io::Result<Option<Limit>>,
) -> io::Result<Option<Stop>> {
    let timeout = launch.timeout.min(limits.time);
    let started = Instant::now();
    let ended = pidfd_open(Pid::from_child(&group.child), PidfdFlags::empty())?;
    loop {
        wait_until_readable(output.pipe.iter().map(AsFd::as_fd).chain([ended.as_fd()]), TICK);
        output.read_some()?;
        if wait_until_readable([ended.as_fd()], Duration::ZERO) {
            return Ok(None);
        } else if launch.cancel.is_cancelled() {
            return Ok(Some(Stop::Cancelled));
        } else if started.elapsed() >= timeout {
            return Ok(Some(Stop::Over(Limit::Time(timeout))));
        } else if let Some(limit) = over_limit()? {
            return Ok(Some(Stop::Over(limit)));
        }
    }
}

/// The child's process group, and the first process of its sandbox.
struct Group {
    child: Child,
    init: Option<OwnedFd>,
}

impl Group {
    /// The kernel lets a namespace's first process die only after all the others.
    fn kill(&self) {
        // Each signal fails only where its target is gone already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        if let Some(init) = &self.init {
            let _ = pidfd_send_signal(init, Signal::KILL);
            wait_until_readable([init.as_fd()], DEATH_TIMEOUT);
        }
    }
}

struct Output<'a> {
    /// `None` after its end.
    pipe: Option<PipeReader>,
    log: &'a mut dyn FnMut(&[u8]),
}

impl Output<'_> {
    /// Returns whether there was anything to read.
    fn read_some(&mut self) -> io::Result<bool> {
        let Some(pipe) =
            self.pipe.as_mut().filter(|pipe| wait_until_readable([pipe.as_fd()], Duration::ZERO))
        else {
            return Ok(false);
        };
        let mut buffer = [0; 64 * 1024];
        match pipe.read(&mut buffer)? {
            0 => self.pipe = None,
            length => (self.log)(&buffer[..length]),
        }
        Ok(self.pipe.is_some())
    }

    /// Bounded, because without a sandbox a process can escape and go on writing.
    fn drain(&mut self) -> io::Result<()> {
        for _ in 0..64 {
            if !self.read_some()? {
                break;
            }
        }
        Ok(())
    }
}

/// bubblewrap's report: one JSON object a line.
struct Status {
    pipe: PipeReader,
    received: Vec<u8>,
}

impl Status {
    fn new(pipe: PipeReader) -> Self {
        Self { pipe, received: Vec::new() }
    }

    fn wait_for(&mut self, key: &str, timeout: Duration) -> Option<i32> {
        loop {
            let mut objects = self
                .received
                .split(|byte| *byte == b'\n')
                .flat_map(serde_json::from_slice::<serde_json::Value>);
            if let Some(number) = objects.find_map(|object| object.get(key)?.as_i64()) {
                return number.try_into().ok();
            }
            let mut buffer = [0; 512];
            let readable = wait_until_readable([self.pipe.as_fd()], timeout);
            let length = readable.then(|| self.pipe.read(&mut buffer))?.ok().filter(|length| *length > 0)?;
            self.received.extend_from_slice(&buffer[..length]);
        }
    }
}

fn wait_until_readable<'a>(
    files: impl IntoIterator<Item = std::os::fd::BorrowedFd<'a>>,
    timeout: Duration,
) -> bool {
    let mut files: Vec<PollFd<'_>> =
        files.into_iter().map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
    let timeout = Timespec::try_from(timeout).unwrap_or_default();
    rustix::io::retry_on_intr(|| poll(&mut files, Some(&timeout))).is_ok_and(|ready| ready > 0)
}
