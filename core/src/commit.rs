//! Commits, and the merges of two that a job may run on.

use derive_more::{Deref, Display, FromStr};
use serde::{Deserialize, Serialize};

use crate::hex::Hex;

/// A commit's full SHA-1 id.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, FromStr, Deref,
)]
#[deref(forward)]
pub struct CommitId(Hex<40>);

impl CommitId {
    /// Git's id for no commit.
    pub const NONE: Self = Self(Hex::ZERO);

    pub fn as_str(&self) -> &str {
        self
    }

    /// The abbreviation that people read.
    pub fn short(&self) -> &str {
        &self[..10]
    }
}

/// The files of a commit, or of one commit merged into another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Revision {
    pub head: CommitId,
    pub merged_into: Option<CommitId>,
}

impl Revision {
    pub fn merge(head: CommitId, target: CommitId) -> Self {
        Self { head, merged_into: Some(target) }
    }

    pub fn commits(self) -> impl Iterator<Item = CommitId> {
        [self.head].into_iter().chain(self.merged_into)
    }
}

impl From<CommitId> for Revision {
    fn from(head: CommitId) -> Self {
        Self { head, merged_into: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_id_in_lower_case_is_a_commit() {
        let text = "0123456789abcdef".repeat(3)[..40].to_owned();
        let commit: CommitId = serde_json::from_value(text.as_str().into()).unwrap();
        assert_eq!(
            (commit.short(), serde_json::to_value(commit).unwrap()),
            ("0123456789", text.as_str().into())
        );
        assert_eq!(format!("{commit:>6.4}"), "  0123");
        for bad in ["", "main", &text[1..], &text.to_uppercase(), &format!("{text}0"), &"é".repeat(20)] {
            assert!(bad.parse::<CommitId>().is_err(), "{bad}");
        }
    }
}
