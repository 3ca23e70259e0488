//! Roles, reviews, comments and issues.

use jiff::SignedDuration;
use serde_json::json;

use super::Repo;
use crate::emulator::model::{Comment, Issue, Review, now};
use crate::emulator::render;
use crate::emulator::state::{MAINTAINER, ROLES};

impl Repo {
    /// Everyone starts with the role `none`.
    pub fn set_role(&self, login: &str, role: &str) {
        assert!(ROLES.contains(&role), "no role {role}");
        self.change(|repo| repo.roles.insert(login.to_lowercase(), role.to_owned()));
    }

    /// Submits a review and returns its id. `state` is `approved`, `changes_requested` or `commented`.
    pub fn review(&self, number: u64, login: &str, state: &str, commit_sha: &str) -> u64 {
        self.review_with_body(number, login, state, commit_sha, "")
    }

    pub fn review_with_body(
        &self,
        number: u64,
        login: &str,
        state: &str,
        commit_sha: &str,
        body: &str,
    ) -> u64 {
        let state = state.to_uppercase();
        assert!(["APPROVED", "CHANGES_REQUESTED", "COMMENTED"].contains(&&*state), "no review state {state}");
        let review = Review::new(login, &state, commit_sha, body);
        self.change(|repo| repo.add_review(number, &review));
        review.id
    }

    /// From now on a push moves its pull request's approvals to the new head, as GitHub at times does after
    /// a rebase or "Update branch".
    pub fn move_approvals_on_push(&self) {
        self.change(|repo| repo.moves_approvals = true);
    }

    /// Everyone's reviews with their inline comments, oldest first.
    pub fn reviews(&self, number: u64) -> Vec<Review> {
        self.read(|repo| repo.pull(number).reviews.clone())
    }

    /// Makes all that has happened on the pull request so far an hour older.
    pub fn let_an_hour_pass(&self, number: u64) {
        self.change(|repo| {
            let pull = repo.pull_mut(number);
            let reviews = pull.reviews.iter_mut().map(|review| &mut review.submitted_at);
            let pushes = pull.force_pushes.iter_mut().map(|(at, _)| at);
            let own = [&mut pull.issue.created_at, &mut pull.issue.updated_at];
            reviews.chain(pushes).chain(own).for_each(|at| *at -= SignedDuration::from_hours(1));
        });
    }

    /// Marks every review thread of the pull request as resolved.
    pub fn resolve_threads(&self, number: u64) {
        self.change(|repo| {
            for comment in repo.pull_mut(number).reviews.iter_mut().flat_map(|review| &mut review.comments) {
                comment.resolved = true;
            }
        });
    }

    pub fn dismiss_review(&self, number: u64, id: u64) {
        self.change(|repo| {
            let review = repo.pull_mut(number).reviews.iter_mut().find(|review| review.id == id);
            let review = review.unwrap_or_else(|| panic!("no review {id}"));
            review.state = "DISMISSED".to_owned();
            let review = review.clone();
            repo.emit_review(number, &review, "dismissed", MAINTAINER);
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
            comment.edited_at = Some(comment.updated_at);
            let comment = comment.clone();
            repo.emit_comment(
                &comment,
                json!({ "action": "edited", "changes": { "body": { "from": old_body } } }),
            );
        });
    }

    /// Moves its `updated_at` with no edit, as GitHub at times does.
    pub fn touch_comment(&self, id: u64) {
        self.change(|repo| {
            let comment = repo.comments.iter_mut().find(|comment| comment.id == id);
            comment.unwrap_or_else(|| panic!("no comment {id}")).updated_at += SignedDuration::from_secs(1);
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
