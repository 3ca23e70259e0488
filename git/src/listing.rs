//! The files of a commit, by path.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use git2::{MergeFileInput, ObjectType, Oid, Repository};
use mergegate_core::{EntryKind, RepoPath};

use crate::conversion::Conversion;
use crate::damage;
use crate::error::GitError;
use crate::folder::{Entry, Folder, MAX_DEPTH, MAX_PATH_BYTES, Mode, Node, is_safe_name};

const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";

/// No path in a listing leaves the tree, enters `.git`, or lies below another path. Cloning one is cheap.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub(crate) root: Arc<Folder>,
    /// Content that is in no commit.
    pub(crate) made_here: BTreeMap<Oid, Arc<[u8]>>,
    /// The folders that are submodules.
    pub grafted: BTreeSet<Vec<u8>>,
    /// The git folders of those submodules.
    pub(crate) stores: BTreeSet<PathBuf>,
    /// While this is held, the commit's attributes need not be matched again.
    pub(crate) _unconverted: Option<Arc<Folder>>,
}

impl Listing {
    /// With no submodule's files, and no attributes applied.
    pub(crate) fn of_commit(repo: &Repository, commit: Oid) -> Result<Self, GitError> {
        Ok(Self { root: Folder::load(repo, repo.find_commit(commit)?.tree_id())?, ..Self::default() })
    }

    /// Takes `other`'s version of each selected path. One that `other` lacks is removed.
    pub fn take_from(&mut self, other: &Self, is_selected: impl Fn(&RepoPath) -> bool) {
        self.share_objects(other);
        let mut paths = self.differences(other);
        paths.retain(|path| is_selected(&RepoPath::from_git(path)));
        paths.iter().for_each(|path| self.remove(path));
        for path in &paths {
            other.get(path).into_iter().for_each(|entry| self.put(path, entry));
        }
    }

    fn share_objects(&mut self, other: &Self) {
        self.made_here.extend(other.made_here.clone());
        self.stores.extend(other.stores.clone());
    }

    /// Applies what `edited` did to `base`'s file. Where that conflicts with this one, this one stays.
    pub fn merge_edit(
        &mut self,
        repo: &Repository,
        path: &[u8],
        base: &Self,
        edited: &Self,
    ) -> Result<(), GitError> {
        if self.get(path) == base.get(path) {
            self.share_objects(edited);
            self.remove(path);
            edited.get(path).into_iter().for_each(|entry| self.put(path, entry));
        } else if let (Some(older), Some(ours), Some(theirs)) =
            (base.file(repo, path)?, self.file(repo, path)?, edited.file(repo, path)?)
        {
            let [older, ours, theirs] = [&older, &ours, &theirs].map(|content| {
                let mut input = MergeFileInput::new();
                input.content(content);
                input
            });
            let merged = git2::merge_file(&older, &ours, &theirs, None)?;
            if merged.is_automergeable() {
                self.edit(path, merged.content().to_vec())?;
            }
        }
        Ok(())
    }

    /// Gives a file other content. It keeps its mode and its attributes.
    pub fn edit(&mut self, path: &[u8], content: Vec<u8>) -> Result<(), GitError> {
        let before = self.get(path).filter(|entry| entry.is_file());
        self.put_content(path, content, false)?;
        if let Some((before, now)) = before.zip(self.get(path)) {
            self.put(path, Entry { id: now.id, ..before });
        }
        Ok(())
    }

    /// `path` must be safe. A checkout writes `content` as it is.
    pub fn put_content(&mut self, path: &[u8], content: Vec<u8>, executable: bool) -> Result<(), GitError> {
        let id = Oid::hash_object(ObjectType::Blob, &content)?;
        self.made_here.insert(id, content.into());
        let mode = if executable { Mode::Executable } else { Mode::File };
        self.put(path, Entry { id, mode, conversion: Conversion::NONE });
        Ok(())
    }

    /// Does nothing unless `path` is a plain file.
    pub fn make_executable(&mut self, path: &[u8]) {
        if let Some(entry) = self.get(path).filter(|entry| entry.mode == Mode::File) {
            self.put(path, Entry { mode: Mode::Executable, ..entry });
        }
    }

    /// The blob's own bytes, which no attribute has touched.
    pub fn content(&self, repo: &Repository, entry: Entry) -> Result<Cow<'_, [u8]>, git2::Error> {
        match self.made_here.get(&entry.id) {
            Some(content) => Ok(Cow::Borrowed(content)),
            None => Ok(noted(repo, repo.find_blob(entry.id))?.content().to_vec().into()),
        }
    }

    /// Without reading the content.
    pub fn size_of(&self, repo: &Repository, entry: Entry) -> Result<usize, git2::Error> {
        match self.made_here.get(&entry.id) {
            Some(content) => Ok(content.len()),
            None => Ok(noted(repo, repo.odb()?.read_header(entry.id))?.0),
        }
    }

    /// The content at `path`, unless that is absent or a submodule. A link gives its target's name.
    pub fn file(&self, repo: &Repository, path: &[u8]) -> Result<Option<Vec<u8>>, GitError> {
        let entry = self.get(path).filter(|entry| entry.mode != Mode::Submodule);
        let content = entry.map(|entry| self.content(repo, entry).map(Cow::into_owned)).transpose();
        content.map_err(|error| GitError::reading(repo, path, error))
    }

    /// Equal for equal trees.
    pub fn digest(&self) -> Result<String, GitError> {
        Ok(self.root.id()?.to_string())
    }

    /// Its files and folders.
    pub fn entries(&self) -> usize {
        self.root.size().entries
    }

    /// Adds a file, and removes whatever stood at a folder above it or below its own path.
    fn put(&mut self, path: &[u8], entry: Entry) {
        self.root.set(path, Some(Node::File(entry)));
    }

    pub fn remove(&mut self, file: &[u8]) {
        if self.get(file).is_some() {
            self.root.set(file, None);
        }
    }

    pub fn get(&self, path: &[u8]) -> Option<Entry> {
        self.root.get(path)?.file()
    }

    /// Whether there is a file or a folder at `path`.
    pub fn has(&self, path: &[u8]) -> bool {
        self.root.get(path).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Vec<u8>, Entry)> {
        self.root.files(|_| true)
    }

    /// The entries with their paths as text, for matching and for showing.
    pub fn named(&self) -> impl Iterator<Item = (RepoPath, Entry)> {
        self.iter().map(|(path, entry)| (RepoPath::from_git(&path), entry))
    }

    /// Only what is at or below `name`, a name in the root.
    pub fn only(&self, name: &str) -> Self {
        let mut root = Arc::<Folder>::default();
        root.set(name.as_bytes(), self.root.get(name.as_bytes()).cloned());
        Self { root, ..self.clone() }
    }

    /// Only the files that are selected.
    pub fn filtered(&self, is_selected: impl Fn(&RepoPath) -> bool) -> Self {
        let mut files = Self { root: Arc::default(), ..self.clone() };
        let selected = self.iter().filter(|(path, _)| is_selected(&RepoPath::from_git(path)));
        selected.for_each(|(path, entry)| files.put(&path, entry));
        files
    }

    /// Every path where the two differ in content, mode, conversion or presence.
    pub fn differences(&self, other: &Self) -> Vec<Vec<u8>> {
        let mut found = Vec::new();
        self.root.differences(&other.root, b"", &mut found);
        found
    }

    /// At least its submodules and `.gitattributes` files, without a walk through all the rest.
    pub(crate) fn unusual(&self) -> impl Iterator<Item = (Vec<u8>, Entry)> {
        self.root.files(|folder| folder.size().may_leave_out)
    }

    /// The entries whose real content lives outside this repository.
    pub fn left_out(&self, repo: &Repository) -> Result<BTreeMap<RepoPath, EntryKind>, GitError> {
        let small_file_has = |entry: Entry, limit: usize, test: fn(&[u8]) -> bool| {
            Ok(self.size_of(repo, entry)? <= limit && test(&self.content(repo, entry)?))
        };
        let mut uses_lfs = false;
        let files = self.unusual().filter(|(_, entry)| entry.mode != Mode::Submodule);
        for (path, entry) in files.filter(|(path, _)| path.ends_with(b".gitattributes")) {
            uses_lfs |=
                small_file_has(entry, 1 << 20, |text| text.windows(10).any(|part| part == b"filter=lfs"))
                    .map_err(|error| GitError::reading(repo, &path, error))?;
        }
        let mut left_out = BTreeMap::new();
        for (path, entry) in if uses_lfs { self.iter().collect::<Vec<_>>() } else { self.unusual().collect() }
        {
            let path = RepoPath::from_git(&path);
            if entry.mode == Mode::Submodule {
                left_out.insert(path, EntryKind::Submodule);
            } else if uses_lfs && small_file_has(entry, 1024, |text| text.starts_with(LFS_POINTER_START))? {
                left_out.insert(path, EntryKind::LfsPointer);
            }
        }
        Ok(left_out)
    }
}

fn noted<T>(repo: &Repository, read: Result<T, git2::Error>) -> Result<T, git2::Error> {
    read.inspect_err(|error| _ = damage::note(repo.path(), error))
}

/// `a` and `a/b` for `a/b/c`.
pub fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(end, _)| &path[..end])
}

pub fn is_safe_path(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES
        && !path.contains('\0')
        && path.split('/').count() <= MAX_DEPTH
        && path.split('/').all(|name| is_safe_name(name.as_bytes()))
}

#[cfg(test)]
mod tests;
