//! Whether a change's tests could have failed, as one oracle shows it.

use mergegate_core::words::count;
use mergegate_core::{Fault, RepoPath, shell};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proof {
    pub oracle: String,
    pub state: ProofState,
    /// The ids of the new and changed tests that do not pass on the base.
    pub fails_on_base: Vec<String>,
    /// Those that compiled and loaded, in the order of their hunks.
    pub faults: Vec<PlantedFault>,
    pub hunks: Vec<ProofHunk>,
    /// Sentences on what it could not try, and why.
    pub not_tried: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
#[display(rename_all = "snake_case")]
pub enum ProofState {
    Proven,
    Covered,
    Unproven,
    NotNeeded,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlantedFault {
    pub id: String,
    pub path: RepoPath,
    pub line: u32,
    pub what: String,
    pub noticed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Noticed>,
    pub diff: String,
}

/// How a fault showed. Ordered by how much that says of a test.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Noticed {
    #[display("a limit on time or memory")]
    Limit,
    #[display("a crash")]
    Crash,
    #[display("an assertion")]
    Assertion,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProofHunk {
    pub path: RepoPath,
    pub start: u32,
    pub end: u32,
    pub mark: Mark,
    /// Its first lines. Empty for a removal.
    pub lines: Vec<String>,
    /// The id of the fault that was noticed, or else of the first that was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    #[display("a fault is noticed")]
    Noticed,
    #[display("no fault is noticed")]
    Unnoticed,
    #[display("not tried")]
    Untried,
    #[display("serves the other hunks")]
    Follows,
}

impl Proof {
    pub fn fault_of(&self, hunk: &ProofHunk) -> Option<&PlantedFault> {
        self.faults.iter().find(|fault| hunk.fault.as_ref() == Some(&fault.id))
    }

    /// One for each hunk in which none was noticed.
    pub fn unnoticed(&self) -> impl Iterator<Item = &PlantedFault> {
        self.hunks.iter().filter(|hunk| hunk.mark == Mark::Unnoticed).filter_map(|hunk| self.fault_of(hunk))
    }

    /// One sentence, to follow its state.
    pub fn summary(&self) -> String {
        let marked = |mark| self.hunks.iter().filter(|hunk| hunk.mark == mark).count();
        let crashes = self.faults.iter().filter(|fault| fault.by == Some(Noticed::Crash)).count();
        let crashes = if crashes == 0 { String::new() } else { format!(" ({crashes} only by a crash)") };
        let noticed = format!(
            "a planted fault is noticed in {}{crashes}",
            count(marked(Mark::Noticed), "changed hunk")
        );
        match (self.state, self.unnoticed().next()) {
            (ProofState::Proven, _) => format!("{noticed}, and the change's tests do not pass on the base"),
            (ProofState::Covered, _) => format!("{noticed}, and no test fails on the base"),
            (ProofState::NotNeeded, _) => "no behaviour of the source has changed".into(),
            (_, Some(fault)) => {
                format!(
                    "no test notices a fault in {}: {}",
                    count(marked(Mark::Unnoticed), "changed hunk"),
                    fault.describe()
                )
            }
            (_, None) => self.not_tried.iter().take(3).cloned().collect::<Vec<_>>().join("; "),
        }
    }
}

impl PlantedFault {
    pub(crate) fn new(fault: &Fault, by: Option<Noticed>) -> Self {
        let Fault { splice, line, what, diff, .. } = fault.clone();
        Self { id: fault.id(), path: splice.path, line, what, noticed: by.is_some(), by, diff }
    }

    pub fn describe(&self) -> String {
        format!("at `{}:{}`, {}", self.path, self.line, self.what)
    }

    /// Its diff, and the command that plants it again.
    pub fn witness(&self) -> String {
        let id = if self.id.starts_with('-') { format!("./{}", self.id) } else { self.id.clone() };
        format!("{}\nTo replay it: mergegate fault {}", self.diff, shell::quote_if_needed(&id))
    }
}
