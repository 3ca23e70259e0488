//! How far each check of one repository has come, and the actions and events that move it on. Only the
//! methods here change it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mergegate_core::Digest;

use crate::github::CheckKey;
use crate::reconciler::error::Fact;
use crate::reconciler::inputs::Inputs;
use crate::reconciler::subject::Subject;
use crate::reconciler::work::{Decided, Work};
use crate::store::CheckRow;

/// An `error` is published only when these retries have not cured it.
pub(super) const ERROR_RETRIES: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];

/// It starts empty after a crash: the store and GitHub have all that must last.
#[derive(Default)]
pub(in crate::reconciler) struct State {
    checks: BTreeMap<CheckKey, Check>,
    /// Nothing is done for these until GitHub has been read again.
    paused: BTreeSet<CheckKey>,
    /// When a plan, a read or a write last ended.
    progressed_at: Timestamp,
}

/// A new preparation goes on beside the last judgement, which it may confirm.
#[derive(Default)]
struct Check {
    preparation: Option<Preparation>,
    judgement: Option<Judgement>,
}

pub(super) struct Preparation {
    pub(super) subject: Arc<Subject>,
    /// When the facts first differed from the judgement's.
    pub(super) since: Timestamp,
    pub(super) progress: Progress,
}

pub(super) enum Progress {
    Fetching,
    Fetched(Arc<Fact<Inputs>>),
    Planning,
    Planned(Arc<Work>),
}

pub(super) struct Judgement {
    /// The latest facts that are known to give `basis`.
    pub(super) subject: Arc<Subject>,
    pub(super) basis: Digest,
    pub(super) stage: Stage,
    /// How many of [`ERROR_RETRIES`] are used up.
    pub(super) retries: usize,
}

pub(super) enum Stage {
    Running {
        group_policy: Option<String>,
    },
    /// Waits for a fresh read of GitHub to confirm what it rests on.
    Decided(Arc<Decided>),
    Retrying {
        at: Timestamp,
    },
    Published,
}

/// What the driver can be asked to do.
pub(in crate::reconciler) enum Action {
    Advance(Arc<Subject>, Step),
    /// No open change has this check any more, so its tasks stop.
    Forget(CheckKey),
    /// The same for an unfinished check run, which is cancelled on GitHub.
    Cancel(CheckRow),
}

pub(in crate::reconciler) enum Step {
    /// Starts a task that fetches the subject's commits.
    Fetch,
    /// Starts a task that plans them.
    Plan(Arc<Fact<Inputs>>),
    /// Queues the check, and drops all that has run for it.
    Restart,
    /// Puts a queued check in the place of a conclusion that is in doubt.
    Withdraw,
    /// Queues the check, and starts a task that runs the work. So many quick retries are used up.
    Run { work: Arc<Work>, retries: usize },
    /// The facts have changed and the basis has not, so the run or its verdict still counts.
    Keep(Arc<Work>),
    /// The head needs the shadow check in the place of the real one, or the other way round.
    ChangeMode(Arc<Work>),
    /// Concludes the check with a verdict on this basis.
    Publish(Digest, Arc<Decided>),
}

impl Action {
    pub fn key(&self) -> &CheckKey {
        match self {
            Self::Advance(subject, _) => &subject.key,
            Self::Forget(key) | Self::Cancel(CheckRow { key, .. }) => key,
        }
    }

    /// To GitHub or to the store.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Forget(_) | Self::Advance(_, Step::Fetch | Step::Plan(_)))
    }
}

impl Step {
    pub(super) fn reopens(&self) -> bool {
        matches!(self, Self::Restart | Self::Withdraw | Self::Run { .. } | Self::ChangeMode(_))
    }
}

/// What a task has ended with.
pub(in crate::reconciler) enum Event {
    Fetched(Fact<Inputs>),
    Planned(Arc<Work>),
    Decided(Arc<Decided>),
}

impl Judgement {
    pub(super) fn is_unpublished_work_on(&self, basis: Digest) -> bool {
        self.basis == basis && matches!(self.stage, Stage::Running { .. } | Stage::Decided(_))
    }
}

impl State {
    /// The action has been carried out.
    pub fn did(&mut self, action: &Action, now: Timestamp) {
        if action.writes() {
            self.progressed_at = now;
        }
        let Action::Advance(subject, step) = action else {
            self.checks.remove(action.key());
            return;
        };
        let (check, subject) = (self.checks.entry(subject.key.clone()).or_default(), Arc::clone(subject));
        let since = check.preparation.as_ref().map_or(now, |preparation| preparation.since);
        match step {
            Step::Fetch => {
                check.preparation = Some(Preparation { subject, since, progress: Progress::Fetching })
            }
            Step::Plan(_) => {
                check.preparation = Some(Preparation { subject, since, progress: Progress::Planning })
            }
            Step::Restart => check.judgement = None,
            Step::Withdraw => {}
            Step::Run { work, retries } => {
                let stage = Stage::Running { group_policy: work.group_policy().map(str::to_owned) };
                *check = Check::judged(Judgement { subject, basis: work.basis, stage, retries: *retries });
            }
            Step::Keep(work) => {
                let kept =
                    check.judgement.take().filter(|judgement| judgement.is_unpublished_work_on(work.basis));
                let (stage, retries) = kept.map_or((Stage::Published, 0), |kept| (kept.stage, kept.retries));
                *check = Check::judged(Judgement { subject, basis: work.basis, stage, retries });
            }
            Step::ChangeMode(_) => {
                *check = Check::default();
                self.pause(&subject.key);
            }
            Step::Publish(basis, _) => {
                *check =
                    Check::judged(Judgement { subject, basis: *basis, stage: Stage::Published, retries: 0 });
            }
        }
    }

    pub fn hear(&mut self, key: &CheckKey, event: Event, now: Timestamp) {
        let Some(check) = self.checks.get_mut(key) else { return };
        match (event, &mut check.preparation, &mut check.judgement) {
            (Event::Fetched(inputs), Some(preparation), _) => {
                preparation.progress = Progress::Fetched(inputs.into())
            }
            (Event::Planned(work), Some(preparation), _) => {
                (preparation.progress, self.progressed_at) = (Progress::Planned(work), now);
            }
            (Event::Decided(decided), _, Some(judgement)) => match ERROR_RETRIES.get(judgement.retries) {
                Some(wait) if decided.is_error() => {
                    judgement.retries += 1;
                    judgement.stage = Stage::Retrying { at: now.checked_add(*wait).unwrap_or(now) };
                }
                _ => judgement.stage = Stage::Decided(decided),
            },
            _ => {}
        }
    }

    pub fn pause(&mut self, key: &CheckKey) {
        self.paused.insert(key.clone());
    }

    pub fn has_read(&mut self, now: Timestamp) {
        self.progressed_at = now;
        self.paused.clear();
    }

    /// A read or a write has failed. An `error` that is not published yet may share the cause, so its work is tried again.
    pub fn has_failed(&mut self, now: Timestamp) {
        for judgement in self.checks.values_mut().filter_map(|check| check.judgement.as_mut()) {
            if matches!(&judgement.stage, Stage::Decided(decided) if decided.is_error()) {
                judgement.stage = Stage::Retrying { at: now };
            }
        }
    }

    /// When a fresh read would let work that ended in `error` start again.
    pub fn next_retry(&self) -> Option<Timestamp> {
        let is_idle = |key: &&CheckKey| !self.is_preparing(key) && !self.is_paused(key);
        let retry_at = |key| if let Stage::Retrying { at } = self.stage(key)? { Some(*at) } else { None };
        self.keys().filter(is_idle).filter_map(retry_at).min()
    }

    pub fn is_preparing(&self, key: &CheckKey) -> bool {
        self.preparation(key).is_some()
    }

    pub fn is_running(&self, key: &CheckKey) -> bool {
        matches!(self.stage(key), Some(Stage::Running { .. }))
    }

    pub fn is_decided(&self, key: &CheckKey) -> bool {
        matches!(self.stage(key), Some(Stage::Decided(_)))
    }

    pub fn is_published(&self, key: &CheckKey) -> bool {
        matches!(self.stage(key), Some(Stage::Published))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &CheckKey> {
        self.checks.keys()
    }

    pub(super) fn is_paused(&self, key: &CheckKey) -> bool {
        self.paused.contains(key)
    }

    pub(super) fn progressed_at(&self) -> Timestamp {
        self.progressed_at
    }

    pub(super) fn preparation(&self, key: &CheckKey) -> Option<&Preparation> {
        self.checks.get(key)?.preparation.as_ref()
    }

    pub(super) fn judgement(&self, key: &CheckKey) -> Option<&Judgement> {
        self.checks.get(key)?.judgement.as_ref()
    }

    fn stage(&self, key: &CheckKey) -> Option<&Stage> {
        self.judgement(key).map(|judgement| &judgement.stage)
    }
}

impl Check {
    fn judged(judgement: Judgement) -> Self {
        Self { preparation: None, judgement: Some(judgement) }
    }
}
