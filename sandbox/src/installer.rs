//! What installs a prefix of tools. The caller brings one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mergegate_core::{Package, Solution};
use tokio_util::sync::CancellationToken;

use crate::log::LiveLog;
use crate::prefix::{FILES, InstallError};
use crate::sandbox::Sandbox;

pub trait Installer: Send + Sync {
    /// Tells one source of packages from another. It holds no secret.
    fn channel(&self) -> String;

    fn solve(&self, specs: &[String], site: &InstallSite<'_>) -> Result<Solution, InstallError>;

    /// Fills the empty folder `into`, which later runs will see at `at`. The command `then` runs last, with the
    /// prefix as `$PREFIX`. Returns the variables that the packages' activation sets.
    fn install(
        &self,
        packages: &[Package],
        into: &Path,
        at: &Path,
        then: &str,
        site: &InstallSite<'_>,
    ) -> Result<BTreeMap<String, String>, InstallError>;
}

/// Where an installer runs its commands.
pub struct InstallSite<'a> {
    pub sandbox: &'a Sandbox,
    pub data_dir: &'a Path,
    pub timeout: Duration,
    pub log: &'a LiveLog,
    pub cancel: &'a CancellationToken,
}

impl Sandbox {
    /// Where a run sees the prefix `folder`, which is kept at `kept`. Packages have that path built in.
    pub fn place_of_prefix(&self, folder: &str, kept: &Path) -> PathBuf {
        if self.isolates() { Path::new("/sandbox").join(folder) } else { kept.join(FILES) }
    }
}
