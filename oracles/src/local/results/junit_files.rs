//! Finds and reads the JUnit files that a run has left.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use mergegate_core::RepoPath;
use mergegate_core::words::some_of;
use mergegate_policy::Patterns;
use mergegate_reports::{JunitError, OutputError, Tests, read_junit};
use walkdir::WalkDir;

/// For all of a run's report files together, or for its output.
pub(in crate::local) const MAX_REPORT_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum ReportError {
    #[error("its folders cannot be searched for the report: {0}")]
    Search(#[from] walkdir::Error),
    #[error("it wrote no report to {}", some_of(.0))]
    Missing(Vec<String>),
    #[error("the report `{0}` is not a regular file")]
    NotAFile(RepoPath),
    #[error("the report `{0}` cannot be read: {1}")]
    Unreadable(RepoPath, io::Error),
    #[error("the report `{0}` is over the limit of 64 MiB")]
    TooLarge(RepoPath),
    #[error("the report `{0}` {1}")]
    Invalid(RepoPath, JunitError),
    #[error("its output is over the limit of 64 MiB for a report")]
    OutputTooLarge,
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// Reads the matching regular files below `tree`. No process is left that could swap one for a link.
pub(super) fn read(tree: &Path, files: &Patterns) -> Result<Tests, ReportError> {
    let (mut tests, mut budget) = (None, MAX_REPORT_BYTES);
    for entry in WalkDir::new(tree).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let name = RepoPath::from_git(
            entry.path().strip_prefix(tree).unwrap_or(entry.path()).as_os_str().as_bytes(),
        );
        // Such a device is how an overlay notes that a file is gone.
        if entry.file_type().is_dir() || entry.file_type().is_char_device() || !files.matches(&name) {
            continue;
        } else if !entry.file_type().is_file() {
            return Err(ReportError::NotAFile(name));
        }
        let mut bytes = Vec::new();
        let read = File::open(entry.path()).and_then(|file| file.take(budget + 1).read_to_end(&mut bytes));
        let size = read.map_err(|error| ReportError::Unreadable(name.clone(), error))?;
        budget = budget.checked_sub(size as u64).ok_or_else(|| ReportError::TooLarge(name.clone()))?;
        read_junit(&bytes, tests.get_or_insert_default())
            .map_err(|error| ReportError::Invalid(name, error))?;
    }
    tests.ok_or_else(|| ReportError::Missing(files.clone().into()))
}
