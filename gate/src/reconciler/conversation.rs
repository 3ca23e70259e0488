//! Reads what people have said on a pull request, as rarely as is safe.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use mergegate_core::CommitId;
use mergegate_policy::Account;

use super::error::{Result, StepError};
use super::parts::Parts;
use crate::command::{Command, CommandError, commands_in, may_hold_commands};
use crate::decision::{Decision, Via};
use crate::github::{Pull, RepoRef, Review, Role, Thread};
use crate::hearing::{Hearing, Signal};
use crate::store::News;

/// Covers a lost webhook for a comment that left the pull request's own date as it was.
const TRUSTED_FOR: Duration = Duration::from_secs(15 * 60);
/// Reviews and comments can lag behind the pull request's date, so the first read at a new date is repeated.
const FIRST_TRUSTED_FOR: Duration = Duration::from_secs(30);
/// How long a review's webhook is waited for.
const LONGEST_DELIVERY: Duration = Duration::from_secs(2 * 60);
/// Their pull requests are asked for by nobody, and are often assigned to whoever should approve them.
const UPDATE_BOTS: [&str; 2] = ["dependabot[bot]", "renovate[bot]"];

/// The last read of each open pull request. Reading all of them every time would use up the quota.
#[derive(Default)]
pub(super) struct Conversations {
    by_pull: BTreeMap<u64, Conversation>,
    /// Set after repeated failures, so that one unreadable pull request cannot freeze the others.
    /// It is then judged with no approval or waiver from GitHub, which can only block more.
    pub(super) skips_unreadable: bool,
}

#[derive(Clone, Default)]
struct Conversation {
    /// A push in the same second leaves the date as it was.
    head: Option<CommitId>,
    updated_at: String,
    stale_at: Timestamp,
    author_role: Role,
    signals: Vec<Signal>,
    /// With the head that they were read for.
    co_authors: Option<(CommitId, Vec<Account>)>,
    review_requests: Vec<String>,
}

impl Conversations {
    pub(super) fn forget(&mut self, pull: u64) {
        self.by_pull.remove(&pull);
    }

    pub(super) fn keep_only(&mut self, open: &[Pull]) {
        let open: BTreeSet<u64> = open.iter().map(|pull| pull.number).collect();
        self.by_pull.retain(|number, _| open.contains(number));
    }

    pub(super) fn review_requests(&self) -> BTreeMap<u64, Vec<String>> {
        self.by_pull.iter().map(|(pull, known)| (*pull, known.review_requests.clone())).collect()
    }

    pub(super) async fn hearing(&mut self, parts: &Parts, repo: &RepoRef, pull: &Pull) -> Result<Hearing> {
        let recorded = parts.store.decisions_on(repo.id, pull.number, pull.head).await?;
        let known = self.by_pull.remove(&pull.number);
        let is_repeat = known.as_ref().is_some_and(|known| known.updated_at == pull.updated_at);
        let co_authors = known.as_ref().and_then(|known| known.co_authors.clone());
        // A decision that a verdict may rest on is read afresh every time, since it can be taken back.
        let may_reuse = is_repeat && !recorded.iter().any(Decision::is_revocable);
        let is_current =
            |known: &Conversation| known.head == Some(pull.head) && parts.clock.now() < known.stale_at;
        let trusted_for = if is_repeat { TRUSTED_FOR } else { FIRST_TRUSTED_FOR };
        let read = match known.filter(|known| may_reuse && is_current(known)) {
            Some(known) => Ok(known),
            None => read(parts, repo, pull, &recorded, co_authors, trusted_for).await,
        };
        let mut conversation = match read {
            Err(StepError::GitHub(error)) if self.skips_unreadable => {
                tracing::warn!(repository = repo.full_name, pull = pull.number, %error, "could not read reviews and comments");
                Conversation::default()
            }
            read => read?,
        };
        self.by_pull.insert(pull.number, conversation.clone());

        let mut held = BTreeMap::new();
        let is_new = |signal: &&mut Signal| !recorded.iter().any(|decision| decision.source == signal.source);
        for signal in conversation.signals.iter_mut().filter(is_new) {
            let Ok(Command::Approve { head }) = signal.command else { continue };
            // Against another target, the same commit is another change.
            // On a full disk it stays unbound, so that the gate can go on to withdraw what must not stay green.
            let first_target = parts.store.first_target(signal.source.clone(), pull.target.clone()).await;
            let Ok(first_target) = first_target else { continue };
            if first_target != pull.target {
                signal.command = Err(CommandError::Retargeted);
                continue;
            }
            let judged = parts.store.held_on(repo.id, head).await?.remove(&pull.number);
            held.extend(judged.map(|items| (head, items.into_iter().map(|item| item.key).collect())));
        }
        let Conversation { author_role, signals, co_authors, .. } = conversation;
        let askers = co_authors.map(|(_, co_authors)| [co_authors, pull.assignees.clone()].concat());
        Ok(Hearing {
            pull: pull.number,
            head: pull.head,
            author: pull.author.clone(),
            author_role,
            askers: askers.unwrap_or_default(),
            signals,
            recorded,
            held,
        })
    }
}

async fn read(
    parts: &Parts,
    repo: &RepoRef,
    pull: &Pull,
    recorded: &[Decision],
    known_co_authors: Option<(CommitId, Vec<Account>)>,
    mut trusted_for: Duration,
) -> Result<Conversation> {
    let head_since = head_since(parts, repo, pull).await;
    let mut signals = Vec::new();
    for review in standing_approvals(parts.github.reviews(repo, pull.number).await?) {
        let source = format!("review {}", review.id);
        // What is recorded stays bound to its own commit and items, wherever GitHub shows the review now.
        let anchor = match recorded.iter().any(|decision| decision.source == source) {
            true => Anchor::Sure,
            false => anchor(parts, repo, pull, head_since, &review).await?,
        };
        if anchor == Anchor::NotYetKnown {
            trusted_for = trusted_for.min(FIRST_TRUSTED_FOR);
            continue;
        }
        signals.push(Signal {
            source,
            via: Via::Review,
            who: review.author,
            role: Role::None,
            command: Ok(Command::Approve { head: review.commit.unwrap_or(CommitId::NONE) }),
            is_commit_in_doubt: anchor == Anchor::InDoubt,
            why: review.body,
        });
    }
    let comments = parts.github.comments(repo, Thread::Pull(pull.number)).await?;
    for comment in comments.into_iter().filter(|comment| may_hold_commands(&comment.body)) {
        let flaw = if comment.edited || parts.store.was_edited(comment.id).await? {
            Some(CommandError::Edited)
        } else {
            (comment.through_an_app && !comment.author.is_bot).then_some(CommandError::PostedByAnApp)
        };
        for (line, (command, why)) in commands_in(&comment.body).into_iter().enumerate() {
            signals.push(Signal {
                source: format!("comment {}.{line}", comment.id),
                via: Via::Comment,
                who: comment.author.clone(),
                role: Role::None,
                command: flaw.clone().map_or(command, Err),
                is_commit_in_doubt: false,
                why,
            });
        }
    }

    let mut roles: BTreeMap<String, Role> = BTreeMap::new();
    let speakers = signals.iter().filter(|signal| signal.command.is_ok()).map(|signal| &signal.who);
    let people: Vec<Account> = speakers.chain([&pull.author]).filter(|who| !who.is_bot).cloned().collect();
    for who in people {
        if !roles.contains_key(&who.login) {
            roles.insert(who.login.clone(), parts.github.role(repo, &who.login).await?);
        }
    }
    let role_of = |who: &Account| roles.get(&who.login).copied().unwrap_or(Role::None);
    signals.iter_mut().for_each(|signal| signal.role = role_of(&signal.who));
    let is_granted =
        |signal: &mut Signal| signal.command == Ok(Command::Review) && signal.role >= Role::Write;
    let review_requests = signals.extract_if(.., is_granted).map(|signal| signal.source).collect();
    let may_have_askers = pull.author.is_bot && !UPDATE_BOTS.contains(&pull.author.login.as_str());
    let co_authors = match known_co_authors.filter(|(head, _)| *head == pull.head) {
        None if may_have_askers && !signals.is_empty() => {
            Some((pull.head, parts.github.co_authors(repo, pull.number).await?))
        }
        known => known,
    };
    Ok(Conversation {
        review_requests,
        co_authors,
        head: Some(pull.head),
        updated_at: pull.updated_at.clone(),
        stale_at: parts.clock.after(trusted_for),
        author_role: role_of(&pull.author),
        signals,
    })
}

/// Whether a review was given on the commit that GitHub shows for it. After a rebase or "Update branch",
/// GitHub can show an approval on a head that its author never saw.
#[derive(PartialEq, Eq)]
enum Anchor {
    /// It was given on the commit that it shows.
    Sure,
    NotYetKnown,
    /// It was given on another, or nothing is left that could tell.
    InDoubt,
}

/// People's approving reviews, less those that a later review has taken back.
fn standing_approvals(reviews: Vec<Review>) -> Vec<Review> {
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
async fn head_since(parts: &Parts, repo: &RepoRef, pull: &Pull) -> Option<Timestamp> {
    let date = pull.updated_at.parse().ok()?;
    // A full disk must not end the read, which may have a check to withdraw.
    Some(parts.store.head_since(repo.id, pull, date).await.unwrap_or(date))
}

/// The review's webhook tells. Without it, its commit must have been the head from before the review until now.
async fn anchor(
    parts: &Parts,
    repo: &RepoRef,
    pull: &Pull,
    head_since: Option<Timestamp>,
    review: &Review,
) -> Result<Anchor> {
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
