//! A note that the sandbox has started here, so that a short command need not try it out again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mergegate_core::Digest;

use crate::store::BOOT;

const BELIEVED_FOR: Duration = Duration::from_secs(60 * 60);

/// A wrong one costs a job its start, which is an error and withdraws the note.
pub(crate) struct ProbeCache {
    file: PathBuf,
    circumstances: Digest,
}

impl ProbeCache {
    pub(crate) fn new(data_dir: &Path, bubblewrap: &Path) -> Self {
        let build = fs::metadata(bubblewrap).ok().map(|file| (file.len(), file.modified().ok()));
        let container = ["user", "mnt"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok());
        let user = rustix::process::geteuid().as_raw();
        let circumstances = Digest::of(&(bubblewrap.to_string_lossy(), build, container, user, &*BOOT));
        Self { file: data_dir.join("sandbox-works"), circumstances }
    }

    fn text(&self, overlays: bool) -> String {
        format!("{} overlays={overlays}\n", self.circumstances)
    }

    /// Whether it started with overlays. `None` if it has not started lately.
    pub(crate) fn read(&self) -> Option<bool> {
        let age = fs::metadata(&self.file).ok()?.modified().ok()?.elapsed().ok()?;
        let text = fs::read_to_string(&self.file).ok().filter(|_| age < BELIEVED_FOR)?;
        [true, false].into_iter().find(|overlays| text == self.text(*overlays))
    }

    pub(crate) fn write(&self, overlays: bool) {
        // Without it, the next command tries for itself.
        let _ = fs::write(&self.file, self.text(overlays));
    }

    pub(crate) fn withdraw(&self) {
        // It may be gone already.
        let _ = fs::remove_file(&self.file);
    }
}
