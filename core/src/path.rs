//! Paths inside a repository.

use std::borrow::Borrow;

use derive_more::{Deref, Display, From};
use serde::{Deserialize, Serialize};

/// The folder that holds a repository's policy and tasks.
pub const CONFIG_DIR: &str = ".mergegate";

/// Whether `path` is [`CONFIG_DIR`] or lies below it.
pub fn in_config_dir(path: &str) -> bool {
    path.strip_prefix(CONFIG_DIR).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// What a tree has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
    LfsPointer,
}

/// The last name of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder that holds it, which is empty at the root.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `a` and `a/b` for `a/b/c`.
pub fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

/// What follows the last dot of its name, or nothing.
pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// From the repository's root, with `/` between its names. It names an entry of a tree, not a file on disk.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, Deref, From,
)]
#[deref(forward)]
#[from(String, &str)]
pub struct RepoPath(String);

impl RepoPath {
    /// Git's paths are bytes. One that is not UTF-8 is shown and matched with U+FFFD in the place of such bytes.
    pub fn from_git(path: &[u8]) -> Self {
        Self(String::from_utf8_lossy(path).into_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for RepoPath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for RepoPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for RepoPath {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_in_a_folder_is_no_extension() {
        assert_eq!(["a.d/run", "a.d/run.tar.gz", "run"].map(extension), ["", "gz", ""]);
    }
}
