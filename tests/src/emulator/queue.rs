//! The merge queue. It moves by itself only where a ruleset has a merge queue rule.

use serde_json::{Value, json};

use super::merging::MergeMethod;
use super::model::{Branch, MergeGroup};
use super::rulesets::Ruleset;
use super::state::{MAINTAINER, RepoState};

enum Step {
    Land,
    Remove,
    Rebuild,
}

fn branch_of(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").expect("a group's refs are branches")
}

impl RepoState {
    fn queue_method(&self, base: &str) -> Option<MergeMethod> {
        self.rulesets_on(base).find_map(|ruleset| ruleset.rules().merge_queue)
    }

    /// What the entry at this position belongs on: the entry ahead, or the base's tip.
    fn queue_parent(&self, position: usize, base: &str) -> Option<String> {
        let ahead = self.merge_queue[..position].iter().rfind(|group| branch_of(&group.base_ref) == base);
        ahead.map(|group| &group.head_sha).or(self.branches.get(&Branch::own(base))).cloned()
    }

    /// Builds a group on a queue branch and asks for checks. `None` if it conflicts.
    pub fn enqueue(&mut self, position: usize, number: u64) -> Option<MergeGroup> {
        let pull = self.pull(number);
        let base_sha = self.queue_parent(position, &pull.base)?;
        let method = self.queue_method(&pull.base).unwrap_or(MergeMethod::Merge);
        let group = MergeGroup {
            pull_number: number,
            pull_head_sha: pull.head_sha.clone(),
            head_sha: self.merged_commit(pull, &base_sha, method)?,
            head_ref: format!("refs/heads/gh-readonly-queue/{}/pr-{number}-{base_sha}", pull.base),
            base_ref: format!("refs/heads/{}", pull.base),
            base_sha,
        };
        self.push(&Branch::own(branch_of(&group.head_ref)), &group.head_sha);
        self.emit_group(&group, json!({ "action": "checks_requested" }));
        self.merge_queue.insert(position, group.clone());
        Some(group)
    }

    pub fn destroy_group(&mut self, position: usize, reason: &str) {
        let group = self.merge_queue.remove(position);
        self.drop_ref(&group);
        self.emit_group(&group, json!({ "action": "destroyed", "reason": reason }));
    }

    pub fn drop_ref(&mut self, group: &MergeGroup) {
        let branch = branch_of(&group.head_ref);
        if self.branches.contains_key(&Branch::own(branch)) {
            self.remove_branch(branch);
            self.emit_push(branch, Some(&group.head_sha), None, MAINTAINER);
        }
    }

    fn emit_group(&mut self, group: &MergeGroup, mut details: Value) {
        details["merge_group"] = json!({
            "head_sha": group.head_sha,
            "head_ref": group.head_ref,
            "base_sha": group.base_sha,
            "base_ref": group.base_ref,
            "head_commit": { "id": group.head_sha },
        });
        self.emit("merge_group", MAINTAINER, details);
    }

    /// Lands, removes and rebuilds groups until all that are left wait for checks.
    pub fn advance_queue(&mut self) {
        while self.hidden_pushes.is_none()
            && let Some((position, step)) =
                (0..self.merge_queue.len()).find_map(|at| Some((at, self.step(at)?)))
        {
            let group = self.merge_queue[position].clone();
            match step {
                Step::Land => {
                    self.land(group.pull_number, &group.head_sha, MAINTAINER);
                    self.destroy_group(position, "merged");
                }
                Step::Remove => self.destroy_group(position, "dequeued"),
                Step::Rebuild => {
                    self.destroy_group(position, "invalidated");
                    self.enqueue(position, group.pull_number);
                }
            }
        }
    }

    fn step(&self, position: usize) -> Option<Step> {
        let group = &self.merge_queue[position];
        let (pull, base) = (self.pull(group.pull_number), branch_of(&group.base_ref));
        self.queue_method(base)?;
        if !pull.issue.open || pull.head_sha != group.pull_head_sha || pull.base != base {
            return Some(Step::Remove);
        }
        if self.queue_parent(position, base).as_ref() != Some(&group.base_sha) {
            return Some(Step::Rebuild);
        }
        // A failure further back may be the fault of an entry ahead, so only the front is decided.
        if self.merge_queue[..position].iter().any(|ahead| ahead.base_ref == group.base_ref) {
            return None;
        }
        let rules = self.rulesets_on(base).map(Ruleset::rules).chain(self.protection.get(base).cloned());
        let unmet: Vec<_> = rules
            .flat_map(|rules| rules.checks)
            .filter_map(|check| check.obstacle(self, &group.head_sha))
            .collect();
        if unmet.is_empty() {
            return Some(Step::Land);
        }
        unmet.iter().any(|check| check.failed).then_some(Step::Remove)
    }
}
