//! A job is one command on one tree. It is plain data, so any executor can run it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_core::shell::{self, Script, Shell};
use mergegate_core::{CommitId, Digest, Hosts, RepoPath, Revision, Splice, in_config_dir};
use serde::{Deserialize, Serialize};

use crate::job_id::JobId;
use crate::patterns::Patterns;
use crate::report::Report;
use crate::service::Service;
use crate::tools::{ToolsProblem, Toolset};
use crate::view::View;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub tree: TreeSpec,
    /// Its environment's own come first.
    pub tools: Result<Vec<Toolset>, ToolsProblem>,
    pub layer: Option<LayerSpec>,
    /// The runs on the same tree whose outputs it gets, each after those that it needs.
    pub builds: Vec<Build>,
    /// `None` for a job that only makes its environment ready.
    pub command: Option<Command>,
    /// Given where the command has `cache` folders.
    pub warmth: Option<Warmth>,
    /// Given where faults are planted in compiled code: the run whose build it starts from, which may be itself.
    pub plain_run: Option<PlainRun>,
    /// It runs the trusted tip with nothing of a change, so it can show that a test is flaky.
    pub is_trusted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// With no `builds` of its own.
    pub job: Job,
    /// The places of the earlier builds whose outputs this one gets.
    pub given: Vec<usize>,
}

/// A run with no fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlainRun {
    pub tree: TreeSpec,
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warmth {
    /// The trusted branch whose runs fill the folders.
    pub branch: String,
    pub fills: Fills,
}

/// Only a job on a trusted commit, with nothing of a change in it, ever fills `cache` folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fills {
    Never,
    IfEmpty,
    IfOutdated,
}

impl Job {
    /// To solve one prefix, and again to install it.
    pub const INSTALL_TIMEOUT: Duration = Duration::from_secs(20 * 60);

    /// With nothing to install and nothing to run.
    pub fn new(id: JobId, tree: TreeSpec) -> Self {
        Self {
            id,
            tree,
            tools: Ok(Vec::new()),
            layer: None,
            builds: Vec::new(),
            command: None,
            warmth: None,
            plain_run: None,
            is_trusted: false,
        }
    }

    /// Itself and its builds.
    pub fn parts(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(self.builds.iter().map(|build| &build.job))
    }

    /// `None` where it gives or gets `outputs`, which a fault changes too.
    pub fn as_plain_run(&self) -> Option<PlainRun> {
        let command = self.command.as_ref().filter(|it| it.outputs.is_none() && self.builds.is_empty())?;
        Some(PlainRun { tree: self.tree.clone(), timeout: command.timeout })
    }

    /// Binds evidence to this very job.
    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }

    /// Every commit that it reads.
    pub fn commits(&self) -> BTreeSet<CommitId> {
        let sources = self.parts().flat_map(|job| &job.layer).flat_map(|layer| &layer.sources);
        let trees = sources.map(|source| &source.tree).chain([&self.tree]);
        let compared = self.parts().filter_map(|job| Some(job.command.as_ref()?.diff.as_ref()?.base));
        let overlays = trees.clone().flat_map(|tree| &tree.overlays);
        let bases = overlays.clone().filter_map(|overlay| match &overlay.paths {
            Selection::EditsSince { base, .. } => Some(*base),
            _ => None,
        });
        let revisions = trees.map(|tree| tree.revision).chain(overlays.map(|overlay| overlay.revision));
        revisions.flat_map(Revision::commits).chain(bases).chain(compared).collect()
    }

    /// The longest that the job's own limits let it run.
    pub fn longest_run(&self) -> Duration {
        let of_part = |job: &Self| {
            let installs = job.tools.iter().flatten().map(|_| Self::INSTALL_TIMEOUT * 2);
            let setup = job.layer.iter().flat_map(|layer| layer.sources.iter().map(|_| layer.timeout));
            let runs = job.command.iter().map(|command| command.timeout * (command.repeat + command.retries));
            installs.chain(setup).chain(runs).sum::<Duration>()
        };
        let plain_run =
            self.plain_run.iter().filter(|_| !self.tree.planted.is_empty()).map(|run| run.timeout);
        self.parts().map(of_part).chain(plain_run).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub run: String,
    /// Where it starts. `None` is the tree's root.
    pub dir: Option<String>,
    pub shell: Shell,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
    pub report: Option<Report>,
    /// Where it writes which lines ran.
    pub coverage: Option<String>,
    /// Tests that are shown and decide nothing.
    pub quarantine: Vec<String>,
    /// How many failed runs are tried again.
    pub retries: u32,
    /// How many runs must pass.
    pub repeat: u32,
    /// Whether a runner that can be told so is to overlook its threshold of coverage.
    pub lifts_threshold: bool,
    /// Whether it must leave the tree as git would find it clean.
    pub clean: bool,
    /// The digest of a bundle of hidden files.
    pub sealed: Option<String>,
    /// Whether the tree has a read-only `.git`.
    pub git: bool,
    /// Build folders that start warm.
    pub cache: Vec<String>,
    pub services: Vec<Service>,
    /// What the oracles that need it get.
    pub outputs: Option<Patterns>,
    /// What is kept for people.
    pub artifacts: Option<Patterns>,
    pub diff: Option<Diff>,
}

/// What a command is told of the change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diff {
    pub base: CommitId,
    /// `None` means every file of the tree.
    pub paths: Option<Vec<RepoPath>>,
}

impl Command {
    /// One run, judged by its exit code.
    pub fn new(run: impl Into<String>, timeout: Duration) -> Self {
        Self {
            run: run.into(),
            env: BTreeMap::new(),
            timeout,
            report: None,
            coverage: None,
            quarantine: Vec::new(),
            retries: 0,
            repeat: 1,
            lifts_threshold: false,
            clean: false,
            sealed: None,
            git: false,
            cache: Vec::new(),
            dir: None,
            shell: Shell::Sh,
            services: Vec::new(),
            outputs: None,
            artifacts: None,
            diff: None,
        }
    }

    /// What its text runs, with paths that may be relative to `dir`.
    pub(crate) fn script(&self) -> Script {
        let text = format!("{}{}", if self.dir.is_some() { "cd .\n" } else { "" }, self.run);
        shell::parse(&text).unwrap_or_else(|| Script::rough(&text))
    }

    /// Whether `path` is where this command writes a report.
    pub fn reports_to(&self, path: &str) -> bool {
        matches!(&self.report, Some(Report::Junit(files)) if files.matches(path))
            || self.coverage.as_deref() == Some(path)
    }
}

/// The files of a revision, with parts of others laid over them in order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeSpec {
    pub revision: Revision,
    pub overlays: Vec<Overlay>,
    /// What the gate plants in the revision's files, before the overlays. At most one for a file.
    pub planted: Vec<Splice>,
    /// What is left of it in the end. `None` is all.
    pub view: Option<View>,
}

impl From<Revision> for TreeSpec {
    fn from(revision: Revision) -> Self {
        Self { revision, overlays: Vec::new(), planted: Vec::new(), view: None }
    }
}

/// Replaces the whole selection: a selected file that `revision` lacks is removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlay {
    pub revision: Revision,
    pub paths: Selection,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    ConfigDir,
    Matching(Patterns),
    Exactly(BTreeSet<RepoPath>),
    /// Only what the commit has done to these files since `base`.
    EditsSince {
        base: CommitId,
        paths: BTreeSet<RepoPath>,
    },
    /// Only the tests and examples inside these source files.
    InnerTestsIn(BTreeSet<RepoPath>),
}

impl Selection {
    pub fn contains(&self, path: &str) -> bool {
        match self {
            Self::ConfigDir => in_config_dir(path),
            Self::Matching(patterns) => patterns.matches(path),
            Self::Exactly(paths) | Self::InnerTestsIn(paths) | Self::EditsSince { paths, .. } => {
                paths.contains(path)
            }
        }
    }
}

/// How to get the dependencies that `setup` installs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerSpec {
    pub run: String,
    pub env: BTreeMap<String, String>,
    pub dir: Option<String>,
    pub shell: Shell,
    /// `None` allows every public host.
    pub hosts: Option<Hosts>,
    pub timeout: Duration,
    /// Tried in order, until one builds.
    pub sources: Vec<LayerSource>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerSource {
    pub tree: TreeSpec,
    /// With inputs, every other file is there but empty.
    pub inputs: Option<Patterns>,
    /// Only a layer built from a trusted commit may serve other commits.
    pub shared: bool,
}
