//! Decides what to do next for each check. Pure: it does no I/O and reads no clock.
//!
//! A check goes through fetch, plan, run and publish. The driver carries out each [`Action`], and tells
//! the [`State`] what came of it.

mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub(super) use self::state::{Action, Event, State, Step};
use self::state::{ERROR_RETRIES, Judgement, Preparation, Progress, Stage};
use super::subject::{RepoView, Subject};
use super::work::Work;
use crate::github::CheckKey;
use crate::store::{CheckRow, Phase};

/// A conclusion whose facts have changed stands only while the gate finds out whether that matters: until
/// it has waited this long with no progress,
const LONGEST_STALL: Duration = Duration::from_secs(10);
/// and never longer than this.
const LONGEST_DOUBT: Duration = Duration::from_secs(60);

/// All that is known from outside.
pub(super) struct Snapshot {
    pub(super) view: Arc<RepoView>,
    /// The gate's record of each check run that is wanted or unfinished.
    pub(super) rows: BTreeMap<CheckKey, CheckRow>,
    pub(super) now: Timestamp,
    /// Whether `view` was read after every verdict in the state, and nothing has been done since.
    pub(super) is_fresh: bool,
}

impl Snapshot {
    /// Whether it may take a conclusion away. Such a write goes before every other.
    pub(super) fn is_withdrawal(&self, action: &Action) -> bool {
        let may_be_green = |row: &CheckRow| !matches!(row.phase, Phase::Open | Phase::Cancelled);
        matches!(action, Action::Advance(_, step) if step.reopens())
            && self.rows.get(action.key()).is_some_and(may_be_green)
    }
}

/// The next steps, most urgent first. None of them waits for a fetch, a plan or a job.
pub(super) fn reconcile(state: &State, snapshot: &Snapshot) -> Vec<Action> {
    let subjects = &snapshot.view.subjects;
    let gone = state.keys().filter(|key| !subjects.contains_key(key));
    let mut actions: Vec<Action> = gone.cloned().map(Action::Forget).collect();
    for subject in subjects.values().filter(|subject| !state.is_paused(&subject.key)) {
        let steps = steps_for(state, snapshot, subject);
        actions.extend(steps.into_iter().map(|step| Action::Advance(Arc::clone(subject), step)));
    }
    let is_superseded = |row: &&CheckRow| !row.is_finished() && !subjects.contains_key(&row.key);
    let superseded = snapshot.rows.values().filter(is_superseded).filter(|row| !state.is_paused(&row.key));
    actions.extend(superseded.cloned().map(Action::Cancel));

    actions.sort_by_cached_key(|action| match action {
        _ if !action.writes() => 0,
        _ if snapshot.is_withdrawal(action) => 1,
        Action::Advance(..) => 2,
        _ => 3,
    });
    actions
}

fn steps_for(state: &State, snapshot: &Snapshot, subject: &Subject) -> Vec<Step> {
    let (preparation, judgement) = (state.preparation(&subject.key), state.judgement(&subject.key));
    let row = snapshot.rows.get(&subject.key).filter(|row| !starts_afresh(row, judgement, subject, snapshot));
    let Some(row) = row else {
        // The head arrives while its check is being queued.
        let fetch = (preparation.is_none() && subject.stop.is_none()).then_some(Step::Fetch);
        return fetch.into_iter().chain([Step::Restart]).collect();
    };

    if let Some(judgement) =
        judgement.filter(|judgement| preparation.is_none() && *judgement.subject == *subject)
    {
        match &judgement.stage {
            Stage::Decided(decided) if snapshot.is_fresh => {
                return vec![Step::Publish(judgement.basis, Arc::clone(decided))];
            }
            Stage::Retrying { at } if snapshot.is_fresh && *at <= snapshot.now => {}
            Stage::Published if row.phase != Phase::Completed => {}
            _ => return Vec::new(),
        }
    }
    // A stop needs no fact from git, so it waits for nothing that is under way.
    if let Some(stop) = &subject.stop {
        let work = Work::stopped(subject.key.head, stop).into();
        return Vec::from_iter(take_up(&work, judgement, subject, row));
    }

    let next = match preparation.map(|preparation| (&preparation.progress, *preparation.subject == *subject))
    {
        Some((Progress::Planned(work), true)) => {
            return Vec::from_iter(take_up(work, judgement, subject, row));
        }
        Some((Progress::Fetched(inputs), true)) => Some(Step::Plan(Arc::clone(inputs))),
        // Planning cannot be interrupted, so an outdated plan has to end before the next begins.
        Some((Progress::Planning, _) | (Progress::Fetching, true)) => None,
        _ => Some(Step::Fetch),
    };
    let must_go = row.phase == Phase::Completing
        || judgement.is_some_and(|judgement| subject.has_lost_a_decision_of(&judgement.subject))
        || preparation.is_some_and(|preparation| end_of_doubt(state, preparation) <= snapshot.now);
    next.into_iter().chain((row.may_have_concluded() && must_go).then_some(Step::Withdraw)).collect()
}

/// Whether nothing that has run for this check counts any more.
fn starts_afresh(
    row: &CheckRow,
    judgement: Option<&Judgement>,
    subject: &Subject,
    snapshot: &Snapshot,
) -> bool {
    let is_decided = judgement.is_some_and(|judgement| matches!(judgement.stage, Stage::Decided(_)));
    let is_rerun = row.reruns != subject.reruns
        || judgement.is_some_and(|judged| judged.subject.reruns != subject.reruns);
    is_rerun
        || matches!(row.phase, Phase::Creating | Phase::Cancelled)
        || (row.phase == Phase::Completing && !is_decided)
        || (snapshot.is_fresh && row.retry_at.is_some_and(|at| at <= snapshot.now))
}

/// Starts the work, unless the same work is under way or its verdict stands.
fn take_up(
    work: &Arc<Work>,
    judgement: Option<&Judgement>,
    subject: &Subject,
    row: &CheckRow,
) -> Option<Step> {
    if work.modes().any(|mode| mode.of_change != subject.is_shadow()) {
        return Some(Step::ChangeMode(Arc::clone(work)));
    }
    let stands = row.phase == Phase::Completed && row.basis == Some(work.basis);
    if stands || judgement.is_some_and(|judgement| judgement.is_unpublished_work_on(work.basis)) {
        return Some(Step::Keep(Arc::clone(work)));
    }
    let retries = match judgement {
        Some(judgement) if keeps_running(judgement, subject, work) => return None,
        Some(Judgement { stage: Stage::Retrying { .. }, retries, .. }) => *retries,
        // A retry by the sweep has its own backoff, and gets no quick ones on top.
        _ if row.errors > 0 || !work.can_retry => ERROR_RETRIES.len(),
        _ => 0,
    };
    Some(Step::Run { work: Arc::clone(work), retries })
}

/// Each landing in a merge queue moves the base of the entries behind it, and leaves their trees as they were.
/// So their jobs go on. That verdict is not published: the new plan runs next, and reuses their passes.
fn keeps_running(judgement: &Judgement, subject: &Subject, work: &Work) -> bool {
    matches!(&judgement.stage, Stage::Running { group_policy: Some(policy) } if Some(&**policy) == work.group_policy())
        && !subject.has_lost_a_decision_of(&judgement.subject)
}

fn end_of_doubt(state: &State, preparation: &Preparation) -> Timestamp {
    let after = |time: Timestamp, wait| time.checked_add(wait).unwrap_or(Timestamp::MAX);
    after(preparation.since, LONGEST_DOUBT)
        .min(after(preparation.since.max(state.progressed_at()), LONGEST_STALL))
}

/// When [`reconcile`] will next withdraw a conclusion, if nothing else happens.
pub(super) fn next_withdrawal(state: &State, snapshot: &Snapshot) -> Option<Timestamp> {
    let standing =
        snapshot.rows.values().filter(|row| row.may_have_concluded() && !state.is_paused(&row.key));
    standing.filter_map(|row| Some(end_of_doubt(state, state.preparation(&row.key)?))).min()
}
