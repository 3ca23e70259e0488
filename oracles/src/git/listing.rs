//! The files of a commit, by path.

use std::borrow::Cow;
use std::collections::BTreeMap;

use git2::{MergeFileInput, ObjectType, Oid, Repository};
use mergegate_policy::{EntryKind, Selection, TreeSpec};

use super::{GitError, commit_id};
use crate::rust_tests::RustFile;

/// A tree of a few kilobytes can name billions of files.
const MAX_ENTRIES: usize = 1_000_000;
const MAX_BYTES_OF_PATHS: usize = 128 << 20;
const MAX_PATH_BYTES: usize = 3_500;
const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) id: Oid,
    pub(crate) mode: Mode,
}

impl Entry {
    pub(crate) fn fingerprint(self) -> String {
        format!("{:?} {}", self.mode, self.id)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

/// No path in a listing leaves the tree, enters `.git`, or lies below another path.
#[derive(Debug, Clone, Default)]
pub(crate) struct Listing {
    files: BTreeMap<Vec<u8>, Entry>,
    /// Content that is in no commit.
    made_here: BTreeMap<Oid, Vec<u8>>,
}

impl Listing {
    pub(crate) fn of_commit(repo: &Repository, commit: Oid) -> Result<Self, GitError> {
        let mut files = BTreeMap::new();
        let (mut seen, mut path_bytes) = (0, 0);
        let mut folders = vec![(Vec::new(), repo.find_commit(commit)?.tree_id())];
        while let Some((prefix, id)) = folders.pop() {
            let tree = repo.find_tree(id).map_err(|error| GitError::reading(&prefix, error))?;
            seen += tree.len();
            path_bytes += tree.iter().map(|entry| prefix.len() + entry.name_bytes().len()).sum::<usize>();
            if seen > MAX_ENTRIES || path_bytes > MAX_BYTES_OF_PATHS {
                return Err(GitError::BadTree(format!(
                    "it has more than {MAX_ENTRIES} files and folders, or 128 MiB of their names"
                )));
            }
            for entry in &tree {
                let mut path = [&prefix, entry.name_bytes()].concat();
                if !is_safe_name(entry.name_bytes()) || path.len() > MAX_PATH_BYTES {
                    let path = String::from_utf8_lossy(&path);
                    return Err(GitError::BadTree(format!("the path `{path:.200}` is unsafe or too long")));
                }
                let mode = match entry.filemode() {
                    0o040_000 => {
                        path.push(b'/');
                        folders.push((path, entry.id()));
                        continue;
                    }
                    0o100_755 => Mode::Executable,
                    0o120_000 => Mode::Link,
                    0o160_000 => Mode::Submodule,
                    _ => Mode::File,
                };
                files.insert(path, Entry { id: entry.id(), mode });
            }
        }
        Ok(Self { files, made_here: BTreeMap::new() })
    }

    pub(crate) fn assemble(repo: &Repository, spec: &TreeSpec) -> Result<Self, GitError> {
        let mut listing = Self::of_commit(repo, commit_id(&spec.commit)?)?;
        for overlay in &spec.overlays {
            let other = Self::of_commit(repo, commit_id(&overlay.commit)?)?;
            if let Selection::RustTestsIn(paths) = &overlay.paths {
                paths.iter().try_for_each(|path| listing.take_rust_tests(repo, path.as_bytes(), &other))?;
                continue;
            }
            if let Selection::EditsSince { base, paths } = &overlay.paths {
                let base = Self::of_commit(repo, commit_id(base)?)?;
                paths.iter().try_for_each(|path| listing.merge_edit(repo, path.as_bytes(), &base, &other))?;
                continue;
            }
            let selected = |path: &[u8]| overlay.paths.contains(&String::from_utf8_lossy(path));
            listing.files.retain(|path, _| !selected(path));
            for (path, entry) in other.files.into_iter().filter(|(path, _)| selected(path)) {
                listing.put(path, entry);
            }
        }
        Ok(listing)
    }

    /// Applies what `edited` did to `base`'s file. Where that conflicts with this one, this one stays.
    fn merge_edit(
        &mut self,
        repo: &Repository,
        path: &[u8],
        base: &Self,
        edited: &Self,
    ) -> Result<(), GitError> {
        if self.get(path) == base.get(path) {
            self.files.remove(path);
            edited.get(path).into_iter().for_each(|entry| self.put(path.to_vec(), entry));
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
                self.put_content(
                    path,
                    merged.content().to_vec(),
                    self.get(path).is_some_and(|entry| entry.mode == Mode::Executable),
                )?;
            }
        }
        Ok(())
    }

    fn take_rust_tests(&mut self, repo: &Repository, path: &[u8], other: &Self) -> Result<(), GitError> {
        let (code, tests) = (self.file(repo, path)?, other.file(repo, path)?.unwrap_or_default());
        match (code.as_deref().and_then(RustFile::scan), RustFile::scan(&tests)) {
            (Some(code), Some(tests)) => {
                self.put_content(path, code.with_tests_of(&tests).into_bytes(), false)
            }
            // Its own tests would otherwise run in their place, and be taken for the other side's.
            (None, _) if code.is_some() => self.put_content(
                path,
                b"compile_error!(\"cannot be split into code and tests\");".into(),
                false,
            ),
            _ => Ok(()),
        }
    }

    /// `path` must be safe.
    pub(crate) fn put_content(
        &mut self,
        path: &[u8],
        content: Vec<u8>,
        executable: bool,
    ) -> Result<(), GitError> {
        let id = Oid::hash_object(ObjectType::Blob, &content)?;
        self.made_here.insert(id, content);
        self.put(path.to_vec(), Entry { id, mode: if executable { Mode::Executable } else { Mode::File } });
        Ok(())
    }

    pub(crate) fn content(&self, repo: &Repository, entry: Entry) -> Result<Cow<'_, [u8]>, git2::Error> {
        match self.made_here.get(&entry.id) {
            Some(content) => Ok(content.into()),
            None => Ok(repo.find_blob(entry.id)?.content().to_vec().into()),
        }
    }

    /// The content at `path`, unless that is absent or a submodule. A link gives its target's name.
    pub(crate) fn file(&self, repo: &Repository, path: &[u8]) -> Result<Option<Vec<u8>>, GitError> {
        let entry = self.get(path).filter(|entry| entry.mode != Mode::Submodule);
        let content = entry.map(|entry| self.content(repo, entry).map(Cow::into_owned)).transpose();
        content.map_err(|error| GitError::reading(path, error))
    }

    /// Equal for equal trees.
    pub(crate) fn digest(&self) -> String {
        mergegate_policy::digest(
            &self.named().map(|(path, entry)| (path, entry.fingerprint())).collect::<Vec<_>>(),
        )
    }

    /// Adds a file, and removes whatever stood at a folder above it or below its own path.
    fn put(&mut self, path: Vec<u8>, entry: Entry) {
        for folder in folders_above(&path) {
            self.files.remove(folder);
        }
        let below = [&path, b"/".as_slice()].concat()..[&path, b"0".as_slice()].concat();
        self.files.extract_if(below, |_, _| true).for_each(drop);
        self.files.insert(path, entry);
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<Entry> {
        self.files.get(path).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], Entry)> {
        self.files.iter().map(|(path, entry)| (path.as_slice(), *entry))
    }

    /// The entries with their paths as text, for matching and for showing.
    pub(crate) fn named(&self) -> impl Iterator<Item = (Cow<'_, str>, Entry)> {
        self.iter().map(|(path, entry)| (String::from_utf8_lossy(path), entry))
    }

    /// Every path where the two differ in content, mode or presence.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a [u8]> {
        let changed_or_added = self.iter().filter(|(path, entry)| other.get(path) != Some(*entry));
        let removed = other.iter().filter(|(path, _)| self.get(path).is_none());
        changed_or_added.chain(removed).map(|(path, _)| path)
    }

    /// The entries whose real content lives outside this repository.
    pub(crate) fn left_out(&self, repo: &Repository) -> Result<BTreeMap<String, EntryKind>, GitError> {
        let objects = repo.odb()?;
        let small_file_has =
            |entry: Entry, limit: usize, test: fn(&[u8]) -> bool| -> Result<bool, git2::Error> {
                Ok(objects.read_header(entry.id)?.0 <= limit && test(objects.read(entry.id)?.data()))
            };
        let mut uses_lfs = false;
        for (path, entry) in self
            .iter()
            .filter(|(path, entry)| path.ends_with(b".gitattributes") && entry.mode != Mode::Submodule)
        {
            uses_lfs |=
                small_file_has(entry, 1 << 20, |text| text.windows(10).any(|part| part == b"filter=lfs"))
                    .map_err(|error| GitError::reading(path, error))?;
        }
        let mut left_out = BTreeMap::new();
        for (path, entry) in self.named() {
            if entry.mode == Mode::Submodule {
                left_out.insert(path.into_owned(), EntryKind::Submodule);
            } else if uses_lfs && small_file_has(entry, 1024, |text| text.starts_with(LFS_POINTER_START))? {
                left_out.insert(path.into_owned(), EntryKind::LfsPointer);
            }
        }
        Ok(left_out)
    }
}

/// `a` and `a/b` for `a/b/c`.
pub(crate) fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(end, _)| &path[..end])
}

pub(crate) fn is_safe_path(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES
        && !path.contains('\0')
        && path.split('/').all(|name| is_safe_name(name.as_bytes()))
}

fn is_safe_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git") && !name.contains(&b'/')
}

#[cfg(test)]
mod tests {
    use git2::Signature;
    use mergegate_policy::Overlay;

    use super::*;

    /// Writes the tree object by hand, because libgit2 refuses to build an unsafe one.
    fn tree(repo: &Repository, entries: &[(&str, &str, Oid)]) -> Oid {
        let bytes = entries
            .iter()
            .flat_map(|(mode, name, id)| [format!("{mode} {name}\0").as_bytes(), id.as_bytes()].concat());
        repo.odb().unwrap().write(ObjectType::Tree, &bytes.collect::<Vec<u8>>()).unwrap()
    }

    fn commit(repo: &Repository, entries: &[(&str, &str, Oid)]) -> Oid {
        let author = Signature::now("test", "test@example.com").unwrap();
        repo.commit(None, &author, &author, "", &repo.find_tree(tree(repo, entries)).unwrap(), &[]).unwrap()
    }

    #[test]
    fn refuses_trees_that_would_write_outside() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repository::init_bare(dir.path()).unwrap();
        let blob = repo.blob(b"/tmp").unwrap();
        let folder = tree(&repo, &[("100644", "file", blob)]);
        for entries in [
            vec![("40000", "..", folder)],
            vec![("40000", ".GIT", folder)],
            vec![("100644", "../file", blob)],
        ] {
            let result = Listing::of_commit(&repo, commit(&repo, &entries));
            assert!(matches!(result, Err(GitError::BadTree(_))), "{entries:?}");
        }
    }

    #[test]
    fn libgit2_refuses_a_link_and_a_folder_of_one_name() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repository::init_bare(dir.path()).unwrap();
        let blob = repo.blob(b"/tmp").unwrap();
        let folder = tree(&repo, &[("100644", "file", blob)]);
        for between in ["a.b", "z"] {
            let doubled =
                tree(&repo, &[("120000", "a", blob), ("100644", between, blob), ("40000", "a", folder)]);
            assert!(Listing::of_commit(&repo, commit(&repo, &[("40000", "sub", doubled)])).is_err());
        }
    }

    #[test]
    fn an_overlay_replaces_a_link_that_stands_in_its_way() {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repository::init_bare(dir.path()).unwrap();
        let blob = repo.blob(b"/tmp").unwrap();
        let link = commit(&repo, &[("120000", "tests", blob)]).to_string();
        let folder = commit(&repo, &[("40000", "tests", tree(&repo, &[("100644", "a", blob)]))]).to_string();
        for (under, over, path) in [(&link, &folder, "tests/a"), (&folder, &link, "tests")] {
            let overlay =
                Overlay { commit: over.clone(), paths: Selection::Exactly([path.to_owned()].into()) };
            let listing =
                Listing::assemble(&repo, &TreeSpec { commit: under.clone(), overlays: vec![overlay] })
                    .unwrap();
            assert_eq!(listing.named().map(|(path, _)| path).collect::<Vec<_>>(), [path]);
        }
    }
}
