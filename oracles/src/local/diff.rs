//! Tells a command with `diff = true` what has changed.

use std::collections::BTreeSet;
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
        let paths: BTreeSet<Vec<u8>> = match &diff.paths {
            None => files.iter().map(|(path, _)| path).collect(),
            Some(named) => {
                // A name that is not UTF-8 has lost bytes on its way here, and the tree still has them.
                let lossy: BTreeSet<&RepoPath> =
                    named.iter().filter(|it| it.contains(char::REPLACEMENT_CHARACTER)).collect();
                let all =
                    (!lossy.is_empty()).then(|| files.iter()).into_iter().flatten().map(|(path, _)| path);
                let raw = all.filter(|path| lossy.contains(&RepoPath::from_git(path)));
                named.iter().map(|path| path.as_bytes().to_vec()).chain(raw).collect()
            }
        };
        // A change that removes such a file must be able to land.
        let (broken, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.contains(&b'\n'));
        if let Some(path) = broken.iter().find(|path| files.has(path)) {
            return Ok(Err(Unlistable(RepoPath::from_git(path).to_string())));
        }
        let lines: Vec<u8> = paths.into_iter().flat_map(|path| path.into_iter().chain([b'\n'])).collect();
        fs::write(workspace.home().join(LIST), lines)?;
        let list = self.home_as_seen(workspace).join(LIST).display().to_string();
        Ok(Ok([("MERGEGATE_BASE".into(), diff.base.to_string()), ("MERGEGATE_CHANGED_FILES".into(), list)]))
    }
}
