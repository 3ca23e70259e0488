//! The brief of this machine's runs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mergegate_gate::ledger::{Entry, Event};
use mergegate_gate::{Brief, BriefFacts};
use mergegate_oracles::{SavedRun, TaskOutcome};

use super::repo::Local;
use super::tasks::tasks;
use crate::exit::Failure;

pub fn brief(local: &Local, days: u16) -> Result<Brief, Failure> {
    let ((period, since), mut runs, repository) =
        (Brief::period(Timestamp::now(), days), local.runs(), local.name());
    runs.retain(|run| !run.record.partial);
    let entry = |(seq, run): (u64, &SavedRun)| Entry {
        seq,
        repository: None,
        event: Event::verdict(run, None),
        at: run.finished_at,
    };
    let entries: Vec<Entry> =
        (1..).zip(runs.iter().rev().filter(|run| run.finished_at >= since)).map(entry).collect();
    let (source, tips) = (local.repo.source(), local.repo.branch_tips()?);
    let base = local.repo.resolve(&local.base()?)?;
    let (mut seen, mut open) = (BTreeSet::new(), runs.clone());
    open.retain(|SavedRun { id, record, .. }| {
        let is_a_branch = || tips.contains(&record.head) && !source.has_landed(record.head, base);
        seen.insert(record.head) && (*id == runs[0].id || is_a_branch())
    });
    // The oldest run of each comes last, and stays.
    let failed_attempts = BTreeMap::from_iter(runs.iter().flat_map(|run| {
        let failed = run.record.tasks.iter().filter(|task| task.outcome == TaskOutcome::FalseSuccess);
        failed.map(|task| ((&task.id, run.record.head), run.finished_at))
    }));
    let policy = local.policy()?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(Brief::of(&BriefFacts {
        repository: &repository,
        period,
        entries: &entries,
        open: &open,
        failed_attempts: &Vec::from_iter(failed_attempts.into_values()),
        // Without a valid policy there are no tasks, but there may be runs.
        tasks: &tasks(local).unwrap_or_default(),
        stop: None,
        policy: policy.as_deref(),
    }))
}
