//! Tells a command with `diff = true` what has changed.

use std::{fs, io};

use mergegate_core::RepoPath;
use mergegate_git::Listing;
use mergegate_policy::Diff;
use mergegate_sandbox::Workspace;

use super::JobRun;

const LIST: &str = ".mergegate-changed-files";

/// Its two lines would name other files, and the command would never look at this one.
#[derive(Debug, thiserror::Error)]
#[error("`diff` cannot list {0:?}, whose name has a line break; rename the file")]
pub(super) struct Unlistable(String);

impl JobRun<'_> {
    /// Writes the list of changed files, and returns the variables for the command.
    pub(super) fn describe_change(
        &self,
        diff: &Diff,
        files: &Listing,
        workspace: &Workspace,
    ) -> io::Result<Result<[(String, String); 2], Unlistable>> {
        let every_file = || files.named().map(|(path, _)| path).collect();
        let paths: Vec<RepoPath> = diff.paths.clone().unwrap_or_else(every_file);
        // A change that removes such a file must be able to land.
        let (broken, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.contains('\n'));
        if let Some(path) = broken.iter().find(|path| files.has(path.as_bytes())) {
            return Ok(Err(Unlistable(path.to_string())));
        }
        fs::write(
            workspace.home().join(LIST),
            paths.iter().map(|path| format!("{path}\n")).collect::<String>(),
        )?;
        let list = self.home_as_seen(workspace).join(LIST).display().to_string();
        Ok(Ok([("MERGEGATE_BASE".into(), diff.base.to_string()), ("MERGEGATE_CHANGED_FILES".into(), list)]))
    }
}
