//! The proxy that is all of `setup`'s network. The caller brings it, since this crate speaks no HTTP.

use std::ffi::OsStr;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::{fs, io};

use mergegate_core::Hosts;

use crate::ending::Ending;
use crate::launch::Ran;

pub trait Proxy: Send + Sync {
    /// The operator's files that no sandbox may see, and the values that no log may show.
    fn files_and_secrets(&self) -> (Vec<PathBuf>, Vec<String>);

    /// Prepares for one run. An error's text appears on the check.
    fn open(&self, site: &ProxySite<'_>) -> io::Result<(ProxySettings, Box<dyn ProxySession>)>;
}

/// Where a run finds its proxy.
pub struct ProxySite<'a> {
    /// The policy's. `None` allows every public host.
    pub hosts: Option<&'a Hosts>,
    /// A further registry of the operator's, with any credential.
    pub registry: Option<&'a str>,
    pub address: SocketAddr,
    /// Whether others can connect to `address` too, as they can without a sandbox.
    pub is_shared: bool,
    /// Where the run finds [`ProxySettings::certificates`].
    pub certificates_at: &'a Path,
    /// The `PATH` that the run has.
    pub path: &'a OsStr,
}

/// What points a run's package managers at the proxy. None of it is secret.
pub struct ProxySettings {
    pub env: Vec<(String, String)>,
    /// Each with its path below the home.
    pub home_files: Vec<(PathBuf, String)>,
    /// Those of the files that later jobs do not need.
    pub for_setup_only: Vec<PathBuf>,
    /// In PEM.
    pub certificates: String,
}

/// Dropping it ends every connection.
pub trait ProxySession: Send {
    /// Starts to answer on `listener`, and returns.
    fn serve(&mut self, listener: TcpListener) -> io::Result<()>;

    /// Sentences that name the hosts that were refused.
    fn notes(&self) -> Vec<String>;

    /// A failure of one of the operator's registries.
    fn trouble(&self) -> Option<String>;
}

impl ProxySettings {
    pub(crate) fn write(&self, home: &Path, certificates: &Path) -> io::Result<()> {
        for (path, text) in &self.home_files {
            let file = home.join(path);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(file, text)?;
        }
        fs::write(certificates, &self.certificates)
    }

    /// For when the run is over. It may have put a link in a folder's place, which is not followed.
    pub(crate) fn remove_from(&self, home: &Path) {
        let Ok(home) = home.canonicalize() else { return };
        for file in self.for_setup_only.iter().map(|path| home.join(path)) {
            if file.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder)) {
                // One that stays holds no secret.
                let _ = fs::remove_file(file);
            }
        }
    }
}

pub(crate) fn add_report(session: &dyn ProxySession, ran: &mut Ran) {
    ran.notes.extend(session.notes());
    if let Some(trouble) = session.trouble().filter(|_| matches!(ran.ending, Ending::Exited(1..))) {
        ran.ending = Ending::NotRun(trouble);
    }
}
