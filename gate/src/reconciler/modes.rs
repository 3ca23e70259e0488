//! Whether a head gets the real check or the shadow one.
//!
//! The policy says, but reading it takes a fetch, and a check is queued before that. So this guesses from
//! what was last true, and a plan corrects it. A verdict is published only under the name that its plan confirmed.

use std::collections::BTreeMap;

use super::subject::Claimant;
use super::{Parts, Trouble};
use crate::check::{SHADOW_CHECK, check_name};
use crate::github::{CheckKey, RepoRef};
use crate::store::Phase;

const DEFAULT_BRANCH: &str = "";

/// Each value says whether it is shadow mode.
#[derive(Default)]
pub(super) struct Modes {
    /// Only those that differ from the default branch, and that one. `None` until read from the store.
    of_branches: Option<BTreeMap<String, bool>>,
    /// By head and target.
    planned: BTreeMap<(String, String), bool>,
}

impl Modes {
    pub(super) async fn load(&mut self, parts: &Parts, repo: &RepoRef) -> Result<(), Trouble> {
        if self.of_branches.is_none() {
            self.of_branches = Some(parts.store.modes(repo.id).await?);
        }
        Ok(())
    }

    fn stored(&self, branch: &str) -> Option<bool> {
        self.of_branches.as_ref()?.get(branch).copied()
    }

    pub(super) fn of_default_branch(&self) -> Option<bool> {
        self.stored(DEFAULT_BRANCH)
    }

    pub(super) fn of_branch(&self, branch: &str) -> bool {
        self.stored(branch).or(self.of_default_branch()).unwrap_or(false)
    }

    /// Without a branch, it is the default branch's.
    pub(super) async fn learn(
        &mut self,
        parts: &Parts,
        repo: &RepoRef,
        branch: Option<&str>,
        shadow: bool,
    ) -> Result<(), Trouble> {
        let value = Some(shadow).filter(|_| branch.is_none() || self.of_default_branch() != Some(shadow));
        let branch = branch.unwrap_or(DEFAULT_BRANCH);
        if self.stored(branch) != value {
            parts.store.set_mode(repo.id, branch.to_owned(), value).await?;
            self.of_branches = Some(parts.store.modes(repo.id).await?);
        }
        Ok(())
    }

    pub(super) fn confirm(&mut self, head: &str, target: &str, shadow: bool) {
        self.planned.insert((head.to_owned(), target.to_owned()), shadow);
    }

    pub(super) fn keep_only(&mut self, is_open: impl Fn(&str) -> bool) {
        self.planned.retain(|(head, _), _| is_open(head));
    }

    pub(super) async fn key(
        &self,
        parts: &Parts,
        repo: &RepoRef,
        pull: &Claimant,
        default_branch: &str,
    ) -> Result<CheckKey, Trouble> {
        let real = CheckKey { head: pull.head.clone(), name: check_name(&pull.target.name, default_branch) };
        let shadow = match self.planned.get(&(pull.head.clone(), pull.target.name.clone())) {
            Some(shadow) => *shadow,
            // A real check that stands is kept up to date until a plan retires it.
            None if self.of_branch(&pull.target.name) => parts
                .store
                .check(repo.id, real.clone())
                .await?
                .is_none_or(|row| row.phase == Phase::Cancelled),
            None => false,
        };
        Ok(if shadow { CheckKey { name: SHADOW_CHECK.into(), ..real } } else { real })
    }
}
