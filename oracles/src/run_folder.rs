//! A finished run on disk: its record and the log of each job.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::folders::{create_private_dir, folders_by_age, remove};
use crate::record::Record;
use crate::verdict::Verdict;

/// Writes the run to a new folder in `runs_dir`, and removes all but the newest `keep` runs there.
pub fn save_run(runs_dir: &Path, verdict: &Verdict, keep: usize) -> io::Result<PathBuf> {
    create_private_dir(runs_dir)?;
    let prefix = format!("{}-", mergegate_policy::words::short(&verdict.record().head));
    let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(runs_dir)?.keep();
    fs::write(folder.join("record.json"), serde_json::to_vec_pretty(verdict.record())?)?;
    for (name, log) in verdict.logs() {
        fs::write(folder.join(name), log)?;
    }
    folders_by_age(runs_dir).iter().skip(keep).for_each(|(old, _)| remove(old));
    Ok(folder)
}

/// The records in `runs_dir` with their age, newest first.
pub fn saved_runs(runs_dir: &Path) -> Vec<(Record, Duration)> {
    let read = |(folder, age): (PathBuf, Duration)| {
        Some((serde_json::from_slice(&fs::read(folder.join("record.json")).ok()?).ok()?, age))
    };
    folders_by_age(runs_dir).into_iter().filter_map(read).collect()
}
