use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use tokio::sync::Notify;

use crate::github::{CheckKey, RepoRef};

/// Messages to a keeper merge, so a burst of webhooks costs one pass.
#[derive(Default)]
pub(super) struct Inbox {
    mail: Mutex<Mail>,
    bell: Notify,
}

#[derive(Default)]
pub(super) struct Mail {
    pub(super) wants_pass: bool,
    /// The repository's latest known name and installation.
    pub(super) repo: Option<RepoRef>,
    /// Heads that a webhook has named.
    pub(super) new_heads: BTreeSet<String>,
    /// Pull requests on which someone has reviewed or commanded.
    pub(super) spoken_on: BTreeSet<u64>,
    pub(super) is_sweep: bool,
    /// Checks whose first job has left the queue.
    pub(super) started: BTreeSet<CheckKey>,
}

/// Why a pass is wanted.
pub(crate) enum Cue {
    Changed,
    /// A commit that the API may not show yet.
    NewHead(String),
    Spoke(u64),
    Sweep,
}

impl Mail {
    pub(super) fn add(&mut self, repo: RepoRef, cue: Cue) {
        (self.repo, self.wants_pass) = (Some(repo), true);
        match cue {
            Cue::Changed => {}
            Cue::NewHead(head) => self.new_heads.extend([head]),
            Cue::Spoke(pull) => self.spoken_on.extend([pull]),
            Cue::Sweep => self.is_sweep = true,
        }
    }
}

impl Inbox {
    pub(super) fn post(&self, write: impl FnOnce(&mut Mail)) {
        write(&mut self.mail.lock().unwrap_or_else(PoisonError::into_inner));
        self.bell.notify_one();
    }

    pub(super) async fn next(&self) -> Mail {
        self.bell.notified().await;
        std::mem::take(&mut self.mail.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
