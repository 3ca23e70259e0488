//! Remembers which inputs have passed and which have failed, to tell when a job is flaky.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::folders::{create_private_dir, folders_by_age, remove};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const KEPT_FOR: Duration = Duration::from_secs(14 * DAY_SECONDS);

/// Empty files in a folder for each day. It only labels results, so losing it harms no verdict.
pub(super) struct History(PathBuf);

impl History {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("history"))
    }

    /// Notes the result. Returns whether the same inputs have had the other one.
    pub(super) fn contradicts(&self, inputs: &str, passed: bool) -> bool {
        let mark = |passed: bool| format!("{inputs}.{}", if passed { "pass" } else { "fail" });
        let today = self
            .0
            .join((SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / DAY_SECONDS).to_string());
        if let Err(error) = create_private_dir(&today).and_then(|()| fs::write(today.join(mark(passed)), ""))
        {
            tracing::warn!(%error, "could not note a result");
        }
        let (kept, old): (Vec<_>, Vec<_>) =
            folders_by_age(&self.0).into_iter().partition(|(_, age)| *age < KEPT_FOR);
        old.iter().for_each(|(day, _)| remove(day));
        kept.iter().any(|(day, _)| day.join(mark(!passed)).exists())
    }
}
