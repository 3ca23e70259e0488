//! What classic protection or a ruleset asks of a pull request, and whether one meets it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::auth::{APP_ID, FOREIGN_APP_ID};
use super::merging::MergeMethod;
use super::model::{Branch, Pull};
use super::render;
use super::state::RepoState;

const ADMIN_ROLE_ID: u64 = 5;

#[derive(Clone, Debug)]
pub struct RequiredCheck {
    pub name: String,
    /// Without one, any source satisfies the check.
    pub app_id: Option<u64>,
}

/// The settings of one ruleset, or of one branch's classic protection.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(super) checks: Vec<RequiredCheck>,
    pub(super) strict: bool,
    pub(super) approvals: u64,
    pub(super) code_owner_review: bool,
    pub(super) resolved_conversations: bool,
    pub(super) merge_queue: Option<MergeMethod>,
    pub(super) bypass_actors: Vec<Value>,
    pub(super) enforce_admins: bool,
}

impl Rules {
    /// Requires a check, which only the App can satisfy.
    pub fn check(self, name: &str) -> Self {
        self.require(name, Some(APP_ID))
    }

    /// Requires a check, which any App or commit status can satisfy.
    pub fn unpinned_check(self, name: &str) -> Self {
        self.require(name, None)
    }

    /// Requires a check from the other App.
    pub fn foreign_check(self, name: &str) -> Self {
        self.require(name, Some(FOREIGN_APP_ID))
    }

    fn require(mut self, name: &str, app_id: Option<u64>) -> Self {
        self.checks.push(RequiredCheck { name: name.to_owned(), app_id });
        self
    }

    /// The head must contain the base's tip. As on GitHub, this takes a required check.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    pub fn approvals(self, approvals: u64) -> Self {
        Self { approvals, ..self }
    }

    /// Only shown, beside `approvals`: no emulated file has an owner.
    pub fn code_owner_review(self) -> Self {
        Self { code_owner_review: true, ..self }
    }

    pub fn resolved_conversations(self) -> Self {
        Self { resolved_conversations: true, ..self }
    }

    /// For rulesets only.
    pub fn merge_queue(self, method: MergeMethod) -> Self {
        Self { merge_queue: Some(method), ..self }
    }

    /// For rulesets only. The words are those of GitHub's `bypass_actors`.
    pub fn bypass(mut self, actor_type: &str, actor_id: Option<u64>, mode: &str) -> Self {
        self.bypass_actors
            .push(json!({ "actor_type": actor_type, "actor_id": actor_id, "bypass_mode": mode }));
        self
    }

    /// For rulesets only.
    pub fn admins_bypass(self) -> Self {
        self.bypass("RepositoryRole", Some(ADMIN_ROLE_ID), "always")
    }

    /// For classic protection only.
    pub fn enforce_admins(self) -> Self {
        Self { enforce_admins: true, ..self }
    }

    pub(super) fn lists_admin(&self, login: &str) -> bool {
        self.bypass_actors.iter().any(|actor| match actor["actor_type"].as_str() {
            // The maintain and write roles, whose rights an admin has too.
            Some("RepositoryRole") => [ADMIN_ROLE_ID, 2, 4].iter().any(|id| actor["actor_id"] == *id),
            Some("User") => actor["actor_id"] == render::user(login)["id"],
            kind => kind == Some("OrganizationAdmin"),
        })
    }

    /// Why the pull request may not be merged now, in GitHub's words.
    pub(super) fn obstacle(&self, repo: &RepoState, pull: &Pull) -> Option<String> {
        if self.merge_queue.is_some() {
            return Some("Changes must be made through the merge queue".to_owned());
        }
        let behind = || !repo.git.is_ancestor(&repo.tip(&Branch::own(&pull.base)), &pull.head_sha);
        for required in &self.checks {
            let reason = required.obstacle(repo, &pull.head_sha);
            if let Some(reason) = reason.or_else(|| (self.strict && behind()).then_some(Unmet::EXPECTED)) {
                return Some(format!("Required status check \"{}\" {}.", required.name, reason.words));
            }
        }
        if approvals(repo, pull) < self.approvals {
            let wanted = self.approvals;
            let reviews = if wanted == 1 { "review is" } else { "reviews are" };
            return Some(format!(
                "At least {wanted} approving {reviews} required by reviewers with write access."
            ));
        }
        let mut threads = pull.submitted_reviews().flat_map(|review| &review.comments);
        (self.resolved_conversations && threads.any(|thread| !thread.resolved))
            .then(|| "A conversation must be resolved before this pull request can be merged.".to_owned())
    }
}

/// Counts the writers whose last word is an approval.
fn approvals(repo: &RepoState, pull: &Pull) -> u64 {
    let last_words: BTreeMap<_, _> = (pull.submitted_reviews())
        .filter(|review| review.state != "COMMENTED" && review.author != pull.issue.author)
        .filter(|review| repo.has_role(&review.author, "write"))
        .map(|review| (&review.author, &review.state))
        .collect();
    last_words.into_values().filter(|state| *state == "APPROVED").count() as u64
}

/// Why a required check is not satisfied.
pub struct Unmet {
    words: &'static str,
    pub failed: bool,
}

impl Unmet {
    const EXPECTED: Self = Self { words: "is expected", failed: false };
}

impl RequiredCheck {
    pub fn obstacle(&self, repo: &RepoState, sha: &str) -> Option<Unmet> {
        let runs = || repo.check_runs.iter().filter(|run| run.head_sha == sha && run.name == self.name);
        let run = runs().rfind(|run| self.app_id.is_none_or(|app_id| app_id == run.app_id));
        let status = repo.statuses.iter().rfind(|status| status.sha == sha && status.context == self.name);
        if run.is_none() {
            if status.is_none() && runs().next().is_none() {
                return Some(Unmet::EXPECTED);
            }
            if self.app_id.is_some() {
                return Some(Unmet { words: "was not set by the expected GitHub app", failed: false });
            }
        }
        // A commit status of the same name must pass as well as the run.
        let run_state = run.map(|run| run.conclusion.as_ref().unwrap_or(&run.status));
        run_state.into_iter().chain(status.map(|status| &status.state)).find_map(|state| {
            let (words, failed) = match state.as_str() {
                "success" | "neutral" | "skipped" => return None,
                "queued" => ("is queued", false),
                "in_progress" => ("is in progress", false),
                "pending" => ("is pending", false),
                "cancelled" => ("is cancelled", true),
                _ => ("is failing", true),
            };
            Some(Unmet { words, failed })
        })
    }
}
