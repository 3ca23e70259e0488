//! What a working copy holds. Git itself is asked, since only it knows every kind of checkout and index.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use git2::{Oid, Repository, Signature, Time};
use mergegate_core::text::decode;
use mergegate_core::{CommitId, RepoPath};

use crate::error::GitError;
use crate::ids::{commit_id, oid};
use crate::local::LocalRepo;
use crate::program::Git;
use crate::source::Source;

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const STATUS: &[&str] = &["status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames"];

/// The working copy as a commit. Any new objects are kept outside the repository.
pub struct Snapshot {
    pub commit: CommitId,
    pub source: Source,
    /// The paths that differ from `HEAD`.
    pub uncommitted: Vec<RepoPath>,
}

/// Runs git in a working copy, and has it write to `store` alone.
struct WorkingCopy<'a> {
    repo: &'a Repository,
    root: &'a Path,
    store: &'a Path,
}

/// A line of `git status`.
struct Change<'a> {
    path: &'a [u8],
    /// Git's letter for how the file differs from the index, which is `.` if it does not.
    unstaged: u8,
}

impl LocalRepo {
    /// The working copy as a commit: `HEAD` itself, or what `git add --all` would stage on top of it.
    /// `store` is an empty folder for its new objects. Nothing untracked in `data_dir` is a part of it.
    pub fn snapshot(&self, store: &Path, data_dir: &Path) -> Result<Snapshot, GitError> {
        let (repo, head) = (&self.0, self.resolve("HEAD")?);
        let committed = Snapshot { commit: head, source: self.source(), uncommitted: Vec::new() };
        let Some(root) = repo.workdir() else { return Ok(committed) };
        let store = std::path::absolute(store)?;
        let copy = WorkingCopy::new(repo, root, &store)?;
        let status = copy.ask(None, STATUS, b"")?;
        let mut changes = changes(&status)?;
        if let Ok(inside) = data_dir.canonicalize()?.strip_prefix(root) {
            let folder = [inside.as_os_str().as_encoded_bytes(), b"/"].concat();
            changes.retain(|change| change.unstaged != b'?' || !change.path.starts_with(&folder));
        }
        if changes.is_empty() {
            return Ok(committed);
        }
        let tree = copy.stage(&changes)?;
        let Some(commit) = copy.commit(tree, oid(head))? else { return Ok(committed) };
        Ok(Snapshot {
            commit: commit_id(commit),
            source: Source { git_dir: store.clone(), ..committed.source },
            uncommitted: changes.iter().map(|change| RepoPath::from_git(change.path)).collect(),
        })
    }

    /// Tracked files that are there or that a sparse checkout leaves out, and untracked ones that git does not ignore.
    pub fn files(&self) -> Result<Vec<RepoPath>, GitError> {
        let bare = "this is a bare repository; run this in a clone that has a working copy";
        let root = self.0.workdir().ok_or(GitError::Unsupported(bare))?;
        let store = tempfile::tempdir()?;
        let arguments = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"];
        let listed = WorkingCopy::new(&self.0, root, store.path())?.ask(None, &arguments, b"")?;
        let listed = decode(&listed);
        let tagged = listed.split('\0').filter_map(|line| line.split_once(' '));
        let present = tagged.filter(|(tag, path)| *tag == "S" || root.join(path).symlink_metadata().is_ok());
        Ok(present.map(|(_, path)| path.into()).collect())
    }
}

impl<'a> WorkingCopy<'a> {
    fn new(repo: &'a Repository, root: &'a Path, store: &'a Path) -> io::Result<Self> {
        let objects = repo.commondir().join("objects");
        fs::create_dir_all(store.join("objects/info"))?;
        fs::write(store.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        Ok(Self { repo, root, store })
    }

    /// With an `index`, git uses that in place of the repository's own.
    fn ask(&self, index: Option<&Path>, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        let failed = |error: io::Error| GitError::WorkingCopy(error.to_string());
        let mut git = Git::in_working_copy(self.repo.path(), self.root)
            .map_err(failed)?
            .in_little_memory()
            .env("GIT_OBJECT_DIRECTORY", self.store.join("objects"))
            .set("lfs.storage", self.store.join("lfs"))
            // Each of these could write to the repository, start a program, or refuse a file.
            .set("core.hooksPath", "/dev/null")
            .set("core.fsmonitor", "")
            .set("core.splitIndex", "false")
            .set("core.safecrlf", "false")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_NO_REPLACE_OBJECTS", "1");
        if let Some(index) = index {
            git = git.env("GIT_INDEX_FILE", index);
        }
        let mut output = Vec::new();
        git.pipe(arguments, input, &mut output, TIMEOUT).map(|()| output).map_err(failed)
    }

    /// Stages the changes in a copy of the index, and gives its tree.
    fn stage(&self, changes: &[Change<'_>]) -> Result<Oid, GitError> {
        let (own, index) = (self.repo.path().join("index"), self.store.join("staged"));
        if let Ok(written) = fs::metadata(&own).and_then(|file| file.modified()) {
            fs::copy(own, &index)?;
            // By this time git knows which files could have changed without showing it.
            File::open(&index)?.set_modified(written)?;
        }
        let on_the_copy = |arguments: &[&str], input: &[u8]| self.ask(Some(&index), arguments, input);
        let paths = |is_meant: fn(u8) -> bool| -> Vec<u8> {
            let meant = changes.iter().filter(|change| is_meant(change.unstaged));
            meant.flat_map(|change| [change.path, b"\0"].concat()).collect()
        };
        on_the_copy(&["update-index", "--force-remove", "-z", "--stdin"], &paths(|letter| letter == b'D'))?;
        let others = paths(|letter| !b"D.".contains(&letter));
        on_the_copy(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &others)?;
        let tree = on_the_copy(&["write-tree", "--missing-ok"], b"")?;
        Ok(Oid::from_str(decode(&tree).trim())?)
    }

    /// Makes the store a repository, and commits there as `git commit` would. `None` if nothing has changed.
    fn commit(&self, tree: Oid, head: Oid) -> Result<Option<Oid>, GitError> {
        let own = self.repo.commondir();
        symlink(own.join("modules"), self.store.join("modules"))?;
        if self.repo.is_shallow() {
            fs::copy(own.join("shallow"), self.store.join("shallow"))?;
        }
        let store = Repository::init_bare(self.store)?;
        let mut parents = vec![store.find_commit(head)?];
        // In the middle of a merge, what the other side brings is not this change's work.
        for merged in fs::read_to_string(self.repo.path().join("MERGE_HEAD")).unwrap_or_default().lines() {
            parents.push(store.find_commit(Oid::from_str(merged)?)?);
        }
        if tree == parents[0].tree_id() {
            return Ok(None);
        }
        // A fixed date gives the same files the same id each time.
        let newest = parents.iter().map(|parent| parent.time().seconds()).max().unwrap_or_default();
        let author = Signature::new("mergegate", "mergegate@localhost", &Time::new(newest, 0))?;
        let (tree, parents) = (store.find_tree(tree)?, Vec::from_iter(&parents));
        Ok(Some(store.commit(None, &author, &author, "Uncommitted changes", &tree, &parents)?))
    }
}

/// Reads `git status --porcelain=v2`.
fn changes(status: &[u8]) -> Result<Vec<Change<'_>>, GitError> {
    let mut changes = Vec::new();
    for line in status.split(|byte| *byte == 0) {
        let (unstaged, fields) = match line {
            // A repository of its own, which is no part of this one until it is added as a submodule.
            [b'?', .., b'/'] => continue,
            [b'?', ..] => (b'?', 2),
            [b'1', b' ', _, letter, ..] => (*letter, 9),
            [b'u', ..] => (b'U', 11),
            _ => continue,
        };
        let fields: Vec<&[u8]> = line.splitn(fields, |byte| *byte == b' ').collect();
        let path = fields.last().copied().unwrap_or_default();
        if let Some([b'S', _, b'M', _]) = fields.get(2).copied() {
            return Err(GitError::WorkingCopy(format!(
                "the submodule `{}` has uncommitted changes, which git cannot stage; commit them there",
                RepoPath::from_git(path)
            )));
        }
        changes.push(Change { path, unstaged });
    }
    Ok(changes)
}
