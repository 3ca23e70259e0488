//! Reviews and their inline comments.

use serde_json::{Value, json};

use super::comments::check_body;
use super::{Call, Outcome, pulls};
use crate::emulator::http::Reply;
use crate::emulator::model::{Branch, Review, ReviewComment, next_id};
use crate::emulator::schema::elements;
use crate::emulator::state::RepoState;
use crate::emulator::{diff, render};

pub fn list(repo: &mut RepoState, call: &Call) -> Outcome {
    let reviews = &pulls::in_path(repo, call)?.reviews;
    Ok(call.request.page(reviews, |page| page.iter().map(|review| render::review(repo, review)).collect()))
}

pub fn list_comments(repo: &mut RepoState, call: &Call) -> Outcome {
    let mut comments: Vec<_> = (pulls::in_path(repo, call)?.submitted_reviews())
        .flat_map(|review| {
            review.comments.iter().map(|comment| render::review_comment(repo, review, comment))
        })
        .collect();
    if call.request.query("sort").is_some() && call.request.query("direction").as_deref() == Some("desc") {
        comments.reverse();
    }
    Ok(call.request.page(&comments, |page| json!(page)))
}

pub fn create(repo: &mut RepoState, call: &Call) -> Outcome {
    let (pull, sent) = (pulls::in_path(repo, call)?, &call.request.json);
    let state = match sent["event"].as_str() {
        Some("APPROVE") => "APPROVED",
        Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
        Some(_) => "COMMENTED",
        None => "PENDING",
    };
    let body = sent["body"].as_str().unwrap_or_default();
    if !body.is_empty() || matches!(state, "COMMENTED" | "CHANGES_REQUESTED") {
        check_body(body).map_err(unprocessable)?;
    }
    let commit = sent["commit_id"].as_str().unwrap_or(&pull.head_sha);
    if !repo.git.has_commit(commit) {
        return Err(unprocessable("The commitOID is not part of the pull request".to_owned()));
    }
    let live_base = repo.branches.get(&Branch::own(&pull.base)).filter(|_| pull.issue.open);
    let base = live_base.unwrap_or(&pull.base_sha);
    let mut review = Review::new(call.login(), state, commit, body);
    for comment in elements(&sent["comments"]) {
        review.comments.push(place(repo, base, commit, comment).map_err(unprocessable)?);
    }
    repo.add_review(pull.issue.number, &review);
    Ok(Reply::json(200, render::review(repo, &review)))
}

fn unprocessable(reason: String) -> Reply {
    Reply::error(422, "Unprocessable Entity").with_field("errors", json!([reason]))
}

fn place(repo: &RepoState, base: &str, commit: &str, sent: &Value) -> Result<ReviewComment, String> {
    let text = |name: &str| sent[name].as_str().unwrap_or_default();
    check_body(text("body"))?;
    let hunks = diff::hunks(&repo.git, base, commit, text("path")).ok_or("Path could not be resolved")?;
    let side = sent["side"].as_str().unwrap_or("RIGHT");
    let line = sent["line"].as_u64().unwrap_or(0);
    let hunk = hunks.into_iter().find(|hunk| hunk.holds(side, line)).ok_or("Line could not be resolved")?;
    let start_line = sent["start_line"].as_u64();
    let start_side = sent["start_side"].as_str().unwrap_or(side);
    if let Some(start) = start_line {
        if start_side == side && start >= line {
            return Err("Pull request review thread start line must precede the end line.".to_owned());
        }
        if !hunk.holds(start_side, start) {
            return Err(
                "Pull request review thread start line must be part of the same hunk as the line.".to_owned()
            );
        }
    }
    Ok(ReviewComment {
        id: next_id(),
        path: text("path").to_owned(),
        body: text("body").to_owned(),
        line,
        side: side.to_owned(),
        start_line,
        start_side: start_line.map(|_| start_side.to_owned()),
        diff_hunk: hunk.text,
        resolved: false,
    })
}
