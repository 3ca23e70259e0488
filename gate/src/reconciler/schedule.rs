//! When to read GitHub again without being asked.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::error::StepError;
use super::inbox::Announced;
use crate::clock::{Clock, backoff};
use crate::github::{GitHubError, Pull};

pub(super) const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After this many failures in a row, only the sweep and webhooks bring another read.
const MOST_RETRIES: u32 = 8;
/// How long the API may lag behind a webhook before the head is left to the sweep.
const LONGEST_LAG: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Schedule {
    /// What the API has not shown yet, with the time of its webhook.
    awaited: BTreeMap<Announced, Timestamp>,
    look_at: Option<Timestamp>,
    failures: u32,
    retry_at: Option<Timestamp>,
}

impl Schedule {
    pub(super) fn expect(&mut self, announced: impl IntoIterator<Item = Announced>, now: Timestamp) {
        self.awaited.extend(announced.into_iter().map(|state| (state, now)));
    }

    pub(super) fn has_read(&mut self, pulls: &[Pull], clock: &(dyn Clock + 'static)) {
        self.awaited.retain(|state, since| {
            clock.since(*since) < LONGEST_LAG && !pulls.iter().any(|pull| state.is_shown_by(pull))
        });
        self.look_at =
            self.awaited.values().map(|since| clock.after((clock.since(*since) / 2).max(FIRST_RETRY))).min();
    }

    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    pub(super) fn has_succeeded(&mut self) {
        self.failures = 0;
    }

    pub(super) fn has_failed(&mut self, error: &StepError, clock: &(dyn Clock + 'static)) {
        let pause = match error {
            StepError::GitHub(GitHubError::RateLimited(pause)) => Some(*pause),
            StepError::GitHub(GitHubError::Paced(pause)) => Some(LONGEST_RETRY.min(*pause)),
            StepError::GitHub(GitHubError::NoAccess(_)) => None,
            _ => (self.failures < MOST_RETRIES).then(|| backoff(FIRST_RETRY, self.failures, LONGEST_RETRY)),
        };
        self.retry_at = pause.map(|pause| clock.after(pause));
        self.failures = self.failures.saturating_add(1);
    }

    /// `wanted` is when a check needs one. That waits while reads fail.
    pub(super) fn next_read(&self, wanted: Option<Timestamp>) -> Option<Timestamp> {
        if self.failures > 0 { self.retry_at } else { wanted.into_iter().chain(self.look_at).min() }
    }
}
