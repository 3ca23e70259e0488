//! The brief of this machine's runs.

use jiff::Timestamp;
use mergegate_gate::ledger::{Entry, Event};
use mergegate_gate::{Brief, BriefFacts};
use mergegate_oracles::SavedRun;

use super::repo::Local;
use super::tasks::tasks;
use crate::exit::Failure;

pub fn brief(local: &Local, days: u16) -> Result<Brief, Failure> {
    let ((period, since), runs, repository) =
        (Brief::period(Timestamp::now(), days), local.runs(), local.name());
    let entry = |(seq, run): (u64, &SavedRun)| Entry {
        seq,
        repository: None,
        event: Event::verdict(run, None),
        at: run.finished_at,
    };
    let entries: Vec<Entry> = (1..)
        .zip(runs.iter().rev().filter(|run| run.finished_at >= since && !run.record.partial))
        .map(entry)
        .collect();
    let policy = local.policy()?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(Brief::of(&BriefFacts {
        repository: &repository,
        period,
        entries: &entries,
        open: runs.get(..1).unwrap_or_default(),
        // Without a valid policy there are no tasks, but there may be runs.
        tasks: &tasks(local).unwrap_or_default(),
        stop: None,
        policy: policy.as_deref(),
    }))
}
