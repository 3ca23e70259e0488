//! A finished run on disk: its record, what it was about, and the log of each job.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use mergegate_policy::is_id;
use mergegate_sandbox::folders::{create_private_dir, folders_by_age, remove};
use serde::{Deserialize, Serialize};

use crate::archive;
use crate::partial::Finished;
use crate::record::Record;
use crate::request::Request;

const KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// What a run judged, beyond its record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// `owner/name`, or the name of a local folder.
    pub repository: String,
    /// `None` for a local run, as is `repository_url`.
    pub repository_id: Option<u64>,
    pub repository_url: Option<String>,
    /// The [`Source::identity`](mergegate_git::Source::identity) of its repository.
    pub identity: String,
    /// The name of its check.
    pub check: String,
    /// A pull request's title, or a commit's subject.
    pub title: String,
    pub pull: Option<u64>,
    /// A login.
    pub author: Option<String>,
    /// The branch that it would merge into.
    pub target: String,
    /// Whether its jobs may have read a private submodule. `None` where that was not recorded.
    pub private_submodules: Option<bool>,
    /// `None` where nothing could be planned.
    pub request: Option<Request>,
}

impl About {
    /// Version 0.1.0 kept it only in the request.
    pub fn author(&self) -> Option<&str> {
        self.author.as_deref().or_else(|| Some(&self.request.as_ref()?.context.author.as_ref()?.login))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedRun {
    pub id: String,
    pub finished_at: Timestamp,
    pub record: Record,
    pub about: About,
}

/// Writes the run to the folder `id` in `runs_dir`.
pub fn save_run(runs_dir: &Path, id: &str, run: &Finished, about: &About) -> io::Result<PathBuf> {
    let folder = runs_dir.join(id);
    create_private_dir(&folder)?;
    for (name, log) in &run.files.logs {
        fs::write(folder.join(name), &log.plain)?;
        log.coloured
            .iter()
            .try_for_each(|coloured| fs::write(folder.join(format!("{name}.ansi")), coloured))?;
    }
    for (name, archive) in &run.files.archives {
        // They decide nothing, so the record is saved without them.
        if let Err(error) = archive.bytes().and_then(|bytes| fs::write(folder.join(name), bytes)) {
            tracing::warn!(name, %error, "could not keep artifacts");
        }
    }
    fs::write(folder.join("about.json"), serde_json::to_vec(about)?)?;
    fs::write(folder.join("record.json"), serde_json::to_vec_pretty(&run.record)?)?;
    Ok(folder)
}

/// Leaves the newest `keep` that have not expired.
pub fn forget_old_runs(runs_dir: &Path, keep: usize) {
    for (newer_runs, (folder, age)) in folders_by_age(runs_dir).into_iter().enumerate() {
        if newer_runs >= keep || age > KEPT_FOR {
            remove(&folder);
        }
    }
}

/// Newest first.
pub fn saved_runs(runs_dir: &Path) -> Vec<SavedRun> {
    let folders = folders_by_age(runs_dir).into_iter();
    folders.filter_map(|(folder, _)| read_run(runs_dir, folder.file_name()?.to_str()?)).collect()
}

/// `id` may be anyone's text.
pub fn read_run(runs_dir: &Path, id: &str) -> Option<SavedRun> {
    let folder = is_id(id).then(|| runs_dir.join(id))?;
    let written = fs::metadata(folder.join("record.json")).ok()?.modified().ok()?;
    let about = fs::read(folder.join("about.json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
    Some(SavedRun {
        id: id.to_owned(),
        finished_at: Timestamp::from_second(Timestamp::try_from(written).ok()?.as_second()).ok()?,
        record: serde_json::from_slice(&fs::read(folder.join("record.json")).ok()?).ok()?,
        about: about.unwrap_or_default(),
    })
}

/// Sorted. `id` may be anyone's text.
pub fn log_names(runs_dir: &Path, id: &str) -> Vec<String> {
    let entries =
        is_id(id).then(|| fs::read_dir(runs_dir.join(id))).into_iter().flatten().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut logs: Vec<String> = names.filter(|name| name.ends_with(".log")).collect();
    logs.sort();
    logs
}

/// With its colour codes, and no other escape sequence. `id` and `name` may be anyone's text.
pub fn read_log(runs_dir: &Path, id: &str, name: &str) -> Option<String> {
    let folder = (is_id(id) && name.ends_with(".log") && !name.contains('/')).then(|| runs_dir.join(id))?;
    fs::read_to_string(folder.join(format!("{name}.ansi")))
        .or_else(|_| fs::read_to_string(folder.join(name)))
        .ok()
}

/// A `.tar.gz`. `id` and `name` may be anyone's text.
pub fn read_artifacts(runs_dir: &Path, id: &str, name: &str) -> Option<Vec<u8>> {
    let is_archive = is_id(id) && name.ends_with(archive::EXTENSION) && !name.contains('/');
    is_archive.then(|| fs::read(runs_dir.join(id).join(name)))?.ok()
}
