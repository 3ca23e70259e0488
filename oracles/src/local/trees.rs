//! Gives a run its tree without a checkout: only what differs is written, over a whole tree that is kept.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mergegate_core::{CommitId, Digest};
use mergegate_git::{Checkout, GitError, Listing, Mode, folders_above};
use mergegate_sandbox::Workspace;
use mergegate_sandbox::store::{BOOT, Kept};
use rustix::fs::{CWD, FileType, mknodat};

use super::JobRun;
use super::layers::Layer;
use crate::assemble::as_seen;
use crate::stores;

/// Below this, writing every file is as quick as mounting an overlay.
const SMALLEST_KEPT_TREE: usize = 100;
const TREES_TRIED: usize = 4;

/// A workspace, and the folders that lie beneath its tree, topmost first.
pub(super) struct Laid {
    pub(super) workspace: Workspace,
    pub(super) beneath: Vec<PathBuf>,
    /// A folder that lies beneath its home.
    pub(super) home: Option<PathBuf>,
    pub(super) kept: Vec<Kept>,
}

impl From<Workspace> for Laid {
    fn from(workspace: Workspace) -> Self {
        Self { workspace, beneath: Vec::new(), home: None, kept: Vec::new() }
    }
}

impl JobRun<'_> {
    pub(super) fn checkout<'a>(&'a self, listing: &'a Listing, written_at: SystemTime) -> Checkout<'a> {
        Checkout { repo: &self.repo, listing, limit: self.machine.sandbox.limits().disk, written_at }
    }

    pub(super) fn check_out(
        &self,
        listing: &Listing,
        with_content: impl Fn(&str) -> bool,
    ) -> Result<Workspace, GitError> {
        let workspace = Workspace::new(&self.machine.data_dir)?;
        self.checkout(listing, SystemTime::now()).write_all(&workspace.tree(), with_content)?;
        Ok(workspace)
    }

    /// The run sees the same files, with one time on all of them, whichever kept tree lies beneath.
    pub(super) fn lay(&self, files: &Listing, layer: Option<&Layer>) -> Result<Laid, GitError> {
        if self.machine.sandbox.has_overlays()
            && !self.needs_copies.get()
            && files.entries() >= SMALLEST_KEPT_TREE
        {
            let (kept, kept_files) = self.nearest_tree(files, layer)?;
            let (workspace, differences) =
                (Workspace::new(&self.machine.data_dir)?, files.differences(&kept_files));
            let tree = kept.path().join("tree");
            let Ok(written_at) = fs::metadata(&tree).and_then(|tree| tree.modified()) else {
                kept.discard();
                return Ok(self.check_out(files, |_| true)?.into());
            };
            self.checkout(files, written_at).write_only(&workspace.tree(), &differences)?;
            if hide_removed(&workspace.tree(), files, &differences, layer).is_some() {
                return Ok(Laid { beneath: vec![tree], kept: vec![kept], ..workspace.into() });
            }
        }
        Ok(self.check_out(files, |_| true)?.into())
    }

    /// Any tree of the repository will do, since the gate wrote it from blobs and no run can change it.
    fn nearest_tree(&self, files: &Listing, layer: Option<&Layer>) -> Result<(Kept, Listing), GitError> {
        let store = stores::TREES.within(&self.machine.data_dir);
        // By layer, because build tools compare times: a tree must be younger than the layer beneath it.
        let (identity, spec) = (&self.assignment.source.identity, &self.assignment.job.tree);
        let family = Digest::of(&(identity, layer.map(|layer| &layer.build), &spec.view, &*BOOT));
        let name_of = |commit: CommitId, listing: &Listing| {
            Ok::<_, GitError>(format!("{family:.24}-{commit}-{}", listing.digest()?))
        };
        let near = || {
            let names = store.names().into_iter().map(|(name, _)| name);
            names.filter(|name| name.starts_with(&family[..24])).take(TREES_TRIED).find_map(|name| {
                let commit = name.split('-').nth(1)?.parse().ok()?;
                let listing = as_seen(Listing::of(&self.repo, commit).ok()?, spec);
                let is_near = listing.differences(files).len() <= (files.entries() / 100).clamp(25, 500);
                (is_near && name_of(commit, &listing).ok()? == name)
                    .then(|| store.open(&name))?
                    .map(|kept| (kept, listing))
            })
        };
        if let Some(found) = near() {
            return Ok(found);
        }
        // Under `test = "merge"`, the tip is what later changes will be near.
        let commit = spec.revision.merged_into.unwrap_or(spec.revision.head);
        let listing = as_seen(Listing::of(&self.repo, commit)?, spec);
        let kept = store.open_or_build(&name_of(commit, &listing)?, &self.assignment.cancel, |folder| {
            self.write_dated(&listing, &folder.join("tree"), SystemTime::now())
        })?;
        let others =
            store.names().into_iter().map(|(name, _)| name).filter(|name| name.starts_with(&family[..24]));
        others.skip(TREES_TRIED).for_each(|name| store.remove_unless_in_use(&name));
        Ok((kept, listing))
    }

    /// Writes a whole tree to a new folder, which gets the same time as its files.
    pub(super) fn write_dated(
        &self,
        listing: &Listing,
        tree: &Path,
        written_at: SystemTime,
    ) -> Result<(), GitError> {
        fs::create_dir(tree)?;
        self.checkout(listing, written_at).write_all(tree, |_| true)?;
        Ok(fs::File::open(tree)?.set_modified(written_at)?)
    }
}

/// Marks as gone what only the tree beneath has. `None` where an overlay could not show exactly `files`.
fn hide_removed(upper: &Path, files: &Listing, differences: &[Vec<u8>], layer: Option<&Layer>) -> Option<()> {
    for path in differences {
        // Its empty folder would show whatever the tree beneath has there.
        if files.get(path).is_some_and(|entry| entry.mode == Mode::Submodule) {
            return None;
        }
        let outermost = folders_above(path)
            .chain([path.as_slice()])
            .find(|path| !files.has(path) || files.get(path).is_some());
        let gone = outermost.filter(|path| !files.has(path));
        // A mark, or a file beneath a folder, would hide what the layer has there too.
        let in_the_way = gone.or(outermost.is_none().then_some(path)).map(OsStr::from_bytes);
        if in_the_way
            .zip(layer)
            .is_some_and(|(path, layer)| layer.path().join("tree").join(path).symlink_metadata().is_ok())
        {
            return None;
        }
        let Some(mark) = gone.map(|path| upper.join(OsStr::from_bytes(path))).filter(|mark| !mark.exists())
        else {
            continue;
        };
        fs::create_dir_all(mark.parent()?).ok()?;
        mknodat(CWD, &mark, FileType::CharacterDevice, rustix::fs::Mode::empty(), 0).ok()?;
    }
    Some(())
}
