//! Runs a command above kept folders, and sees that they make no difference to its result.

use std::io;
use std::time::Duration;

use mergegate_git::GitError;
use mergegate_sandbox::store::{DAMAGED, Kept};
use mergegate_sandbox::{Launch, Ran};

use super::JobRun;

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
            return Ok(self.machine.sandbox.run(&launch.flattened()?)?);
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
