//! What differs between `HEAD` and the working tree. libgit2 decides, but its walk of a large tree is slow,
//! so it is asked only about the paths whose state on disk is not as the index noted it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, Repository, StatusOptions, StatusShow};

use super::GitError;

/// With more, one walk of everything is no slower.
const MOST_SUSPECTS: usize = 2000;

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
    let mut paths = status(repo, StatusShow::Index, &[])?;
    match suspects(root, &repo.index()?).filter(|suspects| suspects.len() <= MOST_SUSPECTS) {
        Some(suspects) if suspects.is_empty() => {}
        suspects => paths.extend(status(repo, StatusShow::Workdir, &suspects.unwrap_or_default())?),
    }
    Ok(paths.into_iter().collect())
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
    let mut suspects = Vec::new();
    for (folder, Folder { names: mut unseen, witness }) in by_folder(&entries) {
        let before = suspects.len();
        let path_of =
            |name: &[u8]| if folder.is_empty() { name.to_vec() } else { [folder, name].join(&b'/') };
        for found in fs::read_dir(root.join(OsStr::from_bytes(folder))).into_iter().flatten() {
            let found = found.ok()?;
            let name = found.file_name();
            let is_as_noted = match unseen.remove(name.as_bytes()) {
                Some(Tracked::Folder) => found.file_type().is_ok_and(|kind| kind.is_dir()),
                Some(Tracked::File(entry)) => {
                    found.metadata().is_ok_and(|now| is_unchanged(entry, &now, written))
                }
                None => name == ".git",
            };
            suspects.extend((!is_as_noted).then(|| path_of(name.as_bytes())));
        }
        suspects.extend(unseen.into_keys().map(path_of));
        suspects.extend(witness.filter(|_| suspects.len() > before).map(<[u8]>::to_vec));
    }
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
        ln -s top link && git add . && git -c user.name=test -c user.email=test@localhost commit -qm Start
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
    fn it_finds_what_a_walk_of_everything_finds() {
        let cases: &[(&str, &[&str])] = &[
            ("", &[]),
            ("touch top a/one a/b/new.log; mkdir a/empty", &[]),
            ("sleep 0.05; echo 2 >a/b/c/three", &["a/b/c/three"]),
            ("echo 22 >'a/[x]*'", &["a/[x]*"]),
            ("echo 22 >top; git add top", &["top"]),
            ("git mv top a/moved", &["a/moved", "top"]),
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
