//! The shape of what `init` knows of one language's tools.

use super::command::Call;
use super::project::{Folder, Project};
use super::recipe::{Hints, Recipe};
use super::tool::{Language, Version};
use super::{cargo, go, java, node, python};

pub const ALL: [&Ecosystem; 5] =
    [&cargo::ECOSYSTEM, &python::ECOSYSTEM, &node::ECOSYSTEM, &go::ECOSYSTEM, &java::ECOSYSTEM];

pub struct Ecosystem {
    pub language: &'static Language,
    /// Those that only its environment has.
    pub programs: &'static [&'static str],
    /// Whether a matrix's oldest version runs beside its newest. Not where each means a long build.
    pub runs_oldest: bool,
    /// The folders that get an oracle. A workspace is one.
    pub projects: fn(&Project) -> Vec<Folder<'_>>,
    /// What a workflow's command does, where it runs in this folder. `None` for one that it does not know.
    pub purpose: fn(&Folder<'_>, &Call) -> Option<Purpose>,
    /// The versions that a project is tested on, where no workflow says.
    pub versions: fn(&Folder<'_>) -> Vec<Version>,
    pub recipe: fn(&Folder<'_>, &Hints) -> Recipe,
}

/// From the least to the most telling, for a statement with several commands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// It prints something, or does what the gate or the test command does anyway.
    Needless,
    Prepares,
    /// A linter, a formatter or the like.
    Checks,
    Installs,
    /// Through a script or a task runner, whose tests give no report.
    TestsSomehow,
    Tests,
    /// With the end of a sentence that says why.
    Impossible(&'static str),
}

pub const INSTALLS_MORE: Purpose = Purpose::Impossible("installs a further tool; add that to `setup`");
pub const NEEDS_NETWORK: Purpose = Purpose::Impossible("needs the network");
