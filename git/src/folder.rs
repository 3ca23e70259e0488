//! A tree in memory. Equal subtrees are shared, so comparing or editing costs only what differs.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use git2::{ObjectType, Oid, Repository};
use mergegate_core::RepoPath;
use parking_lot::Mutex;

use crate::conversion::Conversion;
use crate::error::GitError;

/// A tree of a few kilobytes can name billions of files.
const MAX_ENTRIES: usize = 1_000_000;
const MAX_BYTES_OF_PATHS: usize = 128 << 20;
pub(crate) const MAX_PATH_BYTES: usize = 3_500;
pub(crate) const MAX_DEPTH: usize = 200;
const MOST_EMPTY_FOLDERS: usize = 1000;

type Loaded = HashMap<Oid, Weak<Folder>>;

/// By repository, the trees that something in this process still holds.
static LOADED: LazyLock<Mutex<HashMap<PathBuf, Arc<Mutex<Loaded>>>>> = LazyLock::new(Mutex::default);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub(crate) id: Oid,
    pub mode: Mode,
    /// What its attributes do to it in a checkout.
    pub(crate) conversion: Conversion,
}

impl Entry {
    pub fn fingerprint(self) -> String {
        match self.is_converted() {
            true => format!("{:?} {} {:?}", self.mode, self.id, self.conversion),
            false => format!("{:?} {}", self.mode, self.id),
        }
    }

    /// Whether a checkout may give it other bytes than its blob has.
    pub fn is_converted(self) -> bool {
        self.conversion != Conversion::NONE
    }

    /// Whether a program would read the same text from both, if their blobs were equal.
    pub fn has_same_encoding_as(self, other: Self) -> bool {
        self.conversion.encoding == other.conversion.encoding
    }

    /// Neither a link nor a submodule.
    pub fn is_file(self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }
}

/// The numbers are git's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File = 0o100_644,
    Executable = 0o100_755,
    Link = 0o120_000,
    Submodule = 0o160_000,
}

#[derive(Debug, Clone)]
pub(crate) enum Node {
    File(Entry),
    /// Never empty.
    Folder(Arc<Folder>),
}

impl Node {
    pub(crate) fn file(&self) -> Option<Entry> {
        if let Self::File(entry) = self { Some(*entry) } else { None }
    }

    fn folder(&self) -> Option<&Folder> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Folder {
    pub(crate) children: BTreeMap<Box<[u8]>, Node>,
    empty_folders: usize,
    id: OnceLock<Oid>,
    size: OnceLock<Size>,
    /// For a commit's root, the same tree with its attributes applied, if they convert anything.
    pub(crate) converted: OnceLock<Option<Arc<Folder>>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Size {
    pub(crate) entries: usize,
    path_bytes: usize,
    longest_path: usize,
    depth: usize,
    /// Whether it has a submodule or a `.gitattributes`, at any depth.
    pub(crate) may_leave_out: bool,
}

impl Folder {
    pub(crate) fn load(repo: &Repository, tree: Oid) -> Result<Arc<Self>, GitError> {
        let loaded = Arc::clone(LOADED.lock().entry(repo.path().to_owned()).or_default());
        let mut loaded = loaded.lock();
        if loaded.len() == loaded.capacity() {
            loaded.retain(|_, folder| folder.strong_count() > 0);
        }
        Self::read(repo, tree, 0, &mut loaded)
    }

    fn read(repo: &Repository, id: Oid, depth: usize, loaded: &mut Loaded) -> Result<Arc<Self>, GitError> {
        if let Some(folder) = loaded.get(&id).and_then(Weak::upgrade) {
            return Ok(folder);
        } else if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let mut children = Vec::new();
        for entry in &repo.find_tree(id).map_err(|error| GitError::reading(repo, b"a folder", error))? {
            if !is_safe_name(entry.name_bytes()) {
                let name = RepoPath::from_git(entry.name_bytes());
                return Err(GitError::BadTree(format!("the name `{name:.200}` is unsafe")));
            }
            let file = |mode| Node::File(Entry { id: entry.id(), mode, conversion: Conversion::NONE });
            let node = match entry.filemode() {
                0o040_000 => Node::Folder(Self::read(repo, entry.id(), depth + 1, loaded)?),
                0o100_755 => file(Mode::Executable),
                0o120_000 => file(Mode::Link),
                0o160_000 => file(Mode::Submodule),
                _ => file(Mode::File),
            };
            children.push((entry.name_bytes().into(), node));
        }
        // Git itself makes none. They are dropped here, but libgit2 would still walk them all in a merge.
        let folders = children.iter().filter_map(|(_, node)| node.folder());
        let empty_folders = folders.map(|it| it.empty_folders + usize::from(it.children.is_empty())).sum();
        if empty_folders > MOST_EMPTY_FOLDERS {
            return Err(GitError::BadTree(format!("it has more than {MOST_EMPTY_FOLDERS} empty folders")));
        }
        children.retain(|(_, node)| !matches!(node, Node::Folder(folder) if folder.children.is_empty()));
        let children = children.into_iter().collect();
        let folder = Arc::new(Self { children, empty_folders, id: id.into(), ..Self::default() });
        folder.check_limits()?;
        loaded.insert(id, Arc::downgrade(&folder));
        Ok(folder)
    }

    pub(crate) fn check_limits(&self) -> Result<(), GitError> {
        let size = self.size();
        if size.entries > MAX_ENTRIES || size.path_bytes > MAX_BYTES_OF_PATHS {
            Err(GitError::BadTree(format!(
                "it has more than {MAX_ENTRIES} files and folders, or 128 MiB of their names"
            )))
        } else if size.longest_path > MAX_PATH_BYTES || size.depth > MAX_DEPTH {
            Err(too_deep())
        } else {
            Ok(())
        }
    }

    pub(crate) fn size(&self) -> Size {
        *self.size.get_or_init(|| {
            self.children.iter().fold(Size::default(), |size, (name, node)| {
                let below = node.folder().map(Self::size).unwrap_or_default();
                let is_special = node
                    .file()
                    .is_some_and(|entry| entry.mode == Mode::Submodule || **name == *b".gitattributes");
                Size {
                    entries: size.entries + 1 + below.entries,
                    path_bytes: size.path_bytes + (name.len() + 1) * (1 + below.entries) + below.path_bytes,
                    longest_path: size.longest_path.max(name.len() + 1 + below.longest_path),
                    depth: size.depth.max(1 + below.depth),
                    may_leave_out: size.may_leave_out || is_special || below.may_leave_out,
                }
            })
        })
    }

    /// The id that git gives, or would give, this tree. One with converted files has an id of its own.
    pub(crate) fn id(&self) -> Result<Oid, git2::Error> {
        if let Some(id) = self.id.get() {
            return Ok(*id);
        }
        // Git sorts a folder as if its name ended with a slash.
        let mut lines = BTreeMap::new();
        for (name, node) in &self.children {
            let (end, mode, id) = match node {
                Node::Folder(folder) => ("/", 0o040_000, folder.id()?),
                Node::File(entry) if entry.is_converted() => {
                    let stand_in = Oid::hash_object(ObjectType::Tag, entry.fingerprint().as_bytes())?;
                    ("", entry.mode as u32, stand_in)
                }
                Node::File(entry) => ("", entry.mode as u32, entry.id),
            };
            let line = [format!("{mode:o} ").as_bytes(), name, b"\0", id.as_bytes()].concat();
            lines.insert([name, end.as_bytes()].concat(), line);
        }
        let id = Oid::hash_object(ObjectType::Tree, &Vec::from_iter(lines.into_values().flatten()))?;
        Ok(*self.id.get_or_init(|| id))
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<&Node> {
        let (name, below) = split(path);
        let node = self.children.get(name)?;
        below.map_or(Some(node), |below| node.folder()?.get(below))
    }

    /// Puts `node` at `path`, in place of whatever stood there or at a folder above it. `None` removes.
    pub(crate) fn set(self: &mut Arc<Self>, path: &[u8], node: Option<Node>) {
        let (this, (name, below)) = (Arc::make_mut(self), split(path));
        (this.id, this.size, this.converted) = Default::default();
        let node = match (this.children.remove(name), below) {
            (_, None) => node,
            (before, Some(below)) => {
                let mut folder =
                    if let Some(Node::Folder(folder)) = before { folder } else { Arc::default() };
                folder.set(below, node);
                Some(Node::Folder(folder))
            }
        };
        let node = node.filter(|node| !matches!(node, Node::Folder(folder) if folder.children.is_empty()));
        this.children.extend(node.map(|node| (name.into(), node)));
    }

    /// The files of the folders for which `enters` is true.
    pub(crate) fn files(&self, enters: fn(&Self) -> bool) -> impl Iterator<Item = (Vec<u8>, Entry)> {
        let mut open = vec![(Vec::new(), self.children.iter())];
        std::iter::from_fn(move || {
            loop {
                let (prefix, children) = open.last_mut()?;
                match children.next() {
                    None => drop(open.pop()),
                    Some((name, Node::File(entry))) => return Some(([prefix, &**name].concat(), *entry)),
                    Some((name, Node::Folder(folder))) => {
                        let prefix = [prefix, &**name, b"/"].concat();
                        open.extend(enters(folder).then(|| (prefix, folder.children.iter())));
                    }
                }
            }
        })
    }

    /// Adds every path below `prefix` where the two differ in content, mode or presence.
    pub(crate) fn differences(&self, other: &Self, prefix: &[u8], found: &mut Vec<Vec<u8>>) {
        if self.id.get().is_some_and(|id| other.id.get() == Some(id)) {
            return;
        }
        let only_there = other.children.keys().filter(|name| !self.children.contains_key(*name));
        for name in self.children.keys().chain(only_there) {
            let nodes = [self, other].map(|side| side.children.get(name));
            let [ours, theirs] = nodes.map(|node| node?.file());
            if ours != theirs {
                found.push([prefix, name].concat());
            }
            let folders = nodes.map(|node| node?.folder());
            if folders.iter().any(Option::is_some) {
                let empty = Self::default();
                let [ours, theirs] = folders.map(|folder| folder.unwrap_or(&empty));
                ours.differences(theirs, &[prefix, name, b"/"].concat(), found);
            }
        }
    }
}

fn split(path: &[u8]) -> (&[u8], Option<&[u8]>) {
    path.iter()
        .position(|byte| *byte == b'/')
        .map_or((path, None), |slash| (&path[..slash], Some(&path[slash + 1..])))
}

fn too_deep() -> GitError {
    GitError::BadTree(format!("a path is longer than {MAX_PATH_BYTES} bytes, or {MAX_DEPTH} folders deep"))
}

pub(crate) fn is_safe_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git") && !name.contains(&b'/')
}
