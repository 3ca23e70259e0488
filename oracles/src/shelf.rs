//! Folders that are built once, never written again, and shared by runs and by processes.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use crate::folders::{Scratch, create_private_dir, folders_by_age, remove};

const HOUR: Duration = Duration::from_secs(60 * 60);

/// A part of the name of whatever is not synced to disk, so that none of it is trusted after a power cut.
pub(crate) static BOOT: LazyLock<String> = LazyLock::new(|| {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| uuid::Uuid::new_v4().to_string())
});

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    /// What `setup` installed.
    Layers,
    /// Whole trees, for a change to be laid over.
    Trees,
    /// `cache` folders, each with the tree that they were built from.
    Caches,
    /// A `.git` for one commit.
    Gits,
    /// What a sandbox gets as its `/etc`.
    Etc,
}

pub(crate) struct Shelf<'a> {
    data_dir: &'a Path,
    kind: Kind,
}

/// A folder that is safe from clean-up while this value lives.
pub(crate) struct Kept {
    path: PathBuf,
    _in_use: File,
}

impl Kept {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Kind {
    pub(crate) const ALL: [Self; 5] = [Self::Layers, Self::Trees, Self::Caches, Self::Gits, Self::Etc];

    pub(crate) fn within(self, data_dir: &Path) -> Shelf<'_> {
        Shelf { data_dir, kind: self }
    }
}

impl Shelf<'_> {
    fn dir(&self) -> PathBuf {
        self.data_dir.join(match self.kind {
            Kind::Layers => "layers",
            Kind::Trees => "trees",
            Kind::Caches => "caches",
            Kind::Gits => "gits",
            Kind::Etc => "etc",
        })
    }

    fn kept_for(&self, name: &str) -> Duration {
        match self.kind {
            Kind::Layers if name.starts_with("shared") => 14 * 24 * HOUR,
            Kind::Caches => 14 * 24 * HOUR,
            Kind::Trees | Kind::Etc => 3 * 24 * HOUR,
            Kind::Layers | Kind::Gits => 2 * HOUR,
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// With the time since each was last used, most recent first.
    pub(crate) fn names(&self) -> Vec<(String, Duration)> {
        let named = |(path, idle): (PathBuf, Duration)| Some((path.file_name()?.to_str()?.to_owned(), idle));
        folders_by_age(&self.dir()).into_iter().filter_map(named).collect()
    }

    pub(crate) fn open(&self, name: &str) -> Option<Kept> {
        let path = self.path(name);
        let in_use = File::open(&path).ok()?;
        in_use.lock_shared().ok()?;
        // Its age only orders the clean-up.
        let _ = in_use.set_modified(SystemTime::now());
        path.is_dir().then_some(Kept { path, _in_use: in_use })
    }

    /// Waits until no other run is building `name`. `None` if cancelled meanwhile.
    pub(crate) fn turn_to_build(&self, name: &str, cancel: &CancellationToken) -> io::Result<Option<Turn>> {
        create_private_dir(&self.dir())?;
        let path = self.path(&format!("{name}.building"));
        let (lock, mut pause) = (File::create(&path)?, Duration::from_millis(1));
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(error),
                TryLockError::WouldBlock if cancel.is_cancelled() => return Ok(None),
                TryLockError::WouldBlock => std::thread::sleep(pause),
            }
            pause = (pause + pause / 4).min(Duration::from_millis(50));
        }
        Ok(Some(Turn { path, _lock: lock }))
    }

    /// Opens `name`. If it is not there, `fill` gets an empty folder that then becomes it.
    pub(crate) fn open_or_build<E: From<io::Error>>(
        &self,
        name: &str,
        cancel: &CancellationToken,
        fill: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Kept, E> {
        if let Some(kept) = self.open(name) {
            return Ok(kept);
        }
        let _turn =
            self.turn_to_build(name, cancel)?.ok_or_else(|| io::Error::other("the run was cancelled"))?;
        if !self.path(name).is_dir() {
            let scratch = Scratch::new(self.data_dir)?;
            let folder = scratch.path().join("new");
            fs::create_dir(&folder)?;
            fill(&folder)?;
            self.put(name, &folder)?;
        }
        Ok(self
            .open(name)
            .ok_or_else(|| io::Error::other("a folder was cleaned up as soon as it was built"))?)
    }

    /// Moves a finished folder in. Of two with one name, the first stays.
    pub(crate) fn put(&self, name: &str, finished: &Path) -> io::Result<()> {
        create_private_dir(&self.dir())?;
        self.remove_expired();
        fs::rename(finished, self.path(name))
            .or_else(|error| if self.path(name).is_dir() { Ok(()) } else { Err(error) })
    }

    pub(crate) fn remove_expired(&self) {
        for (name, _) in self.names().into_iter().filter(|(name, idle)| *idle > self.kept_for(name)) {
            self.remove_unless_in_use(&name);
        }
    }

    pub(crate) fn remove_unless_in_use(&self, name: &str) {
        let (path, bin) = (self.path(name), Scratch::new(self.data_dir));
        let unused = File::open(&path).ok().filter(|folder| folder.try_lock().is_ok());
        // It loses its name first, so that nobody can open a half of it. A full disk has no room for a bin.
        let doomed = bin.as_ref().map_or_else(|_| path.with_extension("gone"), |bin| bin.path().join("gone"));
        if unused.is_some() && fs::rename(&path, &doomed).is_ok() {
            remove(&doomed);
        }
    }
}

pub(crate) struct Turn {
    path: PathBuf,
    _lock: File,
}

impl Drop for Turn {
    fn drop(&mut self) {
        // At worst two runs build the same folder, and the first to finish wins.
        let _ = fs::remove_file(&self.path);
    }
}
