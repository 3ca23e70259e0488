//! What a pass does once the checks are in order: answers, closed claims and missed due dates.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mergegate_policy::{RepoConfig, digest};

use super::subject::Snapshot;
use super::{Parts, Trouble};
use crate::board::read_board;
use crate::github::{RepoRef, Thread};
use crate::store::{DecisionKind, Via};
use mergegate_core::markdown::{code, inline};

/// Anyone can comment on a public repository, and too many answers would bring a rate limit on verdicts.
const MOST_ANSWERS_TO_ONE_ON_A_PULL: usize = 10;
const MOST_ANSWERS_AN_HOUR: usize = 40;

pub(super) struct Chores<'a> {
    pub(super) parts: &'a Parts,
    pub(super) repo: &'a RepoRef,
    pub(super) snapshot: &'a Snapshot,
}

impl Chores<'_> {
    pub(super) async fn answer_refused_commands(
        &self,
        answered_at: &mut Vec<Timestamp>,
    ) -> Result<(), Trouble> {
        let now = self.parts.clock.now();
        answered_at.retain(|at| now.duration_since(*at).as_hours() < 1);
        let mut outcome = Ok(());
        let enforced = self.snapshot.subjects.values().filter(|subject| !subject.is_shadow());
        for member in
            enforced.flat_map(|subject| &subject.members).filter(|member| !member.hearing.signals.is_empty())
        {
            let pull = member.own.number;
            let decisions =
                self.parts.store.decisions_on(self.repo.id, pull, member.own.head.clone()).await?;
            let mut refusals_of: BTreeMap<&str, usize> = BTreeMap::new();
            for refusal in decisions.iter().filter(|decision| decision.kind == DecisionKind::Refusal) {
                let refusals = *refusals_of.entry(&refusal.who).and_modify(|count| *count += 1).or_insert(1);
                let is_allowed =
                    refusals <= MOST_ANSWERS_TO_ONE_ON_A_PULL && answered_at.len() < MOST_ANSWERS_AN_HOUR;
                if is_allowed && !self.parts.store.has_notice(self.repo.id, refusal.source.clone()).await? {
                    answered_at.push(now);
                    let what = if refusal.via == Via::Review { "review" } else { "command" };
                    let text = format!(
                        "The {what} from {} was refused: {}.",
                        code(&refusal.who),
                        inline(&refusal.why)
                    );
                    outcome = outcome.and(self.post_once(Thread::Pull(pull), &refusal.source, &text).await);
                }
            }
        }
        outcome
    }

    pub(super) async fn close_claims(&self) -> Result<(), Trouble> {
        for pull in self.parts.store.pulls_with_open_claims(self.repo.id).await? {
            if !self.snapshot.members().any(|member| member.own.number == pull) {
                let merged_head =
                    self.parts.github.merged_pull(self.repo, pull).await?.map(|merged| merged.pull.head);
                self.parts.store.close_claims(self.repo.id, pull, merged_head).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn chase_overdue_tasks(&self, config: &RepoConfig) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        for task in read_board(&self.parts.store, self.repo.id, config, self.parts.clock.now()).await? {
            let (true, Some(issue), Some(due)) = (task.overdue, task.issue, task.due) else { continue };
            let text = format!(
                "The task {} was due on {due}, and is not verified yet: it is {}.",
                code(&task.id),
                task.state
            );
            outcome = outcome
                .and(self.post_once(Thread::Issue(issue), &format!("due {} {due}", task.id), &text).await);
        }
        outcome
    }

    /// A hidden mark in the comment tells, after a crash or a lost answer, that it is there already.
    async fn post_once(&self, thread: Thread, key: &str, text: &str) -> Result<(), Trouble> {
        if self.parts.store.has_notice(self.repo.id, key.to_owned()).await? {
            return Ok(());
        }
        let mark = format!("<!-- mergegate {} -->", &digest(&key)[..16]);
        let comments = self.parts.github.comments(self.repo, thread).await?;
        if !comments.iter().any(|comment| comment.author.is_bot && comment.body.contains(&mark)) {
            self.parts.github.post_comment(self.repo, thread, &format!("{text}\n\n{mark}")).await?;
        }
        Ok(self.parts.store.add_notice(self.repo.id, key.to_owned()).await?)
    }
}
