//! What the driver can be asked to do.

use std::sync::Arc;

use mergegate_core::Digest;

use crate::github::CheckKey;
use crate::reconciler::error::FactError;
use crate::reconciler::inputs::Inputs;
use crate::reconciler::subject::Subject;
use crate::reconciler::work::{Decided, Work};
use crate::store::CheckRow;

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
    Plan(Arc<Result<Inputs, FactError>>),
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
