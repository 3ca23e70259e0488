//! Reads `.mergegate/` and what it refers to from a folder, which need not be a repository.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use mergegate_policy::{
    LOCK_FILE, Lock, MAX_FILE_BYTES, Policy, Problem, Problems, ToolsProblem, Toolset, VersionFiles,
};

/// At most one byte more than the limit, which the parser then refuses.
pub fn read(root: &Path, file: &str) -> Result<Vec<u8>, Problems> {
    let path = root.join(file);
    if !fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file()) {
        return Err(Problem::of_file(file, "expected a regular file, not a link or a folder").into());
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Problem::of_file(file, error.to_string()).into())
}

pub fn lock(root: &Path) -> Option<Result<Lock, Problems>> {
    fs::symlink_metadata(root.join(LOCK_FILE)).is_ok().then(|| Lock::parse(&read(root, LOCK_FILE)?))
}

pub fn toolsets(root: &Path, policy: &Policy) -> Vec<Result<Toolset, ToolsProblem>> {
    let content =
        |path: &str| Some((path.into(), read(root, path).ok().filter(|it| it.len() <= MAX_FILE_BYTES)?));
    let files: VersionFiles = policy.surroundings.version_files().into_iter().filter_map(content).collect();
    policy.surroundings.toolsets(&files)
}
