//! What differs between `HEAD` and the working tree. libgit2 decides, but its walk of a large tree is slow,
//! so it is asked only about the paths whose state on disk is not as the index noted it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::{fs, iter, thread};

use git2::{Index, IndexEntry, IndexTime, Odb, Repository, StatusOptions, StatusShow};

use super::GitError;

/// With more, one walk of everything is no slower.
const MOST_SUSPECTS: usize = 2000;
const MOST_THREADS: usize = 4;

/// What the index has under a name in a folder.
enum Tracked<'a> {
    File(&'a IndexEntry),
    Folder,
}

#[derive(Default)]
struct Folder<'a> {
    names: HashMap<&'a [u8], Tracked<'a>>,
    /// Any tracked path below it. Unless asked about one, libgit2 takes the whole folder for untracked.
    witness: Option<&'a [u8]>,
}

/// Changed and untracked paths that git does not ignore, in order.
pub(super) fn uncommitted_paths(repo: &Repository) -> Result<Vec<String>, GitError> {
    let Some(root) = repo.workdir() else { return Ok(Vec::new()) };
    let mut index = repo.index()?;
    let mut paths = match is_known_to_be_head(repo, &mut index) {
        true => BTreeSet::new(),
        false => status(repo, StatusShow::Index, &[])?,
    };
    match suspects(root, &index).filter(|suspects| suspects.len() <= MOST_SUSPECTS) {
        Some(suspects) if suspects.is_empty() => {}
        suspects => paths.extend(status(repo, StatusShow::Workdir, &suspects.unwrap_or_default())?),
    }
    Ok(paths.into_iter().collect())
}

/// After a commit or a checkout, the index remembers its tree. Otherwise this write fails, for want of a store.
fn is_known_to_be_head(repo: &Repository, index: &mut Index) -> bool {
    let remembered =
        Odb::new().and_then(Repository::from_odb).and_then(|nowhere| index.write_tree_to(&nowhere));
    remembered.is_ok_and(|tree| {
        repo.head().and_then(|head| head.peel_to_commit()).is_ok_and(|head| head.tree_id() == tree)
    })
}

/// Of the paths in `only` and what is below them. If there are none, of everything.
fn status(repo: &Repository, show: StatusShow, only: &[Vec<u8>]) -> Result<BTreeSet<String>, GitError> {
    let mut options = StatusOptions::new();
    options.show(show).include_untracked(true).exclude_submodules(true).disable_pathspec_match(true);
    for path in only {
        options.pathspec(path.as_slice());
    }
    let statuses = repo.statuses(Some(&mut options))?;
    Ok(statuses.iter().map(|status| String::from_utf8_lossy(status.path_bytes()).into_owned()).collect())
}

/// The paths that may have changed. `None` if that cannot be told.
fn suspects(root: &Path, index: &Index) -> Option<Vec<Vec<u8>>> {
    let index_file = fs::metadata(index.path()?).ok()?;
    let written = (index_file.mtime(), index_file.mtime_nsec());
    let entries: Vec<IndexEntry> = index.iter().collect();
    let unread = Mutex::new(by_folder(&entries).into_iter());
    let look = || {
        let folders = iter::from_fn(|| unread.lock().unwrap_or_else(PoisonError::into_inner).next());
        folders.map(|(path, folder)| suspects_in(root, path, folder, written)).collect::<Option<Vec<_>>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    thread::scope(|scope| {
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, look).ok()).collect();
        let mut found = look()?;
        for other in others {
            found.extend(other.join().ok()??);
        }
        Some(found.concat())
    })
}

fn suspects_in(
    root: &Path,
    path: &[u8],
    folder: Folder<'_>,
    index_written: (i64, i64),
) -> Option<Vec<Vec<u8>>> {
    let path_of = |name: &[u8]| if path.is_empty() { name.to_vec() } else { [path, name].join(&b'/') };
    let (mut unseen, mut suspects) = (folder.names, Vec::new());
    for found in fs::read_dir(root.join(OsStr::from_bytes(path))).into_iter().flatten() {
        let found = found.ok()?;
        let name = found.file_name();
        let is_as_noted = match unseen.remove(name.as_bytes()) {
            Some(Tracked::Folder) => found.file_type().is_ok_and(|kind| kind.is_dir()),
            Some(Tracked::File(entry)) => {
                found.metadata().is_ok_and(|now| is_unchanged(entry, &now, index_written))
            }
            None => name == ".git",
        };
        suspects.extend((!is_as_noted).then(|| path_of(name.as_bytes())));
    }
    suspects.extend(unseen.into_keys().map(path_of));
    suspects.extend(folder.witness.filter(|_| !suspects.is_empty()).map(<[u8]>::to_vec));
    Some(suspects)
}

fn by_folder(entries: &[IndexEntry]) -> HashMap<&[u8], Folder<'_>> {
    let mut folders = HashMap::from([(&[][..], Folder::default())]);
    for entry in entries {
        let (mut path, mut tracked) = (entry.path.as_slice(), Tracked::File(entry));
        loop {
            let (parent, name) = split(path);
            let folder = folders.entry(parent).or_default();
            folder.names.insert(name, tracked);
            if parent.is_empty() || folder.witness.replace(&entry.path).is_some() {
                break;
            }
            (path, tracked) = (parent, Tracked::Folder);
        }
    }
    folders
}

/// The folder, and the name in it.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = path.rsplitn(2, |byte| *byte == b'/');
    let name = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), name)
}

/// A file that is no older than the index could have changed again without its time moving.
fn is_unchanged(entry: &IndexEntry, now: &fs::Metadata, index_written: (i64, i64)) -> bool {
    let noted = |time: IndexTime| (i64::from(time.seconds()), i64::from(time.nanoseconds()));
    noted(entry.mtime) == (now.mtime(), now.mtime_nsec())
        && noted(entry.ctime) == (now.ctime(), now.ctime_nsec())
        && noted(entry.mtime) < index_written
        && u64::from(entry.file_size) == now.size()
        && (now.is_symlink() || entry.mode & 0o170_100 == now.mode() & 0o170_100)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The index is dated ahead, so that no file is suspect for being as new as it.
    const START: &str = "git init -q . && mkdir -p a/b/c only/deep && echo '*.log' >.gitignore
        for file in top a/one a/b/two a/b/c/three only/deep/four 'a/[x]*'; do echo 1 >\"$file\"; done
        ln -s top link && git add .
        git config user.name test && git config user.email test@localhost && git commit -qm Start
        touch -d '1 hour' .git/index";

    fn after(change: &str) -> (tempfile::TempDir, Repository) {
        let dir = tempfile::tempdir().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{START}\n{change}")]).current_dir(&dir);
        assert!(shell.env("GIT_CONFIG_GLOBAL", "/dev/null").status().unwrap().success(), "{change}");
        let repo = Repository::open(&dir).unwrap();
        (dir, repo)
    }

    #[test]
    fn only_what_was_touched_is_suspect() {
        for (change, expected) in [("", &[][..]), ("echo 22 >top", &[b"top".to_vec()])] {
            let (dir, repo) = after(change);
            assert_eq!(suspects(dir.path(), &repo.index().unwrap()).unwrap(), expected);
        }
    }

    #[test]
    fn a_committed_index_needs_no_comparison_and_a_staged_one_writes_no_tree() {
        let (_dir, repo) = after("");
        assert!(is_known_to_be_head(&repo, &mut repo.index().unwrap()));
        let (_dir, repo) = after("echo 22 >top; git add top");
        let objects = || walkdir::WalkDir::new(repo.path().join("objects")).into_iter().count();
        let before = objects();
        assert!(!is_known_to_be_head(&repo, &mut repo.index().unwrap()));
        assert_eq!(objects(), before);
    }

    #[test]
    fn it_finds_what_a_walk_of_everything_finds() {
        let cases: &[(&str, &[&str])] = &[
            ("", &[]),
            ("touch top a/one a/b/new.log; mkdir a/empty", &[]),
            ("sleep 0.05; echo 2 >a/b/c/three", &["a/b/c/three"]),
            ("echo 22 >'a/[x]*'", &["a/[x]*"]),
            ("echo 22 >top; git add top", &["top"]),
            ("git mv top a/moved", &["a/moved", "top"]),
            ("echo 22 >top; git commit -qam Next; git reset -q --soft HEAD~", &["top"]),
            ("touch a/new; git add --intent-to-add a/new", &["a/new"]),
            ("git rm -q --cached a/one", &["a/one"]),
            ("chmod +x a/one", &["a/one"]),
            ("ln -sf a/one link", &["link"]),
            ("touch new only/new", &["new", "only/new"]),
            ("mkdir -p a/new/deep; touch a/new/deep/file", &["a/new/"]),
            ("touch a/b/c/new; rm a/b/c/three", &["a/b/c/new", "a/b/c/three"]),
            ("touch '!top' '#new' ' a' 'b\\c'", &[" a", "!top", "#new", "b\\c"]),
            ("rm a/one", &["a/one"]),
            ("rm -r only", &["only/deep/four"]),
            ("rm -r only; touch only", &["only", "only/deep/four"]),
            ("mv only .git/only; ln -s .git/only only", &["only", "only/deep/four"]),
            ("rm top; mkdir top; touch top/file", &["top", "top/"]),
            ("git update-index --assume-unchanged top; echo 22 >top", &[]),
            ("seq -f a/%.0f.log 2001 | xargs touch; echo 22 >top", &["top"]),
        ];
        for (change, expected) in cases {
            let (_dir, repo) = after(change);
            assert_eq!(uncommitted_paths(&repo).unwrap(), *expected, "{change}");
            let of_everything = status(&repo, StatusShow::IndexAndWorkdir, &[]).unwrap();
            assert!(of_everything.iter().eq(expected.iter()), "{change}: {of_everything:?}");
        }
    }
}
