//! Which reviews approve, and whether each was given on the commit that GitHub shows for it.
//!
//! After a rebase or "Update branch", GitHub can show an approval on a head that its author never saw.

use std::time::Duration;

use jiff::Timestamp;

use super::error::StepError;
use super::parts::Parts;
use crate::github::{Pull, RepoRef, Review};
use crate::store::News;

/// How long a review's webhook is waited for.
const LONGEST_DELIVERY: Duration = Duration::from_secs(2 * 60);

#[derive(PartialEq, Eq)]
pub(super) enum Anchor {
    /// It was given on the commit that it shows.
    Sure,
    NotYetKnown,
    /// It was given on another, or nothing is left that could tell.
    InDoubt,
}

/// People's approving reviews, less those that a later review has taken back.
pub(super) fn standing_approvals(reviews: Vec<Review>) -> Vec<Review> {
    let mut standing: Vec<Review> = Vec::new();
    for review in reviews.into_iter().filter(|review| !review.author.is_bot) {
        if review.approves {
            standing.push(review);
        } else {
            standing.retain(|earlier| !earlier.author.is(&review.author));
        }
    }
    standing
}

/// A time by which the pull request had its head. Every push changes its date.
pub(super) async fn head_since(parts: &Parts, repo: &RepoRef, pull: &Pull) -> Option<Timestamp> {
    let date = pull.updated_at.parse().ok()?;
    // A full disk must not end the read, which may have a check to withdraw.
    Some(parts.store.head_since(repo.id, pull, date).await.unwrap_or(date))
}

/// The review's webhook tells. Without it, its commit must have been the head from before the review until now.
pub(super) async fn anchor(
    parts: &Parts,
    repo: &RepoRef,
    pull: &Pull,
    head_since: Option<Timestamp>,
    review: &Review,
) -> Result<Anchor, StepError> {
    if let Some(given_on) = parts.store.review_commit(review.id).await? {
        return Ok(if Some(given_on) == review.commit { Anchor::Sure } else { Anchor::InDoubt });
    }
    if let Some(since) =
        head_since.filter(|since| review.commit == Some(pull.head) && *since < review.submitted_at)
    {
        // To leave a commit and come back to it unseen takes a force-push.
        let has_stayed = parts.github.last_force_push(repo, pull.number).await?.is_none_or(|push| {
            push.at < since || (push.at < review.submitted_at && push.to == Some(pull.head))
        });
        if has_stayed {
            // On a full disk it is worked out again.
            let news = News::Reviewed { review: review.id, head: pull.head };
            let _ = parts.store.add_news(repo.id, vec![news]).await;
            return Ok(Anchor::Sure);
        }
    }
    let is_recent = parts.clock.since(review.submitted_at) < LONGEST_DELIVERY;
    Ok(if is_recent { Anchor::NotYetKnown } else { Anchor::InDoubt })
}
