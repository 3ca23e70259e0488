//! Every fetch adds a pack to a mirror. This merges them.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use crate::damage;
use crate::program::Git;

const MOST_PACKS: usize = 50;
const REFS_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Also forgets the heads that have not moved for a month. One that is needed again is fetched again.
pub fn compact(git_dir: &Path) -> io::Result<()> {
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

    let _in_use = damage::keep_in_place(git_dir)?;
    let mut git = Git::on(git_dir)?;
    git.use_little_memory();
    for key in ["gc.packRefs", "gc.writeCommitGraph", "repack.writeBitmaps"] {
        git.set(key, "false");
    }
    git.set("pack.threads", "1");
    let said = git.run(&["gc", "--quiet"], TIMEOUT)?;
    said.succeeded.then_some(()).ok_or_else(|| io::Error::other(said.text))
}
