//! Reads the `coverage` file that a run has left.

use std::fs;
use std::path::Path;

use mergegate_core::text::decode;
use mergegate_reports::{Coverage, CoverageError};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is missing, or is no regular file")]
    Missing,
    #[error("is over the limit of 16 MiB")]
    TooLarge,
    #[error(transparent)]
    Invalid(#[from] CoverageError),
}

/// No link on the way is followed, and no process is left that could make one.
pub(super) fn read(tree: &Path, path: &str) -> Result<Coverage, Unreadable> {
    let file = tree.canonicalize().map_err(|_| Unreadable::Missing)?.join(path);
    let is_direct = file.canonicalize().is_ok_and(|real| real == file);
    match file.metadata().ok().filter(|found| is_direct && found.is_file()).ok_or(Unreadable::Missing)?.len()
    {
        ..=MAX_BYTES => Ok(Coverage::read(&decode(&fs::read(file).map_err(|_| Unreadable::Missing)?))?),
        _ => Err(Unreadable::TooLarge),
    }
}
