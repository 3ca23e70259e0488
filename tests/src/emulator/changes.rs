//! The changes to a repository that both the REST API and the Rust API make, with their webhooks.

use serde_json::{Value, json};

use super::auth::INSTALLATION_ID;
use super::model::{Branch, CheckRun, Comment, Pull, Review, next_id, now};
use super::render;
use super::state::{MAINTAINER, RepoState};
use super::webhooks::Delivery;

const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

impl RepoState {
    pub fn emit(&mut self, event: &str, sender: &str, mut payload: Value) {
        payload["repository"] = render::repository(self);
        payload["installation"] = json!({ "id": INSTALLATION_ID });
        payload["sender"] = render::user(sender);
        self.outbox.push(Delivery::new(event, payload));
    }

    /// `details` holds the action and whatever fields come with it.
    pub fn emit_pull(&mut self, pull: &Pull, sender: &str, mut details: Value) {
        details["number"] = json!(pull.issue.number);
        details["pull_request"] = render::pull(self, pull);
        self.emit("pull_request", sender, details);
    }

    pub fn change_pull(&mut self, number: u64, details: Value, change: impl FnOnce(&mut Pull)) {
        let pull = self.pull_mut(number);
        change(pull);
        pull.issue.touch();
        let pull = pull.clone();
        let sender = match &pull.merge {
            _ if details["action"] == "labeled" => MAINTAINER,
            Some(merge) => &merge.by,
            None => &pull.issue.author,
        };
        self.emit_pull(&pull, sender, details);
    }

    pub fn retarget_pull(&mut self, number: u64, base: &str) {
        assert!(self.branches.contains_key(&Branch::own(base)), "no branch {base}");
        let old = self.pull(number);
        let changes = json!({ "base": { "ref": { "from": old.base }, "sha": { "from": old.base_sha } } });
        self.change_pull(number, json!({ "action": "edited", "changes": changes }), |pull| {
            pull.base = base.to_owned()
        });
    }

    pub fn sync_pull_ref(&self, number: u64) {
        let pull = self.pull(number);
        if !pull.ref_frozen {
            self.git.set_ref(&format!("refs/pull/{number}/head"), &pull.head_sha);
        }
    }

    pub fn open_pulls_from(&self, branch: &Branch) -> Vec<Pull> {
        self.pulls.iter().filter(|pull| pull.issue.open && pull.head == *branch).cloned().collect()
    }

    pub fn push(&mut self, branch: &Branch, sha: &str) {
        self.push_as(branch, sha, MAINTAINER);
    }

    /// Announces a push and, unless the repository is lagging, shows it.
    pub fn push_as(&mut self, branch: &Branch, sha: &str, pusher: &str) {
        let hidden = self.hidden_pushes.iter().flatten().rfind(|(pushed, _)| pushed == branch);
        let before = hidden.map(|(_, sha)| sha).or(self.branches.get(branch)).cloned();
        if before.as_deref() == Some(sha) {
            return;
        }
        match &mut self.hidden_pushes {
            Some(hidden) => hidden.push((branch.clone(), sha.to_owned())),
            None => self.move_branch(branch, sha),
        }
        if !branch.in_fork {
            self.emit_push(&branch.name, before.as_deref(), Some(sha), pusher);
        }
        for mut pull in self.open_pulls_from(branch) {
            pull.head_sha = sha.to_owned();
            let details = json!({ "action": "synchronize", "before": before, "after": sha });
            self.emit_pull(&pull, &pull.issue.author, details);
        }
    }

    pub fn move_branch(&mut self, branch: &Branch, sha: &str) {
        if !branch.in_fork {
            self.git.set_ref(&format!("refs/heads/{}", branch.name), sha);
        }
        self.branches.insert(branch.clone(), sha.to_owned());
        for Pull { issue, head_sha, .. } in self.open_pulls_from(branch) {
            let (is_forced, moves_approvals) = (!self.git.is_ancestor(&head_sha, sha), self.moves_approvals);
            let pull = self.pull_mut(issue.number);
            pull.force_pushes.extend(is_forced.then(|| (now(), sha.to_owned())));
            for review in
                pull.reviews.iter_mut().filter(|review| moves_approvals && review.state == "APPROVED")
            {
                review.commit_sha = sha.to_owned();
            }
            pull.head_sha = sha.to_owned();
            pull.issue.touch();
            self.sync_pull_ref(issue.number);
        }
    }

    /// Removes one of the repository's own branches and returns its last tip.
    pub fn remove_branch(&mut self, name: &str) -> String {
        let tip = self.branches.remove(&Branch::own(name)).unwrap_or_else(|| panic!("no branch {name}"));
        self.git.delete_ref(&format!("refs/heads/{name}"));
        tip
    }

    pub fn emit_push(&mut self, branch: &str, before: Option<&str>, after: Option<&str>, pusher: &str) {
        let payload = json!({
            "ref": format!("refs/heads/{branch}"),
            "before": before.unwrap_or(NO_COMMIT),
            "after": after.unwrap_or(NO_COMMIT),
            "created": before.is_none(),
            "deleted": after.is_none(),
            "forced": before.zip(after).is_some_and(|(old, new)| !self.git.is_ancestor(old, new)),
            "head_commit": after.map(|sha| json!({ "id": sha })),
            "pusher": { "name": pusher, "email": null },
        });
        self.emit("push", pusher, payload);
    }

    pub fn add_check_run(&mut self, run: &CheckRun) {
        self.check_suite_ids.entry((run.app_id, run.head_sha.clone())).or_insert_with(next_id);
        self.check_runs.push(run.clone());
    }

    pub fn emit_check_run(&mut self, action: &str, sender: &str, run: &CheckRun) {
        let payload = json!({ "action": action, "check_run": render::check_run(self, run) });
        self.emit("check_run", sender, payload);
    }

    pub fn add_review(&mut self, number: u64, review: &Review) {
        self.pull_mut(number).reviews.push(review.clone());
        if review.state != "PENDING" {
            self.emit_review(number, review, "submitted", &review.author);
        }
    }

    pub fn emit_review(&mut self, number: u64, review: &Review, action: &str, sender: &str) {
        self.pull_mut(number).issue.touch();
        let mut rendered = render::review(self, review);
        // Webhooks spell the state in lower case, and an empty body as null.
        rendered["state"] = json!(review.state.to_lowercase());
        rendered["body"] = json!(render::unless_empty(&review.body));
        let pull = render::pull(self, self.pull(number));
        let payload = json!({ "action": action, "review": rendered, "pull_request": pull });
        self.emit("pull_request_review", sender, payload);
    }

    pub fn add_comment(&mut self, issue_number: u64, author: &str, body: &str) -> Comment {
        let created_at = now();
        let comment = Comment {
            id: next_id(),
            issue_number,
            author: author.to_owned(),
            body: body.to_owned(),
            created_at,
            updated_at: created_at,
            edited_at: None,
        };
        if self.find_pull(issue_number).is_some() {
            self.pull_mut(issue_number).issue.touch();
        }
        self.emit_comment(&comment, json!({ "action": "created" }));
        self.comments.push(comment.clone());
        comment
    }

    pub fn emit_comment(&mut self, comment: &Comment, mut details: Value) {
        let number = comment.issue_number;
        let issue = self.find_issue(number).unwrap_or_else(|| panic!("no issue {number}"));
        details["issue"] = render::issue(self, issue);
        details["comment"] = render::comment(self, comment);
        self.emit("issue_comment", &comment.author, details);
    }
}
