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
    let is_pack = |file: &fs::DirEntry| file.path().extension().is_some_and(|end| end == "pack");
    if entries("objects/pack").filter(is_pack).count() <= MOST_PACKS {
        return Ok(());
    }
    let age = |file: &fs::DirEntry| file.metadata().ok()?.modified().ok()?.elapsed().ok();
    let mut old = entries("refs/known").filter(|file| age(file) > Some(REFS_KEPT_FOR));
    old.try_for_each(|file| fs::remove_file(file.path()))?;

    let _in_use = damage::keep_in_place(git_dir)?;
    let git = Git::on(git_dir)?.in_little_memory().set("pack.threads", "1").set("gc.packRefs", "false");
    let git = git.set("gc.writeCommitGraph", "false").set("repack.writeBitmaps", "false");
    git.pipe(&["gc", "--quiet"], b"", &mut io::sink(), TIMEOUT)
}
