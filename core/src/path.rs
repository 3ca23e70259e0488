//! Paths inside a repository.

use std::borrow::Borrow;

use derive_more::{Deref, Display, From};
use serde::{Deserialize, Serialize};

/// From the repository's root, with `/` between its names. It names an entry of a tree, not a file on disk.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, Deref, From,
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
