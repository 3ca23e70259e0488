//! The files of both sides, each parsed at most once, within a limit on all that is read.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use mergegate_core::text::decode;
use mergegate_core::{Language, RepoPath, file_name, parent};
use mergegate_git::{GitError, Listing};
use mergegate_policy::{Policy, Unread};
use mergegate_syntax::Code;
use regex::regex;

use crate::prepare::paths::Sides;

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;

pub(super) struct Files<'a> {
    sides: &'a Sides<'a>,
    pub(super) policy: &'a Policy,
    read: RefCell<HashMap<(bool, RepoPath), Rc<File>>>,
    budget: Cell<usize>,
    paths: OnceCell<Vec<RepoPath>>,
}

pub(super) struct File {
    path: RepoPath,
    /// `Ok(None)` where there is no regular file.
    content: Result<Option<Vec<u8>>, Unread>,
    code: OnceCell<Option<Code>>,
}

impl File {
    pub(super) fn bytes(&self) -> &[u8] {
        self.content.as_ref().ok().and_then(Option::as_deref).unwrap_or_default()
    }

    pub(super) fn text(&self) -> String {
        decode(self.bytes()).into_owned()
    }

    pub(super) fn code(&self) -> Option<&Code> {
        self.code.get_or_init(|| Code::parse(&self.path, self.content.as_ref().ok()?.as_ref()?)).as_ref()
    }

    /// Why a file that is there has no code.
    pub(super) fn trouble(&self) -> Option<Unread> {
        match &self.content {
            Ok(None) => None,
            _ if Language::of(&self.path).is_none() => Some(Unread::Language),
            Err(why) => Some(*why),
            Ok(Some(_)) => self.code().is_none().then_some(Unread::Syntax),
        }
    }
}

impl<'a> Files<'a> {
    pub(super) fn new(sides: &'a Sides<'a>, policy: &'a Policy) -> Self {
        let (read, paths) = Default::default();
        Self { sides, policy, read, paths, budget: Cell::new(MAX_TOTAL_BYTES) }
    }

    pub(super) fn base(&self, path: &RepoPath) -> Result<Rc<File>, GitError> {
        self.file(false, &self.sides.bases[0], path)
    }

    pub(super) fn head(&self, path: &RepoPath) -> Result<Rc<File>, GitError> {
        self.file(true, &self.sides.head, path)
    }

    fn file(&self, is_head: bool, side: &Listing, path: &RepoPath) -> Result<Rc<File>, GitError> {
        let key = (is_head, path.clone());
        if let Some(file) = self.read.borrow().get(&key) {
            return Ok(Rc::clone(file));
        }
        let entry = side.get(path.as_bytes()).filter(|entry| entry.is_file());
        let content = match entry.map(|entry| side.size_of(self.sides.repo, entry)).transpose()? {
            None => Ok(None),
            Some(size) if size > MAX_FILE_BYTES => Err(Unread::Syntax),
            Some(size) if size > self.budget.get() => Err(Unread::Limit),
            Some(size) => {
                self.budget.set(self.budget.get() - size);
                Ok(side.file(self.sides.repo, path.as_bytes())?)
            }
        };
        let file = Rc::new(File { path: path.clone(), content, code: OnceCell::new() });
        self.read.borrow_mut().insert(key, Rc::clone(&file));
        Ok(file)
    }

    /// Those of the head that are in a language with faults.
    fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        let list =
            || self.sides.head.named().map(|(path, _)| path).filter(|path| Language::of(path).is_some());
        self.paths.get_or_init(|| list().collect()).iter()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths().filter(|path| self.policy.is_source(path))
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths().filter(|path| self.policy.tests.matches(path))
    }

    /// The test files that are named after these, or that are in their package of Go.
    pub(super) fn tests_beside<'p>(&self, sources: impl Iterator<Item = &'p RepoPath>) -> BTreeSet<RepoPath> {
        let kin = |path: &str| if path.ends_with(".go") { parent(path) } else { stem(path) }.to_owned();
        let wanted: HashSet<String> = sources.map(|path| kin(path)).collect();
        match wanted.is_empty() {
            true => BTreeSet::new(),
            false => self.tests().filter(|path| wanted.contains(&kin(path))).cloned().collect(),
        }
    }
}

/// What a test's file and its source's have in common. A package's first file goes by its folder.
pub(super) fn stem(path: &str) -> &str {
    let name = file_name(path).split('.').next().unwrap_or_default();
    let name = if matches!(name, "__init__" | "index" | "mod") { file_name(parent(path)) } else { name };
    regex!(r"^(?:test[_-]|_)?(.*?)(?:[_-]tests?)?$")
        .captures(name)
        .and_then(|it| it.get(1))
        .map_or(name, |it| it.as_str())
}
