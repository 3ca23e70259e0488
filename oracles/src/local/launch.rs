//! Runs a command above kept folders, and sees that they make no difference to its result.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::JobRun;
use crate::folders::copy_beneath;
use crate::git::GitError;
use crate::sandbox::{Launch, Ran};
use crate::shelf::{DAMAGED, Kept};

/// One for a damaged folder, one for a rename that an overlay refuses, and one that counts.
const MOST_TRIES: usize = 3;

impl JobRun<'_> {
    pub(super) fn until_undisturbed<T>(&self, run: impl Fn() -> T) -> T {
        let mut result = run();
        for _ in 1..MOST_TRIES {
            if self.is_disturbed.take() {
                result = run();
            }
        }
        result
    }

    pub(super) fn launch(&self, launch: Launch<'_>) -> Result<Ran, GitError> {
        if self.needs_copies.get() {
            let is_stale_report = |path: &Path| launch.command.reports_to(&path.to_string_lossy());
            for tree in launch.beneath.iter().cloned().chain(launch.layer.map(|layer| layer.join("tree"))) {
                copy_beneath(&tree, &launch.workspace.tree(), is_stale_report)?;
            }
            if let Some(layer) = launch.layer {
                copy_beneath(&layer.join("home"), &launch.workspace.home(), |_| false)?;
            }
            return Ok(self.machine.sandbox.run(&Launch { layer: None, beneath: &[], ..launch })?);
        }
        let ran = self.machine.sandbox.run(&launch);
        if ran.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::CrossesDevices) {
            self.needs_copies.set(true);
            self.is_disturbed.set(true);
        }
        Ok(ran?)
    }

    /// After a run that `took` so long. Damaged folders are discarded, so that the next try makes them anew.
    pub(super) fn confirm_whole<'a>(
        &self,
        folders: impl Iterator<Item = &'a Kept>,
        passed: bool,
        took: Duration,
    ) -> Result<(), GitError> {
        let is_whole = |kept: &&Kept| if passed { kept.seems_whole(took) } else { kept.is_whole() };
        if self.assignment.cancel.is_cancelled() || folders.filter(|kept| !is_whole(kept)).count() == 0 {
            return Ok(());
        }
        self.is_disturbed.set(true);
        Err(io::Error::other(DAMAGED).into())
    }
}
