use std::path::PathBuf;

use git2::Repository;
use mergegate_core::CommitId;

use crate::damage;
use crate::error::GitError;
use crate::history::is_ancestor;

/// Where the objects of a repository are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub git_dir: PathBuf,
    /// Names the repository, so that nothing built for one serves another.
    pub identity: String,
    /// Where its sealed bundles are, on a gate.
    pub bundles_dir: Option<PathBuf>,
}

impl Source {
    /// GitHub's id of the repository, for a mirror.
    pub fn repository_id(&self) -> Option<u64> {
        self.identity.strip_prefix("mirror:")?.parse().ok()
    }

    /// Whether any submodule has been fetched for it.
    pub fn has_submodules(&self) -> bool {
        self.git_dir.join("modules").is_dir()
    }

    /// Whether `commit` is `tip` or in its history. One that this repository lacks is not.
    pub fn has_landed(&self, commit: CommitId, tip: CommitId) -> bool {
        self.open().and_then(|repo| is_ancestor(&repo, commit, tip)).unwrap_or(false)
    }

    /// After a failure to read from it. If this is a mirror, it is verified before its next use.
    pub fn note_failure(&self, error: &GitError) {
        if let GitError::Library(error) = error {
            damage::note(&self.git_dir, error);
        }
    }

    pub fn open(&self) -> Result<Repository, GitError> {
        Ok(Repository::open(&self.git_dir)?)
    }
}
