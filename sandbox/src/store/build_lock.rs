//! Spares runs that want the same folder the work of building it twice. Nothing but speed depends on it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// A shorter wait is not worth a word.
const SILENT_WAIT: Duration = Duration::from_secs(1);

pub struct BuildLock {
    path: PathBuf,
    _lock: File,
}

pub enum Waited {
    Got(BuildLock),
    /// The text completes "the other run …".
    GaveUp(String),
    Cancelled,
}

impl BuildLock {
    /// Waits for at most `patience`. `on_wait` hears once which other process has the lock.
    pub(super) fn take(
        path: PathBuf,
        patience: Duration,
        cancel: &CancellationToken,
        on_wait: impl FnOnce(u32),
    ) -> io::Result<Waited> {
        let mut lock = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        let (started, mut pause, mut on_wait) = (Instant::now(), Duration::from_millis(1), Some(on_wait));
        while let Err(error) = lock.try_lock() {
            if let TryLockError::Error(error) = error {
                return Err(error);
            } else if cancel.is_cancelled() {
                return Ok(Waited::Cancelled);
            } else if started.elapsed() > patience {
                return Ok(Waited::GaveUp("has taken too long".into()));
            }
            let holder = (started.elapsed() > SILENT_WAIT).then(|| holder(&lock)).flatten();
            if let Some(holder) = holder.filter(|holder| *holder != std::process::id()) {
                on_wait.take().into_iter().for_each(|on_wait| on_wait(holder));
                if is_suspended(holder) {
                    return Ok(Waited::GaveUp(format!("(process {holder}) is suspended")));
                }
            }
            std::thread::sleep(pause);
            pause = (pause + pause / 4).min(Duration::from_millis(50));
        }
        writeln!(lock, "{}", std::process::id())?;
        Ok(Waited::Got(Self { path, _lock: lock }))
    }
}

impl Drop for BuildLock {
    fn drop(&mut self) {
        // At worst two runs build the same folder, and the first to finish wins.
        let _ = fs::remove_file(&self.path);
    }
}

fn holder(lock: &File) -> Option<u32> {
    let mut text = [0; 16];
    let length = lock.read_at(&mut text, 0).ok()?;
    str::from_utf8(&text[..length]).ok()?.lines().next()?.parse().ok()
}

fn is_suspended(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(|status| status.contains("\nState:\tT"))
}
