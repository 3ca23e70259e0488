//! Whether a head gets the real check or the shadow one.
//!
//! The policy says, but reading it takes a fetch, and a check is queued before that. So this guesses from
//! what was last true, and a plan corrects it. A verdict is published only under the name that its plan confirmed.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::CommitId;

use super::subject::Claimant;
use crate::check::{SHADOW_CHECK, check_name};
use crate::github::CheckKey;
use crate::store::{Phase, Store, StoreError};

const DEFAULT_BRANCH: &str = "";

/// Whether each branch was last in shadow mode.
pub(super) struct BranchModes<'a> {
    store: &'a Store,
    repository_id: u64,
    /// The default branch, and those that differ from it.
    stored: BTreeMap<String, bool>,
}

impl<'a> BranchModes<'a> {
    pub(super) async fn load(store: &'a Store, repository_id: u64) -> Result<Self, StoreError> {
        Ok(Self { store, repository_id, stored: store.modes(repository_id).await? })
    }

    pub(super) fn is_known(&self) -> bool {
        self.stored.contains_key(DEFAULT_BRANCH)
    }

    pub(super) fn is_shadow(&self, branch: &str) -> bool {
        self.stored.get(branch).or(self.stored.get(DEFAULT_BRANCH)) == Some(&true)
    }

    /// Without a branch, it is the default branch's.
    pub(super) async fn learn(&mut self, branch: Option<&str>, shadow: bool) -> Result<(), StoreError> {
        let value =
            Some(shadow).filter(|_| branch.is_none() || self.stored.get(DEFAULT_BRANCH) != Some(&shadow));
        let branch = branch.unwrap_or(DEFAULT_BRANCH);
        if self.stored.get(branch).copied() != value {
            self.store.set_mode(self.repository_id, branch.to_owned(), value).await?;
            self.stored = self.store.modes(self.repository_id).await?;
        }
        Ok(())
    }
}

/// Whether a plan has found shadow mode, by head and target.
#[derive(Default)]
pub(super) struct PlannedModes(BTreeMap<(CommitId, String), bool>);

impl PlannedModes {
    pub(super) fn confirm(&mut self, head: CommitId, target: &str, shadow: bool) {
        self.0.insert((head, target.to_owned()), shadow);
    }

    pub(super) fn keep_only(&mut self, open: &BTreeSet<CommitId>) {
        self.0.retain(|(head, _), _| open.contains(head));
    }

    pub(super) async fn key(
        &self,
        branches: &BranchModes<'_>,
        pull: &Claimant,
        default_branch: &str,
    ) -> Result<CheckKey, StoreError> {
        let real = CheckKey { head: pull.head, name: check_name(&pull.target.name, default_branch) };
        let shadow = match self.0.get(&(pull.head, pull.target.name.clone())) {
            Some(shadow) => *shadow,
            // A real check that stands is kept up to date until a plan retires it.
            None if branches.is_shadow(&pull.target.name) => {
                let row = branches.store.check(branches.repository_id, real.clone()).await?;
                row.is_none_or(|row| row.phase == Phase::Cancelled)
            }
            None => false,
        };
        Ok(if shadow { CheckKey { name: SHADOW_CHECK.into(), ..real } } else { real })
    }
}
