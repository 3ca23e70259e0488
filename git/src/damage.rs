//! Notices that a mirror is damaged, and empties it so that it is fetched again.
//!
//! Nothing is removed on suspicion alone: any commit can make a read fail, and other jobs use the mirror too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use git2::ErrorClass;

use crate::program::{Git, TIMEOUT};

const CONFIG: &str = "[core]\n\tbare = true\n\trepositoryformatversion = 0\n[mergegate]\n\tmirror = true\n";
const HEAD: &str = "ref: refs/heads/main\n";
/// A file that says that a read has failed since the mirror was last verified.
const SUSPECT_MARK: &str = "is-suspect";
/// In a submodule's store, a folder with a file for each pinned commit that has arrived.
const ARRIVED: &str = "arrived";
const CHECKSUM_BYTES: usize = 20;

/// Returns whether this is a mirror whose storage has failed. It is then verified before its next use.
pub(crate) fn note(git_dir: &Path, error: &git2::Error) -> bool {
    // libgit2 gives no class to a packed object that inflates to the wrong size.
    matches!(error.class(), ErrorClass::Odb | ErrorClass::Zlib | ErrorClass::None)
        && suspect(git_dir, error.message())
}

/// Returns whether this is a mirror. Any other repository is left alone.
pub(crate) fn suspect(git_dir: &Path, why: &str) -> bool {
    let is_mirror = holds(&git_dir.join("config"), CONFIG);
    if is_mirror {
        let marked = fs::write(git_dir.join(SUSPECT_MARK), "").is_ok();
        tracing::warn!(mirror = %git_dir.display(), why, marked, "could not read from a mirror");
    }
    is_mirror
}

/// As far as that is cheap to tell.
pub(crate) fn looks_sound(git_dir: &Path) -> bool {
    restore_layout(git_dir).is_ok()
        && !git_dir.join(SUSPECT_MARK).exists()
        && indexes(git_dir).all(fits_its_pack)
}

/// Makes an existing folder a bare repository, and puts back the files that are the same in every mirror.
pub(crate) fn restore_layout(git_dir: &Path) -> io::Result<()> {
    for folder in ["objects", "objects/pack", "refs"].map(|name| git_dir.join(name)) {
        fs::create_dir(&folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    for (name, content) in [("config", CONFIG), ("HEAD", HEAD)] {
        if !holds(&git_dir.join(name), content) {
            let mut file = tempfile::NamedTempFile::new_in(git_dir)?;
            file.write_all(content.as_bytes())?;
            file.persist(git_dir.join(name))?;
        }
    }
    Ok(())
}

/// Notes whether a submodule's store should have a commit. One that it lacks is otherwise just left out.
pub(crate) fn expect(store: &Path, commit: &str, has_arrived: bool) -> io::Result<()> {
    let mark = store.join(ARRIVED).join(commit);
    match has_arrived {
        true => fs::create_dir_all(store.join(ARRIVED)).and_then(|()| fs::write(mark, "")),
        false => remove(&mark),
    }
}

pub(crate) fn is_expected(store: &Path, commit: &str) -> bool {
    store.join(ARRIVED).join(commit).exists()
}

/// While this is held, the mirror is not emptied. A fetch would otherwise leave out what has just gone.
pub(crate) fn keep_in_place(git_dir: &Path) -> io::Result<File> {
    let folder = File::open(git_dir)?;
    folder.lock_shared().map(|()| folder)
}

/// Verifies a mirror and its submodules, and empties those that are damaged. Returns whether the mirror was.
/// `commits` may be in it with no ref that leads to them.
pub(crate) fn mend(git_dir: &Path, commits: &[&str]) -> io::Result<bool> {
    for store in fs::read_dir(git_dir.join("modules")).into_iter().flatten().flatten() {
        mend(&store.path(), &[])?;
    }
    restore_layout(git_dir)?;
    let was_damaged = is_damaged(git_dir, commits)?;
    if was_damaged {
        let alone = File::open(git_dir)?;
        alone.lock()?;
        // Another thread may have mended it meanwhile, or `git gc` was moving its packs.
        if is_damaged(git_dir, commits)? {
            tracing::warn!(mirror = %git_dir.display(), "a mirror is damaged, and is fetched again");
            empty(git_dir)?;
        }
    }
    remove(&git_dir.join(SUSPECT_MARK)).map(|()| was_damaged)
}

/// These are the tests that each fetch has passed, so only later damage can fail them.
fn is_damaged(git_dir: &Path, commits: &[&str]) -> io::Result<bool> {
    let fails = |arguments: &[&str]| {
        Git::on(git_dir)?.in_little_memory().run(arguments, TIMEOUT).map(|said| !said.succeeded)
    };
    if !indexes(git_dir).all(fits_its_pack)
        || fails(&[&["rev-list", "--objects", "--quiet", "--all"], commits].concat())?
    {
        return Ok(true);
    }
    for index in indexes(git_dir) {
        if fails(&["verify-pack", "--", &std::path::absolute(index)?.to_string_lossy()])? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Each folder goes in one step, the refs first: half a mirror would claim commits whose files it has lost.
fn empty(git_dir: &Path) -> io::Result<()> {
    remove(&git_dir.join("packed-refs"))?;
    let doomed = git_dir.join("damaged");
    for name in ["refs", "objects"] {
        remove(&doomed)?;
        fs::rename(git_dir.join(name), &doomed)?;
    }
    remove(&doomed)?;
    restore_layout(git_dir)
}

fn indexes(git_dir: &Path) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(git_dir.join("objects/pack")).into_iter().flatten().flatten();
    let named = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"pack-"));
    named.map(|file| file.path()).filter(|path| path.extension().is_some_and(|end| end == "idx"))
}

/// A pack ends with its checksum, which its index repeats just before its own.
fn fits_its_pack(index: PathBuf) -> bool {
    let checksum = |path: &Path, from_the_end: usize| {
        let (file, mut bytes) = (File::open(path)?, [0; CHECKSUM_BYTES]);
        let start = file.metadata()?.len().saturating_sub(from_the_end as u64);
        file.read_exact_at(&mut bytes, start).map(|()| bytes)
    };
    match (checksum(&index, 2 * CHECKSUM_BYTES), checksum(&index.with_extension("pack"), CHECKSUM_BYTES)) {
        (Ok(noted), Ok(found)) => noted == found,
        _ => !index.exists(),
    }
}

fn holds(file: &Path, content: &str) -> bool {
    fs::read(file).is_ok_and(|found| found == content.as_bytes())
}

/// A file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
}
