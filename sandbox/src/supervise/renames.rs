//! Notices when a job renames a folder that lies beneath an overlay.
//!
//! The kernel answers that with `EXDEV`, and leaves no trace of it. The job may then fail, or even pass, as it
//! would not in a plain folder, so it has to run again in one.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use libc::{c_long, seccomp_notif};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use super::seccomp::Listener;
use crate::bubblewrap::TREE;
use crate::launch::Launch;

const CALLS: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_seccomp,
];

pub(super) struct Renames {
    seen: Arc<Seen>,
    /// The thread that started the sandbox, which would die with it, ends when this is dropped.
    until: mpsc::Sender<()>,
    parent: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    needs_copies: AtomicBool,
    /// A signal ended a call while it was paused, perhaps with an `EINTR` that nothing expects.
    interrupted: AtomicBool,
    is_over: AtomicBool,
}

/// The folders beneath the overlays, each with the place where the job sees it.
struct Lower(Vec<(PathBuf, PathBuf)>);

/// Tells the caller to run the job again, with copies in place of overlays.
pub(super) fn needs_copies() -> io::Error {
    io::Error::new(ErrorKind::CrossesDevices, "it cannot run in an overlay")
}

impl Renames {
    /// Calls `start` on a thread of its own, since a thread that is watched stays so.
    pub(super) fn watch(
        launch: &Launch<'_>,
        start: impl FnOnce() -> io::Result<Child> + Send + 'static,
    ) -> io::Result<(Child, Self)> {
        let (lower, seen) = (Lower::of(launch), Arc::new(Seen::default()));
        let ((started, child), (until, ended), shared) =
            (mpsc::channel(), mpsc::channel(), Arc::clone(&seen));
        let parent = thread::Builder::new().spawn(move || {
            let Ok(listener) = Listener::install(CALLS) else { return };
            let (seen, lower) = (&*shared, &lower);
            thread::scope(|scope| {
                let answering =
                    thread::Builder::new().spawn_scoped(scope, move || answer(&listener, lower, seen));
                // Nobody listens only if the caller has panicked.
                let _ = started.send(answering.and_then(|_| start()));
                let _ = ended.recv();
                seen.is_over.store(true, SeqCst);
                // Only a watched call wakes the other thread.
                let _ = fs::rename("", "");
            });
        })?;
        // The kernel allows one listener, and a container's manager may have it.
        let child = child.recv().map_err(|_| needs_copies())??;
        Ok((child, Self { seen, until, parent }))
    }

    pub(super) fn needs_copies(&self) -> bool {
        self.seen.needs_copies.load(SeqCst)
    }

    /// Once the job has ended: whether the overlay, or the watch on it, may have decided how.
    pub(super) fn may_have_mattered(self, failed: bool) -> bool {
        drop(self.until);
        self.parent.join().is_err()
            || self.seen.needs_copies.load(SeqCst)
            || (failed && self.seen.interrupted.load(SeqCst))
    }
}

fn answer(listener: &Listener, lower: &Lower, seen: &Seen) {
    while !seen.is_over.load(SeqCst) {
        let answered = listener.receive().and_then(|call| {
            let is_refused = !seen.is_over.load(SeqCst) && lower.refuses(&call).unwrap_or(true);
            // An error here means that the caller has gone, and what was read of it is void.
            listener.release(&call)?;
            seen.needs_copies.fetch_or(is_refused, SeqCst);
            Ok(())
        });
        match answered.map_err(|error| error.kind()) {
            Ok(()) | Err(ErrorKind::Interrupted) => {}
            Err(ErrorKind::NotFound) => seen.interrupted.store(true, SeqCst),
            Err(_) => return seen.needs_copies.store(true, SeqCst),
        }
    }
}

impl Lower {
    fn of(launch: &Launch<'_>) -> Self {
        let of =
            |name| launch.beneath(name).into_iter().map(move |it| (it, Path::new(TREE).with_file_name(name)));
        Self(of("tree").chain(of("home")).collect())
    }

    /// Whether the call would go otherwise in a plain folder. An error says that this cannot be told.
    fn refuses(&self, call: &seccomp_notif) -> io::Result<bool> {
        let process = PathBuf::from(format!("/proc/{}", call.pid));
        let [first, second, third, fourth, flags, _] = call.data.args;
        let is_lower = |folder: u64, name: u64| self.has(&process, folder as i32, name);
        match c_long::from(call.data.nr) {
            // It would be the second listener.
            libc::SYS_seccomp => Ok(second & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER != 0),
            libc::SYS_renameat2 if flags & u64::from(libc::RENAME_EXCHANGE) != 0 => {
                Ok(is_lower(first, second)? || is_lower(third, fourth)?)
            }
            libc::SYS_renameat | libc::SYS_renameat2 => is_lower(first, second),
            _ => self.has(&process, libc::AT_FDCWD, first),
        }
    }

    /// Whether the name at `address` in the process's memory, relative to its `folder`, is of a lower folder.
    fn has(&self, process: &Path, folder: i32, address: u64) -> io::Result<bool> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let length = File::open(process.join("mem"))?.read_at(&mut bytes, address)?;
        let Ok(name) = CStr::from_bytes_until_nul(&bytes[..length]) else { return Ok(false) };
        let mut path = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
        if path.is_relative() {
            let link = if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") };
            path = fs::read_link(process.join(link))?.join(path);
        }
        let (root, flags) =
            (File::open(process.join("root"))?, OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW);
        let found = match openat2(root, &path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT)
        {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(false),
            found => found?,
        };
        let real = fs::read_link(format!("/proc/self/fd/{}", found.as_raw_fd()))?;
        let mut beneath =
            self.0.iter().filter_map(|(lower, at)| Some(lower.join(real.strip_prefix(at).ok()?)));
        Ok(beneath.any(|path| path.is_dir()))
    }
}
