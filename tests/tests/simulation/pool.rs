//! The few real commits that every story is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock};

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Repository, Signature, Time};
use mergegate_core::CommitId;

pub const POLICY: &str = ".mergegate/policy.toml";

macro_rules! policy {
    ($keys:literal, $oracles:literal) => {
        concat!(
            "version = 1\n",
            $keys,
            "waivers = ['owner']\nprotected = ['guarded']\nunchecked = ['docs']\n",
            "[[oracle]]\nid = 'unit'\nrun = '! grep -q broken state'\n",
            $oracles
        )
    };
}

pub const PLAIN: &str = policy!("approvers = ['owner', 'deputy']\n", "");
pub const SHADOW: &str = policy!("mode = 'shadow'\napprovers = ['owner', 'deputy']\n", "");
pub const STRICT: &str =
    policy!("approvers = ['owner']\n", "[[oracle]]\nid = 'tidy'\nrun = '! grep -q untidy state'\n");
pub const MERGING: &str = policy!("test = 'merge'\napprovers = ['owner', 'deputy']\n", "");
pub const INVALID: &str = "this is no policy\n";

const TASK: (&str, &str) =
    (".mergegate/tasks/feature.toml", "title = 'Add the feature'\nverification_cmd = 'test -f feature'\n");

type Edits = &'static [(&'static str, &'static str)];
type Files = BTreeMap<&'static str, &'static str>;

/// Each commit's name, its parent, and the files that it writes.
const COMMITS: &[(&str, &str, Edits)] = &[
    ("root", "", &[(POLICY, PLAIN), TASK, ("state", "fine"), ("guarded", "old")]),
    ("strict", "root", &[(POLICY, STRICT)]),
    ("shadow", "root", &[(POLICY, SHADOW)]),
    ("merging", "root", &[(POLICY, MERGING)]),
    ("invalid", "root", &[(POLICY, INVALID)]),
    ("has-feature", "root", &[("feature", "")]),
    ("has-breakage", "root", &[("state", "broken long ago")]),
    ("better", "root", &[("state", "better")]),
    ("untidy", "root", &[("state", "untidy")]),
    ("broken", "root", &[("state", "broken")]),
    ("guarded", "root", &[("guarded", "new")]),
    ("guarded-again", "guarded", &[("state", "better")]),
    ("guarded-otherwise", "root", &[("guarded", "other")]),
    ("on-feature", "has-feature", &[("state", "better")]),
    ("on-breakage", "has-breakage", &[("docs", "")]),
    ("enforces", "shadow", &[(POLICY, PLAIN)]),
];

/// What branches and pull requests can point at. The more often one is listed, the likelier it is.
pub const MAIN_TIPS: &[&str] = &[
    "root",
    "root",
    "has-feature",
    "has-feature",
    "merging",
    "merging",
    "strict",
    "strict",
    "shadow",
    "shadow",
    "invalid",
];
pub const RELEASE_TIPS: &[&str] = &["root", "has-feature", "has-breakage", "guarded", "shadow"];
pub const HEADS: &[&str] = &[
    "better",
    "untidy",
    "untidy",
    "broken",
    "guarded",
    "guarded-again",
    "guarded-again",
    "guarded-otherwise",
    "on-feature",
    "on-feature",
    "on-breakage",
    "enforces",
];

struct Pool {
    repo: Repository,
    by_name: BTreeMap<String, Commit>,
}

static POOL: OnceLock<Mutex<Pool>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit(&'static Facts);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Facts {
    id: CommitId,
    name: String,
    ancestors: BTreeSet<Commit>,
    files: Files,
}

fn pool() -> MutexGuard<'static, Pool> {
    POOL.get().unwrap().lock().unwrap()
}

/// Writes them all to a new bare repository.
pub fn build(git_dir: &Path) {
    POOL.get_or_init(|| {
        Mutex::new(Pool { repo: Repository::init_bare(git_dir).unwrap(), by_name: BTreeMap::new() })
    });
    for (name, parent, edits) in COMMITS {
        let parent = (!parent.is_empty()).then(|| Commit::named(parent));
        let mut files = parent.map(|parent| parent.0.files.clone()).unwrap_or_default();
        files.extend(edits.iter().copied());
        Commit::write(name, parent.as_slice(), files);
    }
}

impl Commit {
    fn write(name: &str, parents: &[Self], files: Files) -> Self {
        let Pool { repo, by_name } = &mut *pool();
        *by_name.entry(name.into()).or_insert_with(|| {
            let mut update = TreeUpdateBuilder::new();
            for (path, content) in &files {
                update.upsert(*path, repo.blob(content.as_bytes()).unwrap(), FileMode::Blob);
            }
            let empty = repo.find_tree(repo.treebuilder(None).unwrap().write().unwrap()).unwrap();
            let tree = repo.find_tree(update.create_updated(repo, &empty).unwrap()).unwrap();
            let author =
                Signature::new("contributor", "contributor@example.invalid", &Time::new(0, 0)).unwrap();
            let found: Vec<_> = parents
                .iter()
                .map(|parent| repo.find_commit(parent.id().parse().unwrap()).unwrap())
                .collect();
            let id = repo.commit(None, &author, &author, name, &tree, &Vec::from_iter(&found)).unwrap();
            let ancestors = parents.iter().flat_map(|parent| parent.history()).collect();
            Self(Box::leak(Box::new(Facts {
                id: id.to_string().parse().unwrap(),
                name: name.into(),
                ancestors,
                files,
            })))
        })
    }

    pub fn named(name: &str) -> Self {
        pool().by_name[name]
    }

    pub fn with_id(id: &str) -> Self {
        *pool().by_name.values().find(|commit| commit.0.id.as_str() == id).unwrap()
    }

    pub fn id(self) -> CommitId {
        self.0.id
    }

    pub fn file(self, path: &str) -> Option<&'static str> {
        self.0.files.get(path).copied()
    }

    fn history(self) -> impl Iterator<Item = Self> {
        self.0.ancestors.iter().copied().chain([self])
    }

    pub fn contains(self, other: Self) -> bool {
        self.history().any(|commit| commit.0.id == other.0.id)
    }

    pub fn merge_base(self, other: Self) -> Self {
        self.history()
            .filter(|commit| other.contains(*commit))
            .max_by_key(|commit| commit.0.ancestors.len())
            .unwrap()
    }

    /// No commit removes a file.
    pub fn changed_since(self, base: Self) -> BTreeSet<&'static str> {
        self.0.files.keys().copied().filter(|path| self.file(path) != base.file(path)).collect()
    }

    /// `None` if they conflict.
    pub fn merged_into(self, target: Self) -> Option<Self> {
        let base = self.merge_base(target);
        let mut files = target.0.files.clone();
        for path in self.changed_since(base) {
            if target.file(path) != base.file(path) && target.file(path) != self.file(path) {
                return None;
            }
            files.insert(path, self.file(path)?);
        }
        Some(Self::write(&format!("{target:?}+{self:?}"), &[target, self], files))
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}
