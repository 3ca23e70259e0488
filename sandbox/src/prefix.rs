//! A folder of installed tools, which runs share and see read-only.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use crate::log::Log;
use crate::store::{Kept, Kind};

pub const PREFIXES: Kind = Kind {
    folder: "tools",
    kept_for: |_| Duration::from_hours(30 * 24),
    is_small: false,
    outlives_a_power_cut: true,
};
pub(crate) const FILES: &str = "prefix";
const ACTIVATION: &str = "activation.json";

#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct InstallError {
    pub why: String,
    /// The channel has no such packages, so another try would do no better.
    pub is_unsolvable: bool,
    pub log: Log,
}

impl From<io::Error> for InstallError {
    fn from(error: io::Error) -> Self {
        Self { why: error.to_string(), is_unsolvable: false, log: Log::default() }
    }
}

pub struct Prefix {
    pub kept: Kept,
    pub built_at: SystemTime,
    /// Where a run sees it.
    pub at: PathBuf,
    /// Only the run's own tools are activated, and first on `PATH`. A server's programs come last.
    is_main: bool,
    activation: BTreeMap<String, String>,
}

impl Prefix {
    /// Makes the folder `new` ready to be kept. `install` fills the prefix, and returns its activation.
    pub fn build(
        new: &Path,
        install: impl FnOnce(&Path) -> Result<BTreeMap<String, String>, InstallError>,
    ) -> Result<(), InstallError> {
        fs::create_dir_all(new.join(FILES))?;
        let activation = serde_json::to_vec(&install(&new.join(FILES))?).map_err(io::Error::from)?;
        Ok(fs::write(new.join(ACTIVATION), activation)?)
    }

    /// One that lacks a part is discarded.
    pub fn of(kept: Kept, at: PathBuf, is_main: bool) -> io::Result<Self> {
        kept.written_at(FILES)?;
        let (activation, built_at) = (kept.read(ACTIVATION)?, kept.written_at(ACTIVATION)?);
        Ok(Self { kept, built_at, at, is_main, activation })
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.kept.path().join(FILES)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.activation.iter().filter(|(name, _)| self.is_main && *name != "PATH")
    }

    pub(crate) fn extend_path(&self, path: &OsString, home: &Path) -> OsString {
        let own = self.activation.get("PATH").into_iter().flat_map(env::split_paths);
        let own = own.filter(|folder| folder.starts_with(&self.at));
        let folders: Vec<PathBuf> = match self.is_main {
            // Since the prefix is read-only, pip and others install programs there.
            true => own.chain([home.join(".local/bin")]).chain(env::split_paths(path)).collect(),
            false => env::split_paths(path).chain(own).collect(),
        };
        env::join_paths(folders).unwrap_or_else(|_| path.clone())
    }
}
