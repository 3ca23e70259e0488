//! What a person has decided, as the store keeps it.

use std::collections::BTreeSet;

use mergegate_core::CommitId;
use serde::{Deserialize, Serialize};

const LONGEST_WHY: usize = 500;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub(crate) kind: DecisionKind,
    pub(crate) via: Via,
    /// Names the review, comment or request that it came from.
    pub(crate) source: String,
    pub(crate) who: String,
    /// For a refusal, the gate's reason.
    pub(crate) why: String,
    pub(crate) pull: Option<u64>,
    pub(crate) head: Option<CommitId>,
    pub(crate) oracle: Option<String>,
    /// The keys of the held items that an approval accepts.
    pub(crate) items: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DecisionKind {
    Approval,
    Waiver,
    Refusal,
    Stop,
    Resume,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Review,
    Comment,
    AdminToken,
    /// On a run's page, signed in with GitHub.
    Button,
    /// The gate's own stop, after its data was restored or lost.
    Restore,
}

impl Via {
    /// Such a decision is read again before each verdict, since it can be taken back there.
    pub(crate) fn is_on_github(self) -> bool {
        matches!(self, Self::Review | Self::Comment)
    }
}

impl Decision {
    /// Whether a verdict may rest on it, and it can be taken back on GitHub.
    pub(crate) fn is_revocable(&self) -> bool {
        self.via.is_on_github() && (self.kind == DecisionKind::Waiver || !self.items.is_empty())
    }

    pub(crate) fn new(kind: DecisionKind, via: Via, who: &str, why: &str) -> Self {
        let (who, why) = (who.to_owned(), why.chars().take(LONGEST_WHY).collect());
        let source = format!("request {}", uuid::Uuid::new_v4());
        Self { kind, via, source, who, why, pull: None, head: None, oracle: None, items: BTreeSet::new() }
    }
}
