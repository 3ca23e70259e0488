//! A `.git` for one commit: that commit, its recent history, and nothing else of the repository.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use git2::{Oid, Repository, RepositoryInitOptions};
use mergegate_core::CommitId;

use crate::damage;
use crate::error::{GitError, without_folders};
use crate::ids::oid;
use crate::listing::Listing;
use crate::program::{Git, TIMEOUT};

const COMMITS_OF_HISTORY: usize = 100;

/// Fills the empty folder `root` with a `.git`. It has no branch, tag or remote: those could move.
/// `base` is in it too, however far back it lies.
pub fn export_git(
    repo: &Repository,
    commit: CommitId,
    base: Option<CommitId>,
    root: &Path,
) -> Result<(), GitError> {
    let head = oid(commit);
    let (mut commits, mut known) = (vec![repo.find_commit(head)?], HashSet::from([head]));
    let mut shallow = String::new();
    // Held, so that the next one is read only where it differs.
    let mut last_tree = Listing::of_commit(repo, head)?;
    let mut next = 0;
    while let Some(commit) = commits.get(next).cloned() {
        next += 1;
        let parents: Vec<_> = commit.parents().filter(|parent| !known.contains(&parent.id())).collect();
        // A shallow clone hides the parents that the object itself still names.
        let headers = commit.raw_header_bytes().split(|byte| *byte == b'\n');
        let named = headers.filter(|line| line.starts_with(b"parent ")).count();
        // Packing walks every path, so a tree past the limits would never be finished.
        let mut is_sound = |parent: &git2::Commit<'_>| {
            Listing::of_commit(repo, parent.id()).map(|tree| last_tree = tree).is_ok()
        };
        if commits.len() + parents.len() > COMMITS_OF_HISTORY
            || commit.parents().count() < named
            || !parents.iter().all(&mut is_sound)
        {
            shallow += &format!("{}\n", commit.id());
        } else {
            known.extend(parents.iter().map(git2::Commit::id));
            commits.extend(parents);
        }
    }
    drop(last_tree);
    let base = base.map(oid).filter(|base| !known.contains(base));
    base.map(|base| Listing::of_commit(repo, base)).transpose()?;
    shallow.extend(base.map(|base| format!("{base}\n")));
    let exported = Repository::init_opts(root, RepositoryInitOptions::new().external_template(false))?;
    if !shallow.is_empty() {
        fs::write(exported.path().join("shallow"), shallow)?;
    }
    pack(repo, [head].into_iter().chain(base), exported.path())?;
    fs::write(exported.path().join("HEAD"), format!("{head}\n"))?;
    // A new handle, which has not seen the alternate.
    let exported = Repository::open(root)?;
    let mut index = exported.index()?;
    index.read_tree(&exported.find_commit(head)?.tree()?)?;
    Ok(index.write()?)
}

/// Copies all that `tips` lead to, as far as the `shallow` file in `git_dir`. libgit2 would hold each blob whole.
fn pack(repo: &Repository, tips: impl Iterator<Item = Oid>, git_dir: &Path) -> Result<(), GitError> {
    let alternates = git_dir.join("objects/info/alternates");
    fs::write(&alternates, repo.path().join("objects").as_os_str().as_encoded_bytes())?;
    let git = Git::on(git_dir)?.in_little_memory().set("pack.threads", "1").set("pack.useBitmaps", "false");
    let name = git_dir.join("objects/pack/pack");
    let arguments = ["pack-objects", "--quiet", "--revs", &name.to_string_lossy()];
    let tips: String = tips.map(|tip| format!("{tip}\n")).collect();
    if let Err(error) = git.pipe(&arguments, tips.as_bytes(), &mut io::sink(), TIMEOUT) {
        damage::suspect(repo.path(), &error.to_string());
        let why =
            format!("cannot copy the history for `git = true`: {}", without_folders(&error.to_string()));
        return Err(io::Error::other(why).into());
    }
    Ok(fs::remove_file(alternates)?)
}
