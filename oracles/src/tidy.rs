//! Keeps the data folder under its limit. All that it removes can be fetched or run again, or is a log.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use mergegate_git::compact;
use mergegate_sandbox::folders::{self, Scratch, disk_usage, folders_by_age};
use mergegate_sandbox::store::Kind;

use crate::local::forget_old_results;
use crate::run_folder::forget_old_runs;
use crate::stores;

const RUN_FOLDERS_KEPT: usize = 2000;

enum Removable {
    Kept(Kind, String),
    Folder(PathBuf),
}

/// Removes what has expired. Then, while the folder is over `limit`, whatever has been idle the longest.
/// A mirror may go only if `is_idle` says so of its repository. Returns the size that is left.
pub fn tidy(data_dir: &Path, limit: ByteSize, is_idle: impl Fn(u64) -> bool) -> ByteSize {
    Scratch::remove_abandoned(data_dir);
    forget_old_results(data_dir);
    for runs in ["runs", "local-runs"] {
        forget_old_runs(&data_dir.join(runs), RUN_FOLDERS_KEPT);
    }
    stores::ALL.iter().for_each(|kind| kind.within(data_dir).remove_expired());
    for (mirror, _) in folders_by_age(&data_dir.join("mirrors")) {
        if let Err(error) = compact(&mirror) {
            tracing::warn!(mirror = %mirror.display(), %error, "could not compact a mirror");
        }
    }
    let mut used = disk_usage(data_dir);
    if used <= limit.as_u64() {
        return ByteSize(used);
    }
    let mut removable: Vec<(Duration, Removable)> = Vec::new();
    for kind in stores::ALL {
        removable.extend(
            kind.within(data_dir).names().into_iter().map(|(name, idle)| (idle, Removable::Kept(kind, name))),
        );
    }
    let is_idle_mirror = |(path, _): &(PathBuf, Duration)| {
        path.file_stem().and_then(|id| id.to_str()?.parse().ok()).is_some_and(&is_idle)
    };
    let mirrors = folders_by_age(&data_dir.join("mirrors")).into_iter().filter(is_idle_mirror);
    let others = ["runs", "local-runs", "passes", "artifacts"]
        .into_iter()
        .flat_map(|name| folders_by_age(&data_dir.join(name)));
    removable.extend(mirrors.chain(others).map(|(path, idle)| (idle, Removable::Folder(path))));
    removable.sort_by_key(|(idle, _)| *idle);

    while let Some((_, next)) = removable.pop().filter(|_| used > limit.as_u64()) {
        let freed = match next {
            Removable::Kept(kind, name) => {
                let store = kind.within(data_dir);
                let size = disk_usage(&store.path(&name));
                store.remove_unless_in_use(&name);
                size.saturating_sub(disk_usage(&store.path(&name)))
            }
            Removable::Folder(path) => {
                // Under another name first: half a mirror would claim commits whose files it has lost.
                let (size, doomed) = (disk_usage(&path), path.with_extension("gone"));
                std::fs::rename(&path, &doomed).map_or(0, |()| {
                    folders::remove(&doomed);
                    size
                })
            }
        };
        used = used.saturating_sub(freed);
    }
    ByteSize(used)
}
