//! Writes a listing to disk with the bytes of a fresh clone. No filter program, hook or setting has a say.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::time::SystemTime;

use bytesize::ByteSize;
use git2::Repository;
use mergegate_core::RepoPath;

use crate::error::GitError;
use crate::folder::{Entry, Mode};
use crate::listing::Listing;

const MAX_LINK_BYTES: usize = 4095;

pub struct Checkout<'a> {
    pub repo: &'a Repository,
    pub listing: &'a Listing,
    pub limit: ByteSize,
    /// Every file gets this time, so that no build tool can read anything into the order of the writes.
    pub written_at: SystemTime,
}

impl Checkout<'_> {
    /// Fills the empty folder `root`. A file for which `with_content` is false is left empty.
    pub fn write_all(&self, root: &Path, with_content: impl Fn(&str) -> bool) -> Result<(), GitError> {
        self.write(root, self.listing.iter(), with_content)
    }

    pub fn write_only(&self, root: &Path, paths: &[Vec<u8>]) -> Result<(), GitError> {
        let files = paths.iter().filter_map(|path| Some((path.clone(), self.listing.get(path)?)));
        self.write(root, files, |_| true)
    }

    fn write(
        &self,
        root: &Path,
        files: impl Iterator<Item = (Vec<u8>, Entry)>,
        with_content: impl Fn(&str) -> bool,
    ) -> Result<(), GitError> {
        let mut written = 0;
        let mut links = Vec::new();
        let mut last_folder = root.to_owned();
        for (name, entry) in files {
            let path = root.join(OsStr::from_bytes(&name));
            if let Some(folder) = path.parent().filter(|folder| *folder != last_folder) {
                fs::create_dir_all(folder).map_err(|error| unwritable(&name, &error))?;
                last_folder = folder.to_owned();
            }
            match entry.mode {
                Mode::Submodule => fs::create_dir(&path),
                Mode::Link => {
                    links.push((name, entry, path));
                    continue;
                }
                Mode::File | Mode::Executable => {
                    let is_wanted = with_content(&RepoPath::from_git(&name));
                    let blob = is_wanted.then(|| self.listing.blob(self.repo, &name, entry)).transpose()?;
                    self.check_limit(written + blob.as_ref().map_or(0, |blob| blob.size as u64))?;
                    let mode = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
                    let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&path);
                    let mut file = file.map_err(|error| unwritable(&name, &error))?;
                    if let Some(blob) = blob {
                        blob.check_out(&mut file).map_err(|error| match error {
                            GitError::Io(error) => unwritable(&name, &error),
                            error => error,
                        })?;
                        written +=
                            if entry.is_converted() { file.metadata()?.len() } else { blob.size as u64 };
                        self.check_limit(written)?;
                    }
                    file.set_modified(self.written_at)
                }
            }
            .map_err(|error| unwritable(&name, &error))?;
        }
        // Last, so that no write can pass through a link even where the file system folds case.
        for (name, entry, path) in links {
            let target = self.listing.blob(self.repo, &name, entry)?;
            if target.size > MAX_LINK_BYTES {
                let name = RepoPath::from_git(&name);
                return Err(GitError::BadTree(format!("the target of the link `{name}` is too long")));
            }
            symlink(OsStr::from_bytes(&target.content()?), path)
                .map_err(|error| unwritable(&name, &error))?;
        }
        Ok(())
    }

    fn check_limit(&self, bytes: u64) -> Result<(), GitError> {
        let why = || format!("its files are larger than the disk limit of {}", self.limit);
        if bytes > self.limit.as_u64() { Err(GitError::BadTree(why())) } else { Ok(()) }
    }
}

fn unwritable(name: &[u8], error: &io::Error) -> GitError {
    io::Error::new(error.kind(), format!("cannot write `{}`: {error}", RepoPath::from_git(name))).into()
}
