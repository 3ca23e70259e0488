//! A job is one command on one tree. It is plain data, so any executor can run it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use mergegate_core::shell::{self, Script, Shell};
use mergegate_core::{CommitId, Digest, Hosts, RepoPath, Revision, RuleId, Splice, in_config_dir};
use mergegate_reports::Runner;
use serde::{Deserialize, Serialize};

use crate::environment::DEFAULT_ENVIRONMENT;
use crate::patterns::Patterns;
use crate::rerun::Rerun;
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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobId {
    /// These three name an environment.
    Setup(String),
    SetupOnBase(String),
    /// `setup` on the base once more, after it has failed on the head: a kept layer says nothing of today.
    SetupControl(String),
    Oracle(String),
    /// The oracle on the base.
    Baseline(String),
    /// The oracle on the head's code with the base's tests.
    BaseTests(String),
    /// The same, but with the head's Rust test modules, for when the base's no longer compile.
    BaseTestFiles(String),
    /// With the base's tests, and with its version of what their links lead to.
    BaseLinkedTests(String),
    /// With the base's tests, but for the files that a task's `changes_tests` names.
    PermittedTests(String),
    /// The oracle on the whole tree that the change would land on, where its run on the base is not that.
    OnTip(String),
    /// The oracle on the base's code with the head's tests.
    TestsOnBase(String),
    Task(String),
    TaskOnBase(String),
    Rerun(Box<Self>, Rerun),
}

impl JobId {
    /// The oracle whose command it runs.
    pub fn oracle(&self) -> Option<&str> {
        match self {
            Self::Oracle(id)
            | Self::Baseline(id)
            | Self::BaseTests(id)
            | Self::BaseTestFiles(id)
            | Self::BaseLinkedTests(id)
            | Self::PermittedTests(id)
            | Self::OnTip(id)
            | Self::TestsOnBase(id) => Some(id),
            Self::Rerun(job, _) => job.oracle(),
            Self::Setup(_)
            | Self::SetupOnBase(_)
            | Self::SetupControl(_)
            | Self::Task(_)
            | Self::TaskOnBase(_) => None,
        }
    }

    /// The rule whose result it counts towards.
    pub fn rule(&self) -> RuleId {
        match self {
            Self::Setup(name) | Self::SetupOnBase(name) | Self::SetupControl(name) => match name.as_str() {
                DEFAULT_ENVIRONMENT => RuleId::SETUP,
                name => RuleId::setup_of(name),
            },
            Self::Oracle(id) | Self::OnTip(id) | Self::TestsOnBase(id) => RuleId::oracle(id),
            Self::Rerun(job, _) => job.rule(),
            Self::Baseline(id)
            | Self::BaseTests(id)
            | Self::BaseTestFiles(id)
            | Self::BaseLinkedTests(id)
            | Self::PermittedTests(id) => RuleId::base_tests(id),
            Self::Task(id) | Self::TaskOnBase(id) => RuleId::task(id),
        }
    }

    /// In the run's folder.
    pub fn log_name(&self) -> String {
        self.file_stem() + ".log"
    }

    /// Starts the names of its files in the run's folder.
    pub fn file_stem(&self) -> String {
        let (kind, id) = match self {
            Self::Setup(_) => return self.rule().to_string(),
            Self::SetupOnBase(_) => return format!("base-{}", self.rule()),
            Self::SetupControl(_) => return format!("base-{}-anew", self.rule()),
            Self::Oracle(id) => ("oracle", id),
            Self::Baseline(id) => ("base-oracle", id),
            Self::BaseTests(id) => ("base-tests", id),
            Self::BaseTestFiles(id) => ("base-files", id),
            Self::BaseLinkedTests(id) => ("base-links", id),
            Self::PermittedTests(id) => ("base-permitted", id),
            Self::TestsOnBase(id) => ("new-tests", id),
            Self::OnTip(id) => ("tip-oracle", id),
            Self::Rerun(job, kind) => return format!("{}-{}", kind.names().0, job.file_stem()),
            Self::Task(id) => ("task", id),
            Self::TaskOnBase(id) => ("base-task", id),
        };
        format!("{kind}-{id}")
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup(_) => write!(f, "{}", self.rule()),
            Self::SetupOnBase(_) => write!(f, "{} on the base", self.rule()),
            Self::SetupControl(_) => write!(f, "{} on the base, anew", self.rule()),
            Self::Oracle(id) => write!(f, "{id}"),
            Self::Baseline(id) => write!(f, "{id} on the base"),
            Self::BaseTests(id) => write!(f, "{id} with the base's tests"),
            Self::BaseTestFiles(id) => write!(f, "{id} with the base's test files"),
            Self::BaseLinkedTests(id) => write!(f, "{id} with the base's linked tests"),
            Self::PermittedTests(id) => write!(f, "{id} with the base's other tests"),
            Self::TestsOnBase(id) => write!(f, "{id} with the new tests on the base"),
            Self::OnTip(id) => write!(f, "{id} on the target"),
            Self::Rerun(job, kind) => write!(f, "{job}, {}", kind.names().1),
            Self::Task(id) => write!(f, "task {id}"),
            Self::TaskOnBase(id) => write!(f, "task {id} on the base"),
        }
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Junit(Patterns),
    /// What the runner prints.
    Output {
        runner: Runner,
        /// The policy names no report, so the oracle need not have a test.
        is_implied: bool,
    },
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
