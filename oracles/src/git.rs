//! Everything that reads or fetches git objects.

mod checkout;
mod compact;
mod diff;
mod exam;
mod export;
mod fetch;
mod folder;
mod landing;
mod listing;
mod local;
mod merge;
mod mirror;
mod program;
mod submodules;
mod uncommitted;

use std::path::PathBuf;

use git2::{ErrorCode, Oid, Repository};
use mergegate_policy::words::some_of;

pub(crate) use checkout::Checkout;
pub(crate) use compact::compact;
pub use diff::{DiffLine, FileDiff, Hunk, Unread, diff_commits, diff_texts, read_file, unified_diff};
pub(crate) use exam::{ExamError, exam_digest, read_exam, read_policy};
pub(crate) use export::export_git;
pub use fetch::Remote;
pub(crate) use folder::{Entry, Mode};
pub use landing::Landing;
pub(crate) use listing::{Listing, folders_above, is_safe_path};
pub use local::{LocalRepo, Snapshot};
pub use mirror::{Mirror, Wanted};
pub use program::{GitUnavailable, usable_git};
pub use submodules::{Pin, declared_urls, missing_pins};

/// A shallow clone usually has one branch only, so this fetches the others too.
const UNSHALLOW: &str = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'";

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
    pub fn has_landed(&self, commit: &str, tip: &str) -> bool {
        let (Ok(repo), Ok(commit), Ok(tip)) = (self.open(), commit_id(commit), commit_id(tip)) else {
            return false;
        };
        commit == tip || repo.graph_descendant_of(tip, commit).unwrap_or(false)
    }

    pub(crate) fn open(&self) -> Result<Repository, GitError> {
        Ok(Repository::open(&self.git_dir)?)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{} is not in a git repository; run this in one, or pass --repo DIR", .0.display())]
    NoRepository(PathBuf),
    #[error("`{0}` names no commit here; check the spelling, or fetch it first (`git fetch origin`)")]
    UnknownRef(String),
    #[error("`{0}` names no commit in this shallow clone; check the spelling, or run `{UNSHALLOW}`")]
    UnknownRefInShallow(String),
    #[error("the repository has no commit yet; commit something first")]
    NoCommits,
    #[error("cannot tell which branch is the default; name it with --base REF")]
    NoDefaultBranch,
    #[error("this is a shallow clone that lacks history the verdict needs; run `{UNSHALLOW}`")]
    Shallow,
    #[error("the head and its base share no history; rebase the head onto the base")]
    Unrelated,
    #[error("it conflicts with its target in {}; merge the target into it, or rebase it", some_of(.0))]
    Conflict(Vec<String>),
    #[error("the commit cannot be checked out: {0}")]
    BadTree(String),
    #[error(
        "the content of `{0}` is not in this clone; a partial clone needs `git fetch --refetch --no-filter`"
    )]
    MissingContent(String),
    #[error("could not fetch commit {commit}: {why}")]
    Fetch {
        commit: String,
        why: String,
        /// The remote answered, and does not have it or will not give it.
        is_refusal: bool,
    },
    #[error("git: {}", .0.message())]
    Library(#[from] git2::Error),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

impl GitError {
    fn reading(path: &[u8], error: git2::Error) -> Self {
        match error.code() {
            ErrorCode::NotFound => Self::MissingContent(String::from_utf8_lossy(path).into_owned()),
            _ => error.into(),
        }
    }
}

/// Accepts a full id only: a prefix could name another object tomorrow.
pub(crate) fn commit_id(hex: &str) -> Result<Oid, GitError> {
    let id = Oid::from_str(hex).ok().filter(|id| id.to_string() == hex);
    id.ok_or_else(|| GitError::UnknownRef(hex.to_owned()))
}
