//! Every fetch adds a pack to a mirror, and libgit2 cannot merge them. `git` can, where it is installed.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

const MOST_PACKS: usize = 50;
const REFS_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Also forgets the heads that have not moved for a month. One that is needed again is fetched again.
pub(crate) fn compact(git_dir: &Path) -> io::Result<()> {
    let entries = |folder: &str| fs::read_dir(git_dir.join(folder)).into_iter().flatten().flatten();
    if entries("objects/pack").filter(|file| file.path().extension().is_some_and(|end| end == "pack")).count()
        <= MOST_PACKS
    {
        return Ok(());
    }
    let is_old = |file: &fs::DirEntry| {
        file.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > REFS_KEPT_FOR))
    };
    entries("refs/known").filter(is_old).try_for_each(|file| fs::remove_file(file.path()))?;

    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH"))
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.arg("--git-dir").arg(git_dir);
    for setting in
        ["gc.packRefs=false", "gc.writeCommitGraph=false", "repack.writeBitmaps=false", "pack.threads=1"]
    {
        git.args(["-c", setting]);
    }
    let mut git = git
        .args(["gc", "--quiet"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let started = Instant::now();
    while started.elapsed() < TIMEOUT {
        match git.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(format!("`git gc` ended with {status}"))),
            None => std::thread::sleep(Duration::from_millis(100)),
        }
    }
    git.kill().and_then(|()| git.wait()).and(Err(io::Error::other("`git gc` took too long")))
}
