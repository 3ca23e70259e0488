//! Merge groups. The queue asks for checks, but never merges by itself.

use serde_json::{Value, json};

use super::Repo;
use crate::emulator::model::{Branch, MergeGroup};
use crate::emulator::state::MAINTAINER;

impl Repo {
    /// Merges the pull request onto the last entry for its base, on a queue branch, and asks for checks.
    pub fn enqueue(&self, number: u64) -> MergeGroup {
        self.change(|repo| {
            let pull = repo.pull(number);
            let base_ref = format!("refs/heads/{}", pull.base);
            let ahead = repo.merge_queue.iter().rfind(|group| group.base_ref == base_ref);
            let base_sha =
                ahead.map_or_else(|| repo.tip(&Branch::own(&pull.base)), |group| group.head_sha.clone());
            let tree = repo.git.merged_tree(&base_sha, &pull.head_sha).expect("the entry merges cleanly");
            let message = format!("Merge pull request #{number} from {}", pull.head.name);
            let head_sha = repo.git.commit(&tree, &[&base_sha, &pull.head_sha], &message);
            let branch = format!("gh-readonly-queue/{}/pr-{number}-{base_sha}", pull.base);
            repo.push(&Branch::own(&branch), &head_sha);
            let head_ref = format!("refs/heads/{branch}");
            let group = MergeGroup { pull_number: number, head_sha, head_ref, base_sha, base_ref };
            let payload = json!({ "action": "checks_requested", "merge_group": render(&group) });
            repo.emit("merge_group", MAINTAINER, payload);
            repo.merge_queue.push(group.clone());
            group
        })
    }

    /// Destroys the pull request's group and its branch. Later entries stay as they are.
    pub fn dequeue(&self, number: u64) {
        self.change(|repo| {
            let position = repo.merge_queue.iter().position(|group| group.pull_number == number);
            let group = repo.merge_queue.remove(position.expect("the pull request is queued"));
            let branch = group.head_ref.trim_start_matches("refs/heads/");
            repo.remove_branch(branch);
            repo.emit_push(branch, Some(&group.head_sha), None);
            let payload =
                json!({ "action": "destroyed", "reason": "dequeued", "merge_group": render(&group) });
            repo.emit("merge_group", MAINTAINER, payload);
        });
    }
}

fn render(group: &MergeGroup) -> Value {
    json!({
        "head_sha": group.head_sha,
        "head_ref": group.head_ref,
        "base_sha": group.base_sha,
        "base_ref": group.base_ref,
        "head_commit": { "id": group.head_sha },
    })
}
