//! The repository that `check` and `init` are run in. Nothing here writes to it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use git2::{BranchType, ErrorCode, IndexAddOption, Repository, Signature, StatusOptions, Time};

use super::{GitError, Source};
use crate::folders::Scratch;

pub struct LocalRepo(Repository);

/// The working tree as a commit on top of `HEAD`, kept outside the repository.
pub struct Snapshot {
    pub commit: String,
    pub source: Source,
    _objects: Scratch,
}

impl LocalRepo {
    pub fn discover(dir: &Path) -> Result<Self, GitError> {
        Repository::discover(dir).map(Self).map_err(|error| match error.code() {
            ErrorCode::NotFound => {
                GitError::NoRepository(std::path::absolute(dir).unwrap_or_else(|_| dir.into()))
            }
            _ => error.into(),
        })
    }

    pub fn source(&self) -> Source {
        let git_dir = self.0.commondir().to_owned();
        Source { identity: format!("local:{}", git_dir.display()), git_dir, bundles_dir: None }
    }

    /// The top of the working tree, or the git folder of a bare repository.
    pub fn root(&self) -> PathBuf {
        self.0.workdir().unwrap_or(self.0.path()).components().collect()
    }

    /// The full id of the commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<String, GitError> {
        match self.0.revparse_single(revision).and_then(|object| object.peel_to_commit()) {
            Ok(commit) => Ok(commit.id().to_string()),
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
        remote_head.or(usual.map(|(name, _)| name)).or_else(|| self.only_branch()).ok_or(
            match self.0.is_shallow() {
                true => GitError::Shallow,
                false => GitError::NoDefaultBranch,
            },
        )
    }

    /// A clone of one branch says nothing about which branch is the default.
    fn only_branch(&self) -> Option<String> {
        let branches: Vec<_> = self.0.branches(None).ok()?.collect();
        let [Ok((branch, BranchType::Local))] = branches.as_slice() else { return None };
        branch.name().ok()?.map(str::to_owned)
    }

    /// The first line of a commit's message.
    pub fn subject(&self, commit: &str) -> Option<String> {
        let commit = self.0.find_commit(super::commit_id(commit).ok()?).ok()?;
        Some(String::from_utf8_lossy(commit.summary_bytes()?).into_owned())
    }

    /// The newest commits on the first-parent line of `tip`, each with its parent.
    pub fn last_commits(&self, tip: &str, most: usize) -> Result<Vec<(String, String)>, GitError> {
        let line = std::iter::successors(Some(self.0.find_commit(super::commit_id(tip)?)?), |commit| {
            commit.parent(0).ok()
        });
        let with_parent = |commit: git2::Commit<'_>| {
            Some((commit.id().to_string(), commit.parent(0).ok()?.id().to_string()))
        };
        Ok(line.take(most).filter_map(with_parent).collect())
    }

    /// `owner/name`, as the URL of `origin` gives it.
    pub fn origin_name(&self) -> Option<String> {
        let origin = self.0.find_remote("origin").ok()?;
        let mut parts = origin.url().ok()?.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let (name, owner) = (parts.next()?, parts.next()?);
        Some(format!("{owner}/{name}"))
    }

    /// Changed and untracked paths that git does not ignore.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>, GitError> {
        super::uncommitted::uncommitted_paths(&self.0)
    }

    /// Tracked files, and untracked ones that git does not ignore.
    pub fn files(&self) -> Result<Vec<String>, GitError> {
        let mut options = StatusOptions::new();
        options.include_unmodified(true).include_untracked(true).recurse_untracked_dirs(true);
        let statuses = self.0.statuses(Some(&mut options))?;
        let present = statuses
            .iter()
            .filter(|entry| !entry.status().is_wt_deleted() && !entry.status().is_index_deleted());
        Ok(present.map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// Commits what `git add --all` would stage, into a store of its own below `data_dir`.
    pub fn snapshot(&self, data_dir: &Path) -> Result<Snapshot, GitError> {
        let objects = Scratch::new(data_dir)?;
        Repository::init_bare(objects.path())?;
        let own = self.0.commondir();
        fs::write(
            objects.path().join("objects/info/alternates"),
            own.join("objects").as_os_str().as_bytes(),
        )?;
        symlink(own.join("modules"), objects.path().join("modules"))?;
        if self.0.is_shallow() {
            fs::copy(own.join("shallow"), objects.path().join("shallow"))?;
        }
        let store = Repository::open_bare(objects.path())?;

        // A second handle, with the user's settings and ignore rules, that writes to the store.
        let staging = Repository::open(self.0.path())?;
        staging.set_odb(&store.odb()?)?;
        let mut index = staging.index()?;
        let mut skip_nested_repositories =
            |path: &Path, _: &[u8]| i32::from(path.as_os_str().as_bytes().ends_with(b"/"));
        index.add_all(["*"], IndexAddOption::DEFAULT, Some(&mut skip_nested_repositories))?;
        let tree = store.find_tree(index.write_tree_to(&store)?)?;

        let head = store.find_commit(super::commit_id(&self.resolve("HEAD")?)?)?;
        // A fixed date gives the same files the same id each time.
        let author =
            Signature::new("mergegate", "mergegate@localhost", &Time::new(head.time().seconds(), 0))?;
        let commit = match tree.id() == head.tree_id() {
            true => head.id(),
            false => store.commit(None, &author, &author, "Uncommitted changes", &tree, &[&head])?,
        };
        let source = Source { git_dir: objects.path().to_owned(), ..self.source() };
        Ok(Snapshot { commit: commit.to_string(), source, _objects: objects })
    }
}
