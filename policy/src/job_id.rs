//! The names of a plan's jobs, and of their further runs.

use std::fmt;

use mergegate_core::{Digest, RuleId};
use serde::{Deserialize, Serialize};

use crate::environment::DEFAULT_ENVIRONMENT;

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

    /// Tells runs on the same inputs apart, so that none stands in for another.
    pub fn round(&self) -> u32 {
        match self {
            Self::Rerun(_, Rerun::Whole(round) | Rerun::Selected(round, _) | Rerun::Planted(round, _)) => {
                *round
            }
            _ => 0,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rerun {
    /// Rounds count from 1.
    Whole(u32),
    /// With a digest of the files.
    Selected(u32, Digest),
    /// The runner is told which tests will fail. With a digest of those.
    Expecting(Digest),
    WithoutThreshold,
    /// With a digest of what is planted.
    Planted(u32, Digest),
}

impl Rerun {
    /// For a file's name, and for people.
    fn names(self) -> (String, String) {
        match self {
            Self::Whole(round) => (format!("run-{}", round + 1), format!("run {}", round + 1)),
            Self::Selected(round, files) => {
                (format!("files-{}-{round}", &files[..6]), format!("some files, run {round}"))
            }
            Self::Expecting(tests) => (format!("expecting-{}", &tests[..6]), "expecting failures".into()),
            Self::Planted(round, edits) => {
                (format!("fault-{}-{round}", &edits[..8]), format!("with fault {}", &edits[..8]))
            }
            Self::WithoutThreshold => ("no-threshold".into(), "with no threshold".into()),
        }
    }
}
