//! Folders that are built once, never written again, and shared by runs and by processes.

mod build_lock;
mod fingerprint;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use self::build_lock::BuildLock;
pub use self::build_lock::Waited;
use self::fingerprint::Fingerprint;
use crate::folders::{Scratch, create_private_dir, folders_by_age, remove};

/// How long a run waits for another to write a folder, before it writes its own.
const PATIENCE: Duration = Duration::from_secs(2 * 60);
/// Starts the name of a folder that no further run may open.
const DISCARDED: &str = "discarded-";
/// So many files are checked in a few milliseconds.
const ALWAYS_CHECKED: u32 = 2000;
/// Several times what it takes to check one file.
const TIME_PER_ENTRY: Duration = Duration::from_micros(20);

/// Why a run counts for nothing when a folder that it had is not whole.
pub const DAMAGED: &str = "files that the gate keeps between runs were changed or removed while it ran; \
                       see that nothing else writes to the gate's data folder";

/// A part of the name of whatever is not synced to disk, so that none of it is trusted after a power cut.
pub static BOOT: LazyLock<String> = LazyLock::new(|| {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| uuid::Uuid::new_v4().to_string())
});

/// One kind of kept folder.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Below the data folder.
    pub folder: &'static str,
    /// How long the folder of a given name stays after its last use.
    pub kept_for: fn(&str) -> Duration,
    /// Such a folder is checked each time that it is opened. A run checks a large one itself.
    pub is_small: bool,
    /// Otherwise its name must have [`BOOT`] in it.
    pub outlives_a_power_cut: bool,
}

/// The kept folders of one kind.
pub struct Store<'a> {
    data_dir: &'a Path,
    kind: Kind,
}

/// A folder that is safe from clean-up while this value lives.
pub struct Kept {
    path: PathBuf,
    fingerprint: Fingerprint,
    in_use: File,
}

impl Kept {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// One of its JSON files. If that cannot be read, the folder is discarded.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        let value = fs::read(self.path.join(name)).and_then(|json| Ok(serde_json::from_slice(&json)?));
        value.inspect_err(|_| self.discard())
    }

    /// If it lacks `name`, the folder is discarded.
    pub fn written_at(&self, name: &str) -> io::Result<SystemTime> {
        fs::metadata(self.path.join(name)).and_then(|file| file.modified()).inspect_err(|_| self.discard())
    }

    /// Whether it is still in its place, with every file as it was built. If not, it is discarded.
    pub fn is_whole(&self) -> bool {
        let is_whole = Fingerprint::of(&self.path) == self.fingerprint && self.is_in_place();
        if !is_whole {
            tracing::warn!(path = %self.path.display(), "a kept folder is damaged or gone");
            self.discard();
        }
        is_whole
    }

    /// As [`is_whole`](Self::is_whole), but reads a large folder only if that adds little to a run that `took` so long.
    pub fn seems_whole(&self, took: Duration) -> bool {
        let is_cheap =
            self.fingerprint.entries <= ALWAYS_CHECKED || TIME_PER_ENTRY * self.fingerprint.entries <= took;
        if is_cheap { self.is_whole() } else { self.is_in_place() }
    }

    pub fn discard(&self) {
        if self.is_in_place() {
            discard(&self.path);
        }
    }

    fn is_in_place(&self) -> bool {
        is_at(&self.in_use, &self.path)
    }
}

fn is_at(folder: &File, path: &Path) -> bool {
    matches!((folder.metadata(), path.metadata()), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

/// Frees the name. The folder itself goes with the next clean-up that finds it unused.
fn discard(path: &Path) {
    // Another run may have been quicker.
    let _ = if path.is_dir() { fs::rename(path, discarded_name(path)) } else { fs::remove_file(path) };
}

fn discarded_name(path: &Path) -> PathBuf {
    path.with_file_name(format!("{DISCARDED}{}", uuid::Uuid::new_v4()))
}

impl Kind {
    pub fn within(self, data_dir: &Path) -> Store<'_> {
        Store { data_dir, kind: self }
    }
}

impl Store<'_> {
    fn dir(&self) -> PathBuf {
        self.data_dir.join(self.kind.folder)
    }

    fn kept_for(&self, name: &str) -> Duration {
        if name.starts_with(DISCARDED) { Duration::ZERO } else { (self.kind.kept_for)(name) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// With the time since each was last used, most recent first.
    pub fn names(&self) -> Vec<(String, Duration)> {
        let named = |(path, idle): (PathBuf, Duration)| Some((path.file_name()?.to_str()?.to_owned(), idle));
        folders_by_age(&self.dir()).into_iter().filter_map(named).collect()
    }

    /// `None` also while it is being removed.
    pub fn open(&self, name: &str) -> Option<Kept> {
        let path = self.path(name);
        let in_use = File::open(&path).ok()?;
        in_use.try_lock_shared().ok()?;
        // Its age only orders the clean-up.
        let _ = in_use.set_modified(SystemTime::now());
        let fingerprint = Fingerprint::read(&path);
        if !is_at(&in_use, &path) {
            return None;
        }
        let Some(fingerprint) = fingerprint else {
            discard(&path);
            return None;
        };
        Some(Kept { path, fingerprint, in_use }).filter(|kept| !self.kind.is_small || kept.is_whole())
    }

    /// Waits until no other run is building `name`. `on_wait` hears which other process is.
    pub fn lock_for_building(
        &self,
        name: &str,
        patience: Duration,
        cancel: &CancellationToken,
        on_wait: impl FnOnce(u32),
    ) -> io::Result<Waited> {
        create_private_dir(&self.dir())?;
        BuildLock::take(self.path(&format!("{name}.building")), patience, cancel, on_wait)
    }

    /// Opens `name`. If it is not there, `fill` gets an empty folder that then becomes it.
    pub fn open_or_build<E: From<io::Error>>(
        &self,
        name: &str,
        cancel: &CancellationToken,
        fill: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Kept, E> {
        if let Some(kept) = self.open(name) {
            return Ok(kept);
        }
        let lock = self.lock_for_building(name, PATIENCE, cancel, |_| {})?;
        if matches!(lock, Waited::Cancelled) {
            return Err(io::Error::other("the run was cancelled").into());
        } else if let Some(kept) = self.open(name) {
            return Ok(kept);
        }
        let scratch = Scratch::new(self.data_dir)?;
        let folder = scratch.path().join("new");
        fs::create_dir(&folder)?;
        fill(&folder)?;
        Ok(self.put(name, &folder)?)
    }

    /// Moves a finished folder in, locked already, so that no clean-up can take it. Of two with one name, the first stays.
    pub fn put(&self, name: &str, finished: &Path) -> io::Result<Kept> {
        create_private_dir(&self.dir())?;
        self.remove_expired();
        let (fingerprint, in_use) = (Fingerprint::of(finished), File::open(finished)?);
        fingerprint.write(finished)?;
        in_use.lock_shared()?;
        if self.kind.outlives_a_power_cut {
            rustix::fs::syncfs(&in_use)?;
        }
        let mut path = self.path(name);
        if fs::rename(finished, &path).is_err() {
            if let Some(first) = self.open(name) {
                return Ok(first);
            }
            // What has the name is on its way out. This one then serves its own run alone.
            path = discarded_name(&path);
            fs::rename(finished, &path)?;
        }
        Ok(Kept { path, fingerprint, in_use })
    }

    pub fn remove_expired(&self) {
        for (name, _) in self.names().into_iter().filter(|(name, idle)| *idle > self.kept_for(name)) {
            self.remove_unless_in_use(&name);
        }
    }

    pub fn remove_unless_in_use(&self, name: &str) {
        let (path, bin) = (self.path(name), Scratch::new(self.data_dir));
        let unused = File::open(&path).ok().filter(|folder| folder.try_lock().is_ok());
        // It loses its name first, so that nobody can open a half of it. A full disk has no room for a bin.
        let doomed = bin.as_ref().map_or_else(|_| path.with_extension("gone"), |bin| bin.path().join("gone"));
        if unused.is_some() && fs::rename(&path, &doomed).is_ok() {
            remove(&doomed);
        }
    }
}
