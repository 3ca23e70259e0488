//! The gate's own comments. Each is posted once.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use mergegate_core::Digest;
use mergegate_core::markdown::{code, inline};
use mergegate_policy::RepoConfig;

use super::error::Result;
use super::parts::Parts;
use super::subject::RepoView;
use crate::board::read_board;
use crate::decision::{DecisionKind, Via};
use crate::github::{RepoRef, Thread};

/// Anyone can comment on a public repository, and too many answers would bring a rate limit on verdicts.
const MOST_ANSWERS_TO_ONE_ON_A_PULL: usize = 10;
const MOST_ANSWERS_AN_HOUR: usize = 40;

#[derive(Default)]
pub(super) struct Notices {
    /// When each recent answer to a refused command was posted.
    answered_at: Vec<Timestamp>,
}

impl Notices {
    pub(super) async fn answer_refused_commands(&mut self, parts: &Parts, view: &RepoView) -> Result<()> {
        let (repo, now, mut outcome) = (&view.repo, parts.clock.now(), Ok(()));
        self.answered_at.retain(|at| now.duration_since(*at).as_hours() < 1);
        let enforced = view.subjects.values().filter(|subject| !subject.is_shadow());
        let members = enforced.flat_map(|subject| &subject.members);
        for member in members.filter(|member| !member.hearing.signals.is_empty()) {
            let pull = member.own.number;
            let decisions = parts.store.decisions_on(repo.id, pull, member.own.head).await?;
            let mut refusals_of: BTreeMap<&str, usize> = BTreeMap::new();
            for refusal in decisions.iter().filter(|decision| decision.kind == DecisionKind::Refusal) {
                let refusals = *refusals_of.entry(&refusal.who).and_modify(|count| *count += 1).or_insert(1);
                let is_allowed = refusals <= MOST_ANSWERS_TO_ONE_ON_A_PULL
                    && self.answered_at.len() < MOST_ANSWERS_AN_HOUR;
                if is_allowed && !parts.store.has_notice(repo.id, refusal.source.clone()).await? {
                    self.answered_at.push(now);
                    let what = if refusal.via == Via::Review { "review" } else { "command" };
                    let (who, why) = (code(&refusal.who), inline(&refusal.why));
                    let text = format!("The {what} from {who} was refused: {why}.");
                    let posted = post_once(parts, repo, Thread::Pull(pull), &refusal.source, &text).await;
                    outcome = outcome.and(posted);
                }
            }
        }
        outcome
    }
}

pub(super) async fn chase_overdue_tasks(parts: &Parts, repo: &RepoRef, config: &RepoConfig) -> Result<()> {
    let mut outcome = Ok(());
    for task in read_board(&parts.store, repo.id, config, &HashSet::new(), parts.clock.now()).await? {
        let (true, Some(issue), Some(due)) = (task.overdue, task.issue, task.due) else { continue };
        let (key, id, state) = (format!("due {} {due}", task.id), code(&task.id), task.state);
        let text = format!("The task {id} was due on {due}, and is not verified yet: it is {state}.");
        outcome = outcome.and(post_once(parts, repo, Thread::Issue(issue), &key, &text).await);
    }
    outcome
}

/// A hidden mark in the comment tells, after a crash or a lost answer, that it is there already.
async fn post_once(parts: &Parts, repo: &RepoRef, thread: Thread, key: &str, text: &str) -> Result<()> {
    if parts.store.has_notice(repo.id, key.to_owned()).await? {
        return Ok(());
    }
    let mark = format!("<!-- mergegate {} -->", &Digest::of(&key)[..16]);
    let comments = parts.github.comments(repo, thread).await?;
    if !comments.iter().any(|comment| comment.author.is_bot && comment.body.contains(&mark)) {
        parts.github.post_comment(repo, thread, &format!("{text}\n\n{mark}")).await?;
    }
    Ok(parts.store.add_notice(repo.id, key.to_owned()).await?)
}
