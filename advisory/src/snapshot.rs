//! What the gate tells advice about a repository.

use std::sync::Arc;

use mergegate_core::CommitId;

use crate::forge::Forge;
use crate::subject::Subject;

#[derive(Debug, Clone)]
pub struct Repository {
    pub id: u64,
    /// `owner/name`.
    pub name: String,
}

/// A repository as it is now. A newer one replaces it whole.
pub struct Snapshot {
    pub repository: Repository,
    pub forge: Arc<dyn Forge>,
    /// All that are open.
    pub pulls: Vec<Pull>,
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    pub head: CommitId,
    /// The branch that it would merge into.
    pub target: String,
    pub draft: bool,
    /// Anyone else's pull request gets a round only when a writer asks.
    pub by_writer: bool,
    /// Given once the head has a verdict.
    pub subject: Option<Subject>,
    /// The id of the newest `/mergegate review` by a writer, or 0.
    pub asked: u64,
}

impl Snapshot {
    pub(crate) fn pull_at(&self, number: u64, head: CommitId) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.number == number && pull.head == head)
    }
}
