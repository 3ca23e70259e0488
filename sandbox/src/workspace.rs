use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use crate::folders::Scratch;
use crate::mounts::Mounts;

/// The folders of one run: its tree, its home and its `/tmp`.
pub struct Workspace {
    folder: Scratch,
    /// Dropped after the folder.
    pub(crate) mounts: OnceLock<Mounts>,
}

impl Workspace {
    pub fn new(data_dir: &Path) -> io::Result<Self> {
        let workspace = Self { folder: Scratch::new(data_dir)?, mounts: OnceLock::new() };
        [workspace.tree(), workspace.home(), workspace.tmp()].iter().try_for_each(fs::create_dir)?;
        Ok(workspace)
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn tree(&self) -> PathBuf {
        self.root().join("tree")
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub(crate) fn certificates(&self) -> PathBuf {
        self.root().join("certificates.pem")
    }

    /// To lay over a file that is hidden. `/dev/null` cannot be opened there, and Yarn stops at such an `npmrc`.
    pub(crate) fn empty_file(&self) -> io::Result<PathBuf> {
        let path = self.root().join("empty");
        fs::write(&path, "").map(|()| path)
    }

    pub(crate) fn services(&self) -> PathBuf {
        self.root().join("services")
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.root().join("tmp")
    }
}
