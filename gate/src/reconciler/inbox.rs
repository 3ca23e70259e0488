//! What a driver is told.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::CommitId;
use mergegate_oracles::{ResultRecord, SavedRun};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::github::{CheckKey, Pull, RepoRef};

/// Messages merge, so a burst of webhooks costs one read.
#[derive(Default)]
pub(super) struct Inbox {
    mail: Mutex<Mail>,
    bell: Notify,
}

#[derive(Default)]
pub(super) struct Mail {
    pub(super) wants_read: bool,
    /// The repository's latest known name and installation.
    pub(super) repo: Option<RepoRef>,
    pub(super) announced: BTreeSet<Announced>,
    /// Pull requests on which someone has reviewed or commanded.
    pub(super) spoken_on: BTreeSet<u64>,
    /// Checks whose first job has left the queue.
    /// With the first failure, once there is one.
    pub(super) started: BTreeMap<CheckKey, Option<ResultRecord>>,
    /// Published runs, now with their proofs.
    pub(super) proved: Vec<(CheckKey, SavedRun)>,
}

/// A state of a pull request that a webhook has told of, and that the API may not show yet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Announced {
    pub(crate) pull: u64,
    pub(crate) head: CommitId,
    pub(crate) updated_at: String,
}

impl Announced {
    /// Times in one format sort as text.
    pub(super) fn is_shown_by(&self, pull: &Pull) -> bool {
        pull.number == self.pull && pull.updated_at >= self.updated_at && pull.head == self.head
    }
}

/// Why a read is wanted.
pub(crate) enum Cue {
    Changed,
    Announced(Announced),
    Spoke(u64),
}

impl Inbox {
    pub(super) fn look_at(&self, repo: RepoRef, cue: Cue) {
        self.post(|mail| {
            (mail.repo, mail.wants_read) = (Some(repo), true);
            match cue {
                Cue::Changed => {}
                Cue::Announced(state) => mail.announced.extend([state]),
                Cue::Spoke(pull) => mail.spoken_on.extend([pull]),
            }
        });
    }

    pub(super) fn post(&self, write: impl FnOnce(&mut Mail)) {
        write(&mut self.mail.lock());
        self.wake();
    }

    pub(super) fn ask_for_a_read(&self) {
        self.post(|mail| mail.wants_read = true);
    }

    pub(super) fn wake(&self) {
        self.bell.notify_one();
    }

    pub(super) async fn next(&self) -> Mail {
        self.bell.notified().await;
        std::mem::take(&mut self.mail.lock())
    }
}
