//! The emulator's state, and the changes to it that both the REST API and the Rust API make.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::auth::{INSTALLATION_ID, IssuedToken};
use super::faults::Fault;
use super::git::BareRepo;
use super::model::{
    Branch, CheckRun, Comment, CommitStatus, Issue, MergeGroup, Pull, RequiredCheck, next_id, now,
};
use super::render;
use super::server::LoggedRequest;
use super::webhooks::Delivery;

pub const DEFAULT_BRANCH: &str = "main";
/// Who acts when the Rust API is not told.
pub const MAINTAINER: &str = "maintainer";
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

#[derive(Default)]
pub struct State {
    pub repos: Vec<RepoState>,
    pub tokens: Vec<IssuedToken>,
    pub faults: Vec<Fault>,
    pub requests: Vec<LoggedRequest>,
    pub violations: Vec<String>,
    pub webhook_url: Option<String>,
    pub held_webhooks: Option<Vec<Delivery>>,
}

impl State {
    pub fn find_repo(&mut self, owner: &str, name: &str) -> Option<&mut RepoState> {
        self.repos
            .iter_mut()
            .find(|repo| repo.owner.eq_ignore_ascii_case(owner) && repo.name.eq_ignore_ascii_case(name))
    }
}

#[derive(Default)]
pub struct RepoState {
    pub id: u64,
    pub fork_id: u64,
    pub owner: String,
    pub name: String,
    pub server_url: String,
    pub git: BareRepo,
    pub git_unavailable: bool,
    pub branches: BTreeMap<Branch, String>,
    /// While lagging, the pushes that were announced but do not show yet.
    pub hidden_pushes: Option<Vec<(Branch, String)>>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub check_runs: Vec<CheckRun>,
    pub check_suite_ids: BTreeMap<(u64, String), u64>,
    pub statuses: Vec<CommitStatus>,
    pub required_checks: Vec<RequiredCheck>,
    pub merge_queue: Vec<MergeGroup>,
    pub roles: BTreeMap<String, String>,
    /// Webhooks to send once the lock is released.
    pub outbox: Vec<Delivery>,
}

impl RepoState {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// Issues and pull requests share one sequence.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len() + 1) as u64
    }

    pub fn find_pull(&self, number: u64) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.issue.number == number)
    }

    pub fn pull(&self, number: u64) -> &Pull {
        self.find_pull(number).unwrap_or_else(|| panic!("no pull request {number}"))
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut Pull {
        let found = self.pulls.iter_mut().find(|pull| pull.issue.number == number);
        found.unwrap_or_else(|| panic!("no pull request {number}"))
    }

    /// A plain issue, or the issue side of a pull request.
    pub fn find_issue(&self, number: u64) -> Option<&Issue> {
        let of_pulls = self.pulls.iter().map(|pull| &pull.issue);
        self.issues.iter().chain(of_pulls).find(|issue| issue.number == number)
    }

    pub fn role(&self, login: &str) -> &str {
        self.roles.get(&login.to_lowercase()).map_or("none", String::as_str)
    }

    pub fn tip(&self, branch: &Branch) -> String {
        self.branches.get(branch).unwrap_or_else(|| panic!("no branch {}", branch.name)).clone()
    }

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
        let by_maintainer = details["action"] == "labeled" || pull.merge_commit.is_some();
        self.emit_pull(&pull, if by_maintainer { MAINTAINER } else { &pull.issue.author }, details);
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

    /// Announces a push and, unless the repository is lagging, shows it.
    pub fn push(&mut self, branch: &Branch, sha: &str) {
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
            self.emit_push(&branch.name, before.as_deref(), Some(sha));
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
        for Pull { issue, .. } in self.open_pulls_from(branch) {
            let pull = self.pull_mut(issue.number);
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

    pub fn emit_push(&mut self, branch: &str, before: Option<&str>, after: Option<&str>) {
        let payload = json!({
            "ref": format!("refs/heads/{branch}"),
            "before": before.unwrap_or(NO_COMMIT),
            "after": after.unwrap_or(NO_COMMIT),
            "created": before.is_none(),
            "deleted": after.is_none(),
            "forced": before.zip(after).is_some_and(|(old, new)| !self.git.is_ancestor(old, new)),
            "head_commit": after.map(|sha| json!({ "id": sha })),
            "pusher": { "name": MAINTAINER, "email": null },
        });
        self.emit("push", MAINTAINER, payload);
    }

    pub fn add_check_run(&mut self, run: &CheckRun) {
        self.check_suite_ids.entry((run.app_id, run.head_sha.clone())).or_insert_with(next_id);
        self.check_runs.push(run.clone());
    }

    pub fn emit_check_run(&mut self, action: &str, sender: &str, run: &CheckRun) {
        let payload = json!({ "action": action, "check_run": render::check_run(self, run) });
        self.emit("check_run", sender, payload);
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
