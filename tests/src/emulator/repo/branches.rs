//! Pushing, and the ways in which GitHub is slow to show a push.

use std::path::Path;

use serde_json::json;

use super::Repo;
use crate::emulator::model::Branch;
use crate::emulator::state::MAINTAINER;

impl Repo {
    /// Force-pushes a commit of a local repository, past any protection, and returns its SHA.
    ///
    /// A branch that only the fork has is pushed there.
    pub fn push(&self, from: &Path, rev: &str, branch: &str) -> String {
        let (own, forked) = (Branch::own(branch), Branch::forked(branch));
        let in_fork =
            self.read(|repo| repo.branches.contains_key(&forked) && !repo.branches.contains_key(&own));
        self.push_to(from, rev, if in_fork { &forked } else { &own })
    }

    /// Pushes to the fork, where a branch may share its name with one of this repository.
    pub fn push_to_fork(&self, from: &Path, rev: &str, branch: &str) -> String {
        self.push_to(from, rev, &Branch::forked(branch))
    }

    fn push_to(&self, from: &Path, rev: &str, branch: &Branch) -> String {
        let sha = self.read(|repo| repo.git.clone()).import(from, rev);
        self.change(|repo| repo.push(branch, &sha));
        sha
    }

    pub fn branch_tip(&self, branch: &str) -> String {
        self.read(|repo| repo.tip(&Branch::own(branch)))
    }

    /// Deletes a branch, which closes the pull requests from it and into it.
    pub fn delete_branch(&self, branch: &str) {
        self.change(|repo| {
            let tip = repo.remove_branch(branch);
            repo.emit_push(branch, Some(&tip), None, MAINTAINER);
            for number in repo.open_numbers(|pull| pull.head == Branch::own(branch) || pull.base == branch) {
                repo.change_pull(number, json!({ "action": "closed" }), |pull| pull.issue.open = false);
            }
        });
    }

    /// Keeps `refs/pull/N/head` where it is while the branch and the API move on.
    pub fn freeze_pull_ref(&self, number: u64) {
        self.change(|repo| repo.pull_mut(number).ref_frozen = true);
    }

    pub fn thaw_pull_ref(&self, number: u64) {
        self.change(|repo| {
            repo.pull_mut(number).ref_frozen = false;
            repo.sync_pull_ref(number);
        });
    }

    /// Until [`Self::catch_up`], pushes send their webhooks but neither the API nor git shows them.
    pub fn lag(&self) {
        self.change(|repo| {
            repo.hidden_pushes.get_or_insert_default();
        });
    }

    /// Shows the pushes made while lagging, with no further webhook.
    pub fn catch_up(&self) {
        self.change(|repo| {
            for (branch, sha) in repo.hidden_pushes.take().unwrap_or_default() {
                repo.move_branch(&branch, &sha);
            }
        });
    }

    /// Git answers 503 while this is false.
    pub fn set_git_available(&self, available: bool) {
        self.change(|repo| repo.git_unavailable = !available);
    }
}
