//! What to run, and what came of it.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use mergegate_core::Hosts;
use mergegate_core::shell::Shell;
use tokio_util::sync::CancellationToken;

use crate::ending::Ending;
use crate::folders::copy_beneath;
use crate::log::{LiveLog, Log};
use crate::prefix::Prefix;
use crate::services::{Served, Service};
use crate::workspace::Workspace;

pub struct Launch<'a> {
    pub run: &'a str,
    pub shell: Shell,
    /// The folder of the tree in which it starts.
    pub dir: Option<&'a str>,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
    pub workspace: &'a Workspace,
    /// A folder whose `tree` and `home` lie beneath the workspace's.
    pub layer: Option<&'a Path>,
    /// Folders that lie between the workspace's tree and the layer's, topmost first.
    pub beneath: &'a [PathBuf],
    /// One that lies between the workspace's home and the layer's.
    pub beneath_home: Option<&'a Path>,
    /// Whether a file of those folders, where it is copied into the tree, is to be left out.
    pub is_stale: &'a (dyn Fn(&Path) -> bool + Sync),
    /// A folder whose `.git` the tree gets.
    pub git: Option<&'a Path>,
    pub prefixes: &'a [Prefix],
    /// Without the sandbox, a command finds these only where they come from.
    pub mounts: Vec<Mount>,
    /// They need the sandbox.
    pub services: Vec<Service>,
    /// Whether it gets the proxy.
    pub network: bool,
    /// Narrows the public hosts that `network` gives.
    pub hosts: Option<&'a Hosts>,
    /// The URL of a further registry of the operator's, with any credential. Only the proxy gets it.
    pub registry: Option<&'a str>,
    /// For output that is read as a report or an answer: the most bytes that are kept whole.
    pub keeps_output: Option<u64>,
    /// Takes standard output, which then stays out of the log.
    pub stdout: Option<&'a fs::File>,
    /// A person's input, output and errors, in place of the log.
    pub stdio: Option<&'a [OwnedFd; 3]>,
    pub log: LiveLog,
    pub cancel: &'a CancellationToken,
    /// The sandbox shows the host as it was then, or later.
    pub asked_at: Instant,
}

pub struct Mount {
    pub from: PathBuf,
    pub at: PathBuf,
    pub is_writable: bool,
}

impl<'a> Launch<'a> {
    /// With no layer and no network, and with a log that nobody watches.
    pub fn new(
        run: &'a str,
        timeout: Duration,
        workspace: &'a Workspace,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            run,
            shell: Shell::Sh,
            dir: None,
            timeout,
            env: BTreeMap::new(),
            workspace,
            layer: None,
            beneath: &[],
            beneath_home: None,
            is_stale: &|_| false,
            git: None,
            prefixes: &[],
            mounts: Vec::new(),
            services: Vec::new(),
            network: false,
            registry: None,
            hosts: None,
            keeps_output: None,
            stdout: None,
            stdio: None,
            log: LiveLog::default(),
            cancel,
            asked_at: Instant::now(),
        }
    }

    /// The folders beneath the workspace's `tree` or `home`, topmost first.
    pub(crate) fn beneath(&self, name: &str) -> Vec<PathBuf> {
        let trees = self.beneath.iter().filter(|_| name == "tree").cloned();
        let home = self.beneath_home.filter(|_| name == "home").map(Path::to_owned);
        trees.chain(home).chain(self.layer.map(|layer| layer.join(name))).collect()
    }

    /// Copies what lies beneath into the workspace, so that the run needs no overlay.
    pub fn flattened(self) -> io::Result<Self> {
        self.copy_up("tree").and_then(|()| self.copy_up("home"))?;
        Ok(Self { layer: None, beneath: &[], beneath_home: None, ..self })
    }

    pub(crate) fn copy_up(&self, name: &str) -> io::Result<()> {
        let (own, is_stale) =
            (self.workspace.root().join(name), |path: &Path| name == "tree" && (self.is_stale)(path));
        self.beneath(name).iter().try_for_each(|folder| copy_beneath(folder, &own, is_stale))
    }
}

pub struct Ran {
    pub ending: Ending,
    pub log: Log,
    /// `None` unless it was asked for, and is within that limit.
    pub output: Option<String>,
    pub notes: Vec<String>,
    pub services: Vec<Served>,
}

impl Ran {
    pub fn silent(ending: Ending) -> Self {
        Self { ending, log: Log::default(), output: None, notes: Vec::new(), services: Vec::new() }
    }

    pub fn cancelled() -> Self {
        Self::silent(Ending::NotRun("the run was cancelled".into()))
    }
}
