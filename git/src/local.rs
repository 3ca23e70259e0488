//! The repository that `check` and `init` are run in. Nothing here writes to it.

use std::path::{Path, PathBuf};

use git2::{BranchType, DescribeFormatOptions, DescribeOptions, ErrorCode, Repository};
use mergegate_core::CommitId;
use mergegate_core::text::decode;

use crate::error::GitError;
use crate::ids::{commit_id, oid};
use crate::source::Source;

const REFTABLE: &str = "this repository keeps its refs in a reftable, which mergegate cannot read; convert it with \
                        `git refs migrate --ref-format=files`, or work in a `git clone --ref-format=files` of it";
const SHA_256: &str = "this repository names its objects by SHA-256, and mergegate reads only SHA-1; copy it into a new \
                       `git init --object-format=sha1` with `git fast-export --all` and `git fast-import`";
const UNKNOWN_EXTENSION: &str = "this repository uses a git extension that mergegate cannot read (`git config \
                                 --get-regexp ^extensions` names it); work in a plain `git clone` of it";
const OTHER_OWNER: &str = "this repository belongs to another user; if you trust it, name its folder in \
                           `git config --global --add safe.directory FOLDER`";

pub struct LocalRepo(pub(crate) Repository);

impl LocalRepo {
    pub fn discover(dir: &Path) -> Result<Self, GitError> {
        Repository::discover(dir).map(Self).map_err(|error| match (error.code(), error.message()) {
            (ErrorCode::NotFound, _) => {
                GitError::NoRepository(std::path::absolute(dir).unwrap_or_else(|_| dir.into()))
            }
            (ErrorCode::Owner, _) => GitError::Unsupported(OTHER_OWNER),
            (_, "unsupported extension name extensions.refstorage") => GitError::Unsupported(REFTABLE),
            (_, "unknown object format 'sha256'") => GitError::Unsupported(SHA_256),
            (_, message) if message.starts_with("unsupported extension") => {
                GitError::Unsupported(UNKNOWN_EXTENSION)
            }
            _ => error.into(),
        })
    }

    pub fn source(&self) -> Source {
        let git_dir = self.0.commondir().to_owned();
        Source { identity: format!("local:{}", git_dir.display()), git_dir, bundles_dir: None }
    }

    /// Where git keeps what belongs to this working tree alone.
    pub fn own_git_dir(&self) -> &Path {
        self.0.path()
    }

    /// The top of the working tree, or the git folder of a bare repository.
    pub fn root(&self) -> PathBuf {
        self.0.workdir().unwrap_or(self.0.path()).components().collect()
    }

    /// The full id of the commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<CommitId, GitError> {
        match self.0.revparse_single(revision).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(commit_id(commit.id())),
            Err(_) if revision == "HEAD" => Err(GitError::NoCommits),
            Err(_) if self.0.is_shallow() => Err(GitError::UnknownRefInShallow(revision.to_owned())),
            Err(_) => Err(GitError::UnknownRef(revision.to_owned())),
        }
    }

    /// The remote's default branch where there is one, since that is what the server would use.
    pub fn default_branch(&self) -> Result<String, GitError> {
        let remote_head = self.0.find_reference("refs/remotes/origin/HEAD").and_then(|head| head.resolve());
        let remote_head = remote_head.ok().and_then(|branch| branch.shorthand().ok().map(str::to_owned));
        let configured = self.0.config()?.get_string("init.defaultBranch").ok();
        let usual: Vec<&str> = ["main", "master", "trunk"].into_iter().chain(configured.as_deref()).collect();
        let remote = usual.iter().map(|name| (format!("origin/{name}"), BranchType::Remote));
        let local = usual.iter().map(|name| ((*name).to_owned(), BranchType::Local));
        let usual = remote.chain(local).find(|(name, kind)| self.0.find_branch(name, *kind).is_ok());
        let unknown = if self.0.is_shallow() { GitError::Shallow } else { GitError::NoDefaultBranch };
        remote_head.or(usual.map(|(name, _)| name)).or_else(|| self.only_branch()).ok_or(unknown)
    }

    /// A clone of one branch says nothing about which branch is the default.
    fn only_branch(&self) -> Option<String> {
        let branches: Vec<_> = self.0.branches(None).ok()?.collect();
        let [Ok((branch, BranchType::Local))] = branches.as_slice() else { return None };
        branch.name().ok()?.map(str::to_owned)
    }

    /// The first line of a commit's message.
    pub fn subject(&self, commit: CommitId) -> Option<String> {
        let commit = self.0.find_commit(oid(commit)).ok()?;
        Some(decode(commit.summary_bytes()?).into_owned())
    }

    /// The login that a commit's author has on GitHub, where the address or a bot's name shows it.
    pub fn author_login(&self, commit: CommitId) -> Option<String> {
        let commit = self.0.find_commit(oid(commit)).ok()?;
        // A merge was made by whoever pressed the button.
        let commit = commit.parent(1).unwrap_or(commit);
        let (name, address) = (commit.author().name_bytes().to_vec(), commit.author().email_bytes().to_vec());
        let (name, address) = (decode(&name), decode(&address));
        let login = address.split_once("@users.noreply.").and_then(|(user, _)| user.rsplit('+').next());
        login.or(name.ends_with("[bot]").then_some(&name)).map(str::to_owned)
    }

    /// The newest tag behind `HEAD` that holds a number.
    pub fn latest_tag(&self) -> Option<String> {
        let found = self.0.describe(DescribeOptions::new().describe_tags().pattern("*[0-9]*")).ok()?;
        found.format(Some(DescribeFormatOptions::new().abbreviated_size(0))).ok()
    }

    pub fn branch_tips(&self) -> Result<Vec<CommitId>, GitError> {
        let branches = self.0.branches(Some(git2::BranchType::Local))?.flatten();
        Ok(branches.filter_map(|(branch, _)| branch.get().target()).map(commit_id).collect())
    }

    /// The newest commits on the first-parent line of `tip`, each with its parent.
    pub fn last_commits(&self, tip: CommitId, most: usize) -> Result<Vec<(CommitId, CommitId)>, GitError> {
        let line = std::iter::successors(Some(self.0.find_commit(oid(tip))?), |commit| commit.parent(0).ok());
        let with_parent =
            |commit: git2::Commit<'_>| Some((commit_id(commit.id()), commit_id(commit.parent(0).ok()?.id())));
        Ok(line.take(most).filter_map(with_parent).collect())
    }

    /// `owner/name`, as the URL of `origin` gives it.
    pub fn origin_name(&self) -> Option<String> {
        let origin = self.0.find_remote("origin").ok()?;
        let mut parts = origin.url().ok()?.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let (name, owner) = (parts.next()?, parts.next()?);
        Some(format!("{owner}/{name}"))
    }
}
