//! Entering and leaving the merge queue.

use super::Repo;
use crate::emulator::model::MergeGroup;

impl Repo {
    /// Merges the pull request onto the last entry for its base, on a queue branch, and asks for checks.
    ///
    /// The pull request's own checks are not looked at. Only a merge queue rule makes the group land.
    pub fn enqueue(&self, number: u64) -> MergeGroup {
        self.change(|repo| repo.enqueue(repo.merge_queue.len(), number).expect("the entry merges cleanly"))
    }

    /// Destroys the pull request's group and its branch. A merge queue rule rebuilds later entries.
    pub fn dequeue(&self, number: u64) {
        self.change(|repo| {
            let position = repo.merge_queue.iter().position(|group| group.pull_number == number);
            repo.destroy_group(position.expect("the pull request is queued"), "dequeued");
        });
    }

    /// The entry keeps its place, as it can on GitHub once its checks have run.
    pub fn drop_queue_ref(&self, group: &MergeGroup) {
        self.change(|repo| repo.drop_ref(group));
    }

    /// Front first.
    pub fn merge_groups(&self) -> Vec<MergeGroup> {
        self.read(|repo| repo.merge_queue.clone())
    }
}
