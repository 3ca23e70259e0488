//! Roles, reviews, comments and issues.

use jiff::SignedDuration;
use serde_json::json;

use super::Repo;
use crate::emulator::model::{Comment, Issue, Review, next_id, now};
use crate::emulator::render;
use crate::emulator::state::{MAINTAINER, RepoState};

impl Repo {
    /// Everyone starts with the role `none`.
    pub fn set_role(&self, login: &str, role: &str) {
        assert!(["admin", "maintain", "write", "triage", "read", "none"].contains(&role), "no role {role}");
        self.change(|repo| repo.roles.insert(login.to_lowercase(), role.to_owned()));
    }

    /// Submits a review and returns its id. `state` is `approved`, `changes_requested` or `commented`.
    pub fn review(&self, number: u64, login: &str, state: &str, commit_sha: &str) -> u64 {
        let state = state.to_uppercase();
        assert!(["APPROVED", "CHANGES_REQUESTED", "COMMENTED"].contains(&&*state), "no review state {state}");
        let review = Review {
            id: next_id(),
            author: login.to_owned(),
            state,
            commit_sha: commit_sha.to_owned(),
            submitted_at: now(),
        };
        self.change(|repo| {
            repo.pull_mut(number).reviews.push(review.clone());
            announce_review(repo, number, &review, "submitted", login);
        });
        review.id
    }

    pub fn dismiss_review(&self, number: u64, id: u64) {
        self.change(|repo| {
            let review = repo.pull_mut(number).reviews.iter_mut().find(|review| review.id == id);
            let review = review.unwrap_or_else(|| panic!("no review {id}"));
            review.state = "DISMISSED".to_owned();
            let review = review.clone();
            announce_review(repo, number, &review, "dismissed", MAINTAINER);
        });
    }

    /// Comments on a pull request or an issue and returns the comment's id.
    pub fn comment(&self, number: u64, login: &str, body: &str) -> u64 {
        self.change(|repo| repo.add_comment(number, login, body).id)
    }

    pub fn edit_comment(&self, id: u64, body: &str) {
        self.change(|repo| {
            let comment = repo.comments.iter_mut().find(|comment| comment.id == id);
            let comment = comment.unwrap_or_else(|| panic!("no comment {id}"));
            let old_body = std::mem::replace(&mut comment.body, body.to_owned());
            // A test edits within the second, and the edit must still show.
            comment.updated_at = now().max(comment.updated_at + SignedDuration::from_secs(1));
            let comment = comment.clone();
            repo.emit_comment(
                &comment,
                json!({ "action": "edited", "changes": { "body": { "from": old_body } } }),
            );
        });
    }

    /// Oldest first.
    pub fn comments(&self, number: u64) -> Vec<Comment> {
        self.read(|repo| {
            repo.comments.iter().filter(|comment| comment.issue_number == number).cloned().collect()
        })
    }

    /// Returns the number of the new issue.
    pub fn open_issue(&self, title: &str) -> u64 {
        self.change(|repo| {
            let number = repo.next_number();
            let issue = Issue::new(number, title, "", MAINTAINER);
            let payload = json!({ "action": "opened", "issue": render::issue(repo, &issue) });
            repo.emit("issues", MAINTAINER, payload);
            repo.issues.push(issue);
            number
        })
    }
}

fn announce_review(repo: &mut RepoState, number: u64, review: &Review, action: &str, sender: &str) {
    repo.pull_mut(number).issue.touch();
    let mut rendered = render::review(repo, review);
    // Webhooks spell the state in lower case, and the REST API in upper.
    rendered["state"] = json!(review.state.to_lowercase());
    let pull = render::pull(repo, repo.pull(number));
    repo.emit(
        "pull_request_review",
        sender,
        json!({ "action": action, "review": rendered, "pull_request": pull }),
    );
}
