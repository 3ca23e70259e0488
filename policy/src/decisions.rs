//! What people have decided about a change, and the items that they decide on.

use std::collections::BTreeSet;

use mergegate_core::{Cause, CommitId, Digest};
use serde::{Deserialize, Serialize};

/// One thing that a person is asked to accept.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct HeldItem {
    /// Equal only for the same item with the same diffs, so it is what an approval binds to.
    pub key: String,
    pub cause: Cause,
    /// How many different people have to accept it.
    pub approvals: u32,
}

impl HeldItem {
    pub fn new(cause: Cause, identity: &impl Serialize) -> Self {
        Self { key: Digest::of(identity)[..32].to_owned(), cause, approvals: 1 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub who: String,
    pub head: CommitId,
    /// The keys of the items that were held on that head.
    pub items: BTreeSet<String>,
}

/// For one oracle, on the head that is being judged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub who: String,
    pub oracle: String,
    pub why: String,
}

/// Only decisions by people who may make them belong here.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decisions {
    /// A local preview: as if every held item were accepted.
    pub as_approved: bool,
    pub approvals: Vec<Approval>,
    pub waivers: Vec<Waiver>,
}

impl Decisions {
    /// The people who have accepted `item`.
    pub fn approvers_of(&self, item: &HeldItem) -> BTreeSet<&str> {
        let approvals = self.approvals.iter().filter(|approval| approval.items.contains(&item.key));
        approvals.map(|approval| approval.who.as_str()).collect()
    }

    pub fn accepts(&self, item: &HeldItem) -> bool {
        self.as_approved || self.approvers_of(item).len() >= item.approvals as usize
    }

    /// Drops each approval of an earlier head unless all that it accepted is still `held`, unchanged.
    pub fn still_valid(&self, head: CommitId, held: &BTreeSet<&str>) -> Self {
        let carries_over =
            |approval: &&Approval| approval.items.iter().all(|key| held.contains(key.as_str()));
        let valid = self.approvals.iter().filter(|approval| approval.head == head || carries_over(approval));
        Self { approvals: valid.cloned().collect(), ..self.clone() }
    }

    pub fn waiver_of(&self, oracle: &str) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.oracle == oracle)
    }
}
