//! How one project is installed and tested.

use super::command::{Call, Env};
use super::project::Folder;
use super::tool::Tool;

/// Its commands start in the project's folder, and its patterns at the root.
#[derive(Default)]
pub struct Recipe {
    /// The tool that people know it by.
    pub name: &'static str,
    /// Beside the language itself.
    pub tools: Vec<Tool>,
    pub setup: Vec<String>,
    /// Whether `setup` puts a program in `~/.local/bin`.
    pub installs_program: bool,
    /// `None` where installing needs the project's sources.
    pub inputs: Option<Vec<String>>,
    /// For `setup` and every oracle.
    pub env: Env,
    /// The first lines of every oracle.
    pub start: Vec<String>,
    /// The lines that run the tests.
    pub run: Vec<String>,
    pub report: Option<String>,
    /// In place of `run`, where the gate could not work it out.
    pub select: Option<String>,
    /// Oracles that together do what `start` and `run` do.
    pub parts: Vec<Part>,
    pub tests: Vec<String>,
    pub protected: Vec<String>,
    /// Ids and commands of the usual checks, for a project whose workflows have none.
    pub checks: Vec<(&'static str, String)>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Oracle {
    pub dir: String,
    pub run: Vec<String>,
    /// Whether it holds a workflow's own lines.
    pub needs_bash: bool,
    pub env: Env,
    pub services: Vec<String>,
    pub report: Option<String>,
    pub select: Vec<String>,
    pub inputs: Vec<String>,
    pub outputs: Option<String>,
    pub needs: Vec<String>,
    /// What it can be split into.
    pub parts: Vec<Part>,
}

/// The build or the tests of one member of a workspace, with the id by which other parts need it.
pub type Part = (String, Oracle);

/// What a workflow's job does with a project. Empty where no job tests it.
#[derive(Default)]
pub struct Hints {
    pub installs: Vec<Call>,
    /// The other commands before the tests, which the oracle runs too.
    pub preparations: Vec<Call>,
    pub tests: Vec<TestCall>,
}

#[derive(Clone, PartialEq)]
pub struct TestCall {
    pub call: Call,
    /// From the project's folder.
    pub way: String,
    /// Beside the oracle's own variables.
    pub env: Env,
}

impl Hints {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.installs.iter().chain(&self.preparations).chain(self.tests.iter().map(|test| &test.call))
    }
}

/// Gives each call of a runner a JUnit file of its own.
#[derive(Default)]
pub struct Reports {
    count: usize,
    is_spread: bool,
}

impl Reports {
    /// The file's name. `is_elsewhere` says that the runner starts in another folder than the project's.
    pub fn next(&mut self, is_elsewhere: bool) -> String {
        self.count += 1;
        self.is_spread |= is_elsewhere;
        format!("mergegate-junit-{}.xml", self.count)
    }

    /// The value of `report`. A single file gets the usual name, in `lines` too.
    pub fn finish(self, folder: &Folder<'_>, lines: &mut [String]) -> Option<String> {
        if self.count == 1 && !self.is_spread {
            lines.iter_mut().for_each(|line| *line = line.replace("mergegate-junit-1.xml", "junit.xml"));
            return Some(folder.pattern("junit.xml"));
        }
        (self.count > 0).then(|| "**/mergegate-junit-*.xml".into())
    }
}
