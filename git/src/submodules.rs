//! Submodules count as part of the tree, at their pinned commits, wherever those have been fetched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git2::Repository;
use mergegate_core::text::decode;
use mergegate_core::{CommitId, Digest, RepoPath, in_config_dir};

use crate::damage;
use crate::error::GitError;
use crate::folder::{Mode, Node};
use crate::ids::{commit_id, oid};
use crate::listing::{Listing, is_safe_path};
use crate::program::Git;
use crate::source::Source;

const MOST_SUBMODULES: usize = 200;
const MOST_NESTING: usize = 4;
const MAX_DECLARATION_BYTES: usize = 1 << 20;

/// A commit of another repository that a tree needs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    /// As `.gitmodules` gives it, so perhaps relative to the top repository.
    pub url: String,
    pub commit: CommitId,
}

struct Declared {
    name: String,
    url: String,
}

/// Where a mirror keeps what it has fetched from `url`.
pub(crate) fn store_of(git_dir: &Path, url: &str) -> PathBuf {
    git_dir.join("modules").join(&*Digest::of(&url))
}

/// Replaces each submodule that is here by its files.
pub(crate) fn graft(repo: &Repository, listing: &mut Listing) -> Result<(), GitError> {
    if Grafting::of(repo, listing)?.met_damage { Err(GitError::DamagedMirror) } else { Ok(()) }
}

/// What `commit` pins and is not here yet. Once those are, they may pin more.
pub fn missing_pins(source: &Source, commit: CommitId) -> Result<BTreeSet<Pin>, GitError> {
    let repo = source.open()?;
    Ok(Grafting::of(&repo, &mut Listing::of_commit(&repo, oid(commit))?)?.missing)
}

/// The URLs in the `.gitmodules` of `commit` itself.
pub fn declared_urls(source: &Source, commit: CommitId) -> Result<BTreeSet<String>, GitError> {
    let repo = source.open()?;
    let declared = declared(&repo, &Listing::of_commit(&repo, oid(commit))?)?;
    Ok(declared.into_values().map(|declared| declared.url).collect())
}

struct Grafting<'a> {
    repo: &'a Repository,
    missing: BTreeSet<Pin>,
    /// Whether one is missing because of damage, and so must not pass for one that was left out.
    met_damage: bool,
    left: usize,
}

impl<'a> Grafting<'a> {
    fn of(repo: &'a Repository, listing: &mut Listing) -> Result<Self, GitError> {
        let mut grafting = Self { repo, missing: BTreeSet::new(), met_damage: false, left: MOST_SUBMODULES };
        if listing.root.size().may_leave_out {
            grafting.graft(listing, repo.path(), &[])?;
        }
        Ok(grafting)
    }

    /// `git_dir` is the repository that `listing` is from, and `within` has the URLs that lead there.
    fn graft(&mut self, listing: &mut Listing, git_dir: &Path, within: &[&str]) -> Result<(), GitError> {
        let mut links: Vec<_> =
            listing.unusual().filter(|(_, entry)| entry.mode == Mode::Submodule).collect();
        // Policy and tasks must not live in a repository that someone else can delete.
        links.retain(|(path, _)| !within.is_empty() || !in_config_dir(&RepoPath::from_git(path)));
        if links.is_empty() || within.len() >= MOST_NESTING {
            return Ok(());
        }
        let declared = declared(self.repo, listing)?;
        for (path, link) in links {
            let found = declared.get(&RepoPath::from_git(&path)).filter(|_| self.left > 0);
            let Some(Declared { name, url }) = found else { continue };
            self.left -= 1;
            let url = &match within.last().filter(|_| url.starts_with("../")) {
                Some(parent) => format!("{}/{url}", parent.trim_end_matches('/')),
                None => url.clone(),
            };
            // A mirror's, or where git itself keeps it in a clone.
            let in_a_clone = is_safe_path(name).then(|| git_dir.join("modules").join(name));
            let in_a_mirror = store_of(self.repo.path(), url);
            let is_damaged = in_a_mirror.is_dir() && !damage::looks_sound(&in_a_mirror);
            let folders = [in_a_mirror.clone()].into_iter().chain(in_a_clone).filter(|_| !is_damaged);
            let mut stores = folders.flat_map(Repository::open_bare);
            let Some(store) = stores.find(|store| store.find_commit(link.id).is_ok()) else {
                self.met_damage |= is_damaged || damage::is_expected(&in_a_mirror, &link.id.to_string());
                self.missing.insert(Pin { url: url.clone(), commit: commit_id(link.id) });
                continue;
            };
            self.repo.odb()?.add_disk_alternate(&store.path().join("objects").to_string_lossy())?;
            let mut files = Listing::of_commit(&store, link.id)?.with_attributes(&store)?;
            self.graft(&mut files, store.path(), &[within, &[url]].concat())?;
            listing.root.set(&path, Some(Node::Folder(files.root)));
            listing.grafted.insert(path);
            listing.stores.extend(files.stores.into_iter().chain([store.path().to_owned()]));
        }
        listing.root.check_limits()
    }
}

/// By path.
fn declared(repo: &Repository, listing: &Listing) -> Result<BTreeMap<RepoPath, Declared>, GitError> {
    const FILE: &[u8] = b".gitmodules";
    let is_small = |entry| listing.size_of(repo, entry).is_ok_and(|size| size <= MAX_DECLARATION_BYTES);
    let bytes = if listing.get(FILE).is_some_and(is_small) { listing.file(repo, FILE)? } else { None };
    // libgit2 reads such a file only from a disk, and would follow its `include` lines. One that git refuses declares nothing.
    let list = |bytes: Vec<u8>| {
        Git::new()?.answer(&["config", "--file=-", "--no-includes", "--null", "--list"], &bytes)
    };
    let listed = bytes.map(list).transpose()?.flatten().unwrap_or_default();
    let listed = decode(&listed);
    let values: BTreeMap<&str, &str> =
        listed.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
    let read = |(key, path): (&&str, &&str)| {
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?.to_owned();
        let url = (*values.get(&*format!("submodule.{name}.url"))?).to_owned();
        Some((path.trim_end_matches('/').into(), Declared { name, url }))
    };
    Ok(values.iter().filter_map(read).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use git2::Oid;

    use super::*;
    use crate::{Mirror, Remote, Wanted};

    fn commit(repo: &Repository, entries: &[(&str, Oid, i32)]) -> Oid {
        let mut tree = repo.treebuilder(None).unwrap();
        entries.iter().for_each(|(name, id, mode)| drop(tree.insert(name, *id, *mode).unwrap()));
        let author = git2::Signature::now("test", "test@example.com").unwrap();
        repo.commit(Some("HEAD"), &author, &author, "", &repo.find_tree(tree.write().unwrap()).unwrap(), &[])
            .unwrap()
    }

    #[test]
    fn a_submodule_that_is_lost_after_its_fetch_is_an_error_and_no_empty_folder() {
        let dir = tempfile::tempdir().unwrap();
        let [top, library] = ["top", "lib"].map(|name| Repository::init_bare(dir.path().join(name)).unwrap());
        let pinned = commit(&library, &[("file", library.blob(b"").unwrap(), 0o100_644)]);
        let declaration =
            top.blob(b"\xEF\xBB\xBF[submodule \"lib\"]\r\nPath = \"lib/\"\r\nurl = lib.git # ours").unwrap();
        let head = commit(&top, &[(".gitmodules", declaration, 0o100_644), ("lib", pinned, 0o160_000)]);
        let fetch = |mirror: &Mirror, from: &Repository, commit: Oid| {
            let remote = Remote {
                url: from.path().display().to_string(),
                user: String::new(),
                password: String::new(),
            };
            mirror.fetch(&remote, &Wanted { commit: commit_id(commit), reference: "HEAD".into() }).unwrap();
        };
        let mirror = Mirror::new(dir.path(), 1);
        let store = mirror.submodule("lib.git");
        let has_its_file =
            || Listing::of(&mirror.source().open()?, commit_id(head)).map(|files| files.has(b"lib/file"));
        fetch(&mirror, &top, head);
        assert!(!has_its_file().unwrap());
        fetch(&store, &library, pinned);
        fs::remove_dir_all(store.source().git_dir.join("objects")).unwrap();
        assert!(matches!(has_its_file(), Err(GitError::DamagedMirror)));
        fetch(&store, &library, pinned);
        assert!(has_its_file().unwrap());
    }
}
