//! Works out, from a repository's latest snapshot, which checks and rounds are missing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mergegate_core::CommitId;
use tokio::sync::watch;
use tokio::task::{Id, JoinSet};

use super::round::RoundTask;
use crate::forge::{Check, CheckText};
use crate::panel::Panel;
use crate::render::check;
use crate::snapshot::{Pull, Snapshot};
use crate::store::StoreError;
use crate::subject::Subject;
use crate::telemetry;

pub(super) struct Scheduler {
    panel: Arc<Panel>,
    snapshot: watch::Receiver<Arc<Snapshot>>,
    rounds: JoinSet<()>,
    /// The pull request of each round that runs or waits.
    busy: HashMap<Id, u64>,
    /// Those that were dealt with since the latest snapshot. What failed is tried again on the next.
    tried: HashSet<u64>,
    /// The heads that are known to have the check.
    checked: HashMap<CommitId, Checked>,
    /// Whether a trusted tip asks for advice.
    has_judges: HashMap<CommitId, bool>,
}

struct Checked {
    /// A run that no round has taken. Annotations cannot be taken off a run, so each round has its own.
    unused: Option<Box<dyn Check>>,
    /// The newest request that the check has answered.
    asked: u64,
}

impl Scheduler {
    pub(super) fn new(panel: Arc<Panel>, snapshot: watch::Receiver<Arc<Snapshot>>) -> Self {
        let (rounds, busy, tried, checked, has_judges) = Default::default();
        Self { panel, snapshot, rounds, busy, tried, checked, has_judges }
    }

    pub(super) async fn run(mut self) {
        let mut snapshot = Arc::clone(&self.snapshot.borrow_and_update());
        loop {
            self.schedule(&snapshot).await;
            tokio::select! {
                changed = self.snapshot.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    snapshot = Arc::clone(&self.snapshot.borrow_and_update());
                    self.tried.clear();
                    self.has_judges.clear();
                    self.checked.retain(|head, _| snapshot.pulls.iter().any(|pull| pull.head == *head));
                }
                Some(ended) = self.rounds.join_next_with_id() => {
                    self.busy.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                }
            }
        }
    }

    async fn schedule(&mut self, snapshot: &Snapshot) {
        let mut pulls = Vec::new();
        for pull in snapshot.pulls.iter().filter(|pull| !pull.draft || pull.asked > 0) {
            if let Some(subject) = pull.subject.as_ref().filter(|_| !self.tried.contains(&pull.number))
                && self.has_judges(subject).await
            {
                pulls.push(pull);
            }
        }
        if pulls.is_empty() {
            return;
        }
        let served = match self.panel.store.served(snapshot.repository.id).await {
            Ok(served) => served,
            Err(error) => return self.do_without_database(snapshot, &pulls, &error).await,
        };
        for pull in pulls {
            let served = served.get(&pull.number).copied().unwrap_or_default();
            let (is_due, otherwise) = match pull.by_writer {
                true => (served.done.is_none_or(|done| pull.asked > done), check::had_its_round()),
                // A request pays for one round, or each push in the middle of one would start another.
                false => (pull.asked > served.ended, check::not_asked_for()),
            };
            // Every head gets the check before any wait, so that a branch that requires it waits for no judge.
            let is_checked =
                self.ensure_check(snapshot, pull, &if is_due { check::awaited() } else { otherwise }).await;
            if is_due && is_checked {
                let settings = &self.panel.settings;
                let is_full = self.busy.len() >= settings.rounds + settings.queue;
                let is_busy = self.busy.values().any(|busy| *busy == pull.number);
                if is_full || is_busy || !snapshot.forge.has_spare_quota() {
                    continue;
                }
                self.start_round(snapshot, pull).await;
            }
            self.tried.insert(pull.number);
        }
    }

    async fn start_round(&mut self, snapshot: &Snapshot, pull: &Pull) {
        let unused = self.checked.insert(pull.head, Checked { unused: None, asked: pull.asked });
        let check = match unused.and_then(|checked| checked.unused) {
            None => create_check(snapshot, pull, &check::awaited()).await,
            unused => unused,
        };
        if let Some(check) = check {
            let (panel, latest) = (Arc::clone(&self.panel), self.snapshot.clone());
            let snapshot = Arc::clone(&latest.borrow());
            let round = RoundTask { panel, latest, snapshot, pull: pull.clone(), check };
            self.busy.insert(self.rounds.spawn(round.run()).id(), pull.number);
        }
    }

    /// An `advisory.toml` that is invalid asks too: its round says what is wrong.
    async fn has_judges(&mut self, subject: &Subject) -> bool {
        if let Some(known) = self.has_judges.get(&subject.trusted) {
            return *known;
        }
        let config = subject.read_config().await.inspect_err(|error| tracing::warn!("advice: {error}"));
        let has_judges =
            config.ok().flatten().is_some_and(|config| !config.is_ok_and(|config| config.judges.is_empty()));
        self.has_judges.insert(subject.trusted, has_judges);
        has_judges
    }

    async fn ensure_check(&mut self, snapshot: &Snapshot, pull: &Pull, text: &CheckText) -> bool {
        if self.checked.contains_key(&pull.head) {
            return true;
        }
        let (store, repository) = (&self.panel.store, snapshot.repository.id);
        let mut unused = None;
        if !store.has_check(repository, pull.head).await.unwrap_or(false) {
            unused = create_check(snapshot, pull, text).await;
            if unused.is_none() {
                return false;
            }
            // Without the note, a restart adds another neutral run, and no more.
            let _ = store.note_check(repository, pull.head).await;
        }
        self.checked.insert(pull.head, Checked { unused, asked: pull.asked });
        true
    }

    /// Says so once for each head and request. Their rounds take place when the database is back.
    async fn do_without_database(&mut self, snapshot: &Snapshot, pulls: &[&Pull], error: &StoreError) {
        for pull in pulls {
            self.tried.insert(pull.number);
            if self.checked.get(&pull.head).is_some_and(|checked| checked.asked >= pull.asked) {
                continue;
            }
            tracing::warn!(repository = snapshot.repository.name, pull = pull.number, "no advice: {error}");
            telemetry::round(&snapshot.repository, pull).in_scope(|| telemetry::failure("database"));
            if let unused @ Some(_) = create_check(snapshot, pull, &check::no_database()).await {
                self.checked.insert(pull.head, Checked { unused, asked: pull.asked });
            }
        }
    }
}

async fn create_check(snapshot: &Snapshot, pull: &Pull, text: &CheckText) -> Option<Box<dyn Check>> {
    let created = snapshot.forge.create_check(pull.head, text).await;
    let repository = &snapshot.repository.name;
    created
        .inspect_err(|error| tracing::warn!(repository, pull = pull.number, "no advisory check: {error}"))
        .ok()
}
