//! A summary of a kept folder's files, which tells later whether any has been changed or removed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

const FILE: &str = "fingerprint";

/// Covers names, types, modes, sizes and times. It is a guard against accidents, and reads no content.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) entries: u32,
    sum: u64,
}

impl Fingerprint {
    /// What `folder` holds now.
    pub(super) fn of(folder: &Path) -> Self {
        let entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
        let mut found = Self::default();
        for entry in entries.filter(|entry| entry.depth() > 1 || entry.file_name() != FILE) {
            found.entries = found.entries.saturating_add(1);
            // A sum is the same in whatever order a folder is listed.
            found.sum = found.sum.wrapping_add(hash(&entry, folder.as_os_str().len()));
        }
        found
    }

    pub(super) fn write(self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(FILE), serde_json::to_vec(&self)?)
    }

    pub(super) fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
    }
}

fn hash(entry: &DirEntry, root_length: usize) -> u64 {
    let state = entry.metadata().ok().map(|file| match file.is_dir() {
        true => (file.mode(), 0, 0, 0),
        false => (file.mode(), file.len(), file.mtime(), file.mtime_nsec()),
    });
    let mut hasher = DefaultHasher::new();
    (&entry.path().as_os_str().as_encoded_bytes()[root_length..], state).hash(&mut hasher);
    hasher.finish()
}
