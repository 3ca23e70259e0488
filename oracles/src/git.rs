//! Everything that reads or fetches git objects.

mod attributes;
mod blobs;
mod checkout;
mod compact;
mod conversion;
mod damage;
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
mod wildmatch;
mod working_copy;

use std::path::PathBuf;
use std::sync::LazyLock;

use git2::{ErrorCode, Oid, Repository};
use mergegate_core::words::some_of;
use regex::Regex;

pub(crate) use checkout::Checkout;
pub(crate) use compact::compact;
pub use diff::{DiffLine, FileDiff, Hunk, Unread, diff_commits, diff_texts, read_file, unified_diff};
pub(crate) use exam::{ExamError, exam_digest, read_exam, read_policy};
pub(crate) use export::export_git;
pub use fetch::Remote;
pub(crate) use folder::{Entry, Mode};
pub use landing::Landing;
pub(crate) use listing::{Listing, folders_above, is_safe_path};
pub use local::LocalRepo;
pub use mirror::{Mirror, Wanted};
pub use program::{GitUnavailable, usable_git};
pub use submodules::{Pin, declared_urls, missing_pins};
pub use working_copy::Snapshot;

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

    /// After a failure to read from it. If this is a mirror, it is verified before its next use.
    pub fn note_failure(&self, error: &GitError) {
        if let GitError::Library(error) = error {
            damage::note(&self.git_dir, error);
        }
    }

    pub(crate) fn open(&self) -> Result<Repository, GitError> {
        Ok(Repository::open(&self.git_dir)?)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{} is not in a git repository; run this in one, or pass --repo DIR", .0.display())]
    NoRepository(PathBuf),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("cannot read the working copy: {0}\nTo judge the last commit alone, add --head HEAD")]
    WorkingCopy(String),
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
        "the content of `{0}` is not in this clone; a partial clone needs `git fetch --refetch --no-filter`, \
         and `git fsck` finds damage"
    )]
    MissingContent(String),
    #[error("the gate's copy of the repository is damaged, and is fetched again for the next try")]
    DamagedMirror,
    #[error("could not fetch commit {commit}: {}", without_folders(.why))]
    Fetch {
        commit: String,
        why: String,
        /// The remote answered, and does not have it or will not give it.
        is_refusal: bool,
    },
    #[error("git: {}", without_folders(.0.message()))]
    Library(#[from] git2::Error),
    #[error("{0}")]
    Io(#[from] std::io::Error),
}

impl GitError {
    fn reading(repo: &Repository, path: &[u8], error: git2::Error) -> Self {
        match error.code() {
            _ if damage::note(repo.path(), &error) => Self::DamagedMirror,
            ErrorCode::NotFound => Self::MissingContent(String::from_utf8_lossy(path).into_owned()),
            _ => error.into(),
        }
    }
}

/// Cuts each absolute path down to its last name, since a message can end up on a public check.
fn without_folders(message: &str) -> String {
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(')/[^']*/|(^|[\s"`(])/[^\s'"`:]*/"#).expect("the pattern is a valid constant")
    });
    FOLDERS.replace_all(message, "${1}${2}…/").into_owned()
}

/// Accepts a full id only: a prefix could name another object tomorrow.
pub(crate) fn commit_id(hex: &str) -> Result<Oid, GitError> {
    let id = Oid::from_str(hex).ok().filter(|id| id.to_string() == hex);
    id.ok_or_else(|| GitError::UnknownRef(hex.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_lose_their_folders_and_keep_their_urls() {
        for (message, shown) in [
            ("failed to parse '/srv/my gate/1.git/config'", "failed to parse '…/config'"),
            ("cannot create /srv/gate/mirrors: no space", "cannot create …/mirrors: no space"),
            (
                "unable to access 'https://host/a/b.git/': 500",
                "unable to access 'https://host/a/b.git/': 500",
            ),
        ] {
            assert_eq!(without_folders(message), shown);
        }
    }
}
