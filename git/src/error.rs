use std::path::PathBuf;

use git2::{ErrorCode, Repository};
use mergegate_core::words::some_of;
use mergegate_core::{CommitId, RepoPath};
use regex::regex;

use crate::damage;

/// A shallow clone usually has one branch only, so this fetches the others too.
const UNSHALLOW: &str = "git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'";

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
    Conflict(Vec<RepoPath>),
    #[error("the commit cannot be checked out: {0}")]
    BadTree(String),
    #[error(
        "the content of `{0}` is not in this clone; a partial clone needs `git fetch --refetch --no-filter`, \
         and `git fsck` finds damage"
    )]
    MissingContent(RepoPath),
    #[error("the gate's copy of the repository is damaged, and is fetched again for the next try")]
    DamagedMirror,
    #[error("could not fetch commit {commit}: {}", without_folders(.why))]
    Fetch {
        commit: CommitId,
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
    pub(crate) fn reading(repo: &Repository, path: &[u8], error: git2::Error) -> Self {
        match error.code() {
            _ if damage::note(repo.path(), &error) => Self::DamagedMirror,
            ErrorCode::NotFound => Self::MissingContent(RepoPath::from_git(path)),
            _ => error.into(),
        }
    }
}

/// Cuts each absolute path down to its last name, since a message can end up on a public check.
pub(crate) fn without_folders(message: &str) -> String {
    regex!(r#"(')/[^']*/|(^|[\s"`(])/[^\s'"`:]*/"#).replace_all(message, "${1}${2}…/").into_owned()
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
