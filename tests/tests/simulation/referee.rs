//! The promises, checked against the model.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mergegate_policy::{Job, JobId, Selection};

use crate::simulation::model::{Bound, Entry, GROUP, Means, Past, Pull, SHADOW_CHECK, State, Verdict, Word};
use crate::simulation::pool::{Commit, POLICY};
use crate::simulation::world::{Run, newest};

/// How long the gate may take to find out that a conclusion has lost its basis.
const LONGEST_DOUBT: Duration = Duration::from_secs(60);

pub struct Referee {
    known_entries: Vec<Entry>,
    /// What the gate last read, with the admin's approvals.
    pub seen: State,
    pub past: Past,
    /// For all repositories, or for this one.
    pub stops: BTreeSet<bool>,
    /// When the last Re-run of each head was acknowledged.
    pub reruns: BTreeMap<Commit, Duration>,
    /// Whether a fault has struck since the last read began.
    pub is_disturbed: bool,
    pub is_disk_full: bool,
    pub breach: Option<String>,
    saw_stop: bool,
    read_at: Duration,
    /// Since when every read has spoken against each green run.
    doubted: BTreeMap<String, Duration>,
    /// Each job that has reported, with its commit and its policy.
    evidence: BTreeSet<(JobId, Commit, &'static str)>,
    /// Those that had when the gate last read the pull requests.
    confirmed: BTreeSet<(JobId, Commit, &'static str)>,
}

impl Referee {
    pub fn new(state: &State) -> Self {
        Self {
            known_entries: Vec::new(),
            seen: state.clone(),
            past: Past::default(),
            stops: BTreeSet::new(),
            reruns: BTreeMap::new(),
            is_disturbed: true,
            is_disk_full: false,
            breach: None,
            saw_stop: false,
            read_at: Duration::ZERO,
            doubted: BTreeMap::new(),
            evidence: BTreeSet::new(),
            confirmed: BTreeSet::new(),
        }
    }

    fn require(&mut self, kept: Result<(), String>) {
        self.breach = self.breach.take().or(kept.err());
    }

    pub fn toggle_stop(&mut self, all: bool) {
        if !self.stops.remove(&all) {
            self.stops.insert(all);
        }
        self.saw_stop &= !self.stops.is_empty();
    }

    pub fn job_reported(&mut self, job: &Job) {
        let config = job.tree.overlays.iter().find(|overlay| overlay.paths == Selection::ConfigDir).unwrap();
        let policy = Commit::with_id(&config.revision.head).file(POLICY).unwrap();
        let head = Commit::with_id(&job.tree.revision.head);
        let tested =
            job.tree.revision.merged_into.map_or(Some(head), |tip| head.merged_into(Commit::with_id(&tip)));
        self.evidence.extend(tested.map(|tested| (job.id.clone(), tested, policy)));
    }

    pub fn read_pulls(&mut self, pulls: &[Pull]) {
        self.seen.pulls = pulls.to_vec();
        // A decision on GitHub counts only until the next read.
        self.seen.words.retain(|word| word.means == Means::AdminToken);
        self.confirmed.clone_from(&self.evidence);
        self.saw_stop = !self.stops.is_empty();
    }

    pub fn read_queue(&mut self, queue: &[Entry]) {
        self.seen.queue = queue.to_vec();
        self.known_entries.extend(queue);
    }

    /// An entry that has lost its ref stands until GitHub says that it has left.
    pub fn keep_entry(&mut self, is_it: impl Fn(&&Entry) -> bool) {
        self.seen.queue.extend(self.known_entries.iter().rfind(is_it));
    }

    pub fn read_tip(&mut self, branch: &'static str, tip: Commit) {
        self.seen.tips.insert(branch, tip);
        self.saw_stop = !self.stops.is_empty();
        self.past.note(&self.seen);
    }

    pub fn read_words(&mut self, words: &[Word]) {
        self.seen.words.extend(words);
    }

    /// A stop takes a green check away before the next read. Any other fact against it does so in time.
    pub fn read_begins(&mut self, runs: &[Run], now: Duration) {
        let last_read_at = std::mem::replace(&mut self.read_at, now);
        let doubted = std::mem::take(&mut self.doubted);
        if std::mem::replace(&mut self.is_disturbed, self.is_disk_full) {
            return;
        }
        for pull in self.seen.changes() {
            let (head, name) = (pull.head, pull.real_check());
            let Some(green) = newest(runs, head, &name).filter(|run| run.is("success")) else { continue };
            let Err(why) = self.justifies_green(head, &name) else { continue };
            let since = doubted.get(&green.external_id).copied().unwrap_or(now);
            self.doubted.insert(green.external_id.clone(), since);
            if self.saw_stop || last_read_at >= since + LONGEST_DOUBT {
                self.require(Err(format!("left green: {why} (`{name}` on {head:?})")));
            }
        }
    }

    pub fn concluded(&mut self, run: &Run, summary: &str) {
        let Run { head, name, .. } = run;
        if run.is("success") {
            let kept = self.justifies_green(*head, name).and_then(|()| {
                let (base, _) = self.seen.sides(&self.seen.sharing(*head, name)[0]).unwrap();
                let names_it = summary.contains(&format!("base `{}", &base.id()[..7]));
                names_it.then_some(()).ok_or("it was judged against another base".into())
            });
            self.require(kept.map_err(|why| format!("wrongly green: {why} (`{name}` on {head:?})")));
        }
        if run.is("neutral") != (name == SHADOW_CHECK) || run.is("skipped") {
            self.require(Err(format!("wrong conclusion: only the shadow check is neutral (`{name}`)")));
        }
        let claimants =
            self.seen.sharing(*head, name).into_iter().filter(|pull| pull.claims && pull.number != GROUP);
        if let [only] = &claimants.collect::<Vec<_>>()[..]
            && summary.contains("claimed, but its command fails")
        {
            self.past.failed_claim.insert(only.number);
        }
    }

    fn justifies_green(&self, head: Commit, name: &str) -> Result<(), String> {
        if self.saw_stop {
            return Err("the gate is stopped".into());
        }
        match self.seen.verdict_on(head, name, &self.past, Bound::Best) {
            None => return Err("no open pull request has this check".into()),
            Some(Verdict::Pass) => {}
            Some(verdict) => return Err(format!("the model says {verdict:?}")),
        }
        self.seen.sharing(head, name).iter().try_for_each(|change| {
            self.seen.members(change).into_iter().chain([change]).try_for_each(|part| self.has_evidence(part))
        })
    }

    fn has_evidence(&self, change: &Pull) -> Result<(), String> {
        let (base, tested) = self.seen.sides(change).unwrap();
        let oracles = self.seen.oracles(change).into_iter();
        let mut jobs: Vec<_> = oracles.map(|(id, _)| (JobId::Oracle(id.into()), tested)).collect();
        if change.claims {
            jobs.push((JobId::Task("feature".into()), tested));
            jobs.extend((change.number != GROUP).then(|| (JobId::TaskOnBase("feature".into()), base)));
        }
        jobs.retain(|(job, commit)| !self.confirmed.contains(&(job.clone(), *commit, self.seen.policy())));
        jobs.pop().map_or(Ok(()), |(job, _)| {
            Err(format!("`{job}` had not reported under this policy by the last read"))
        })
    }

    /// Every open head has the right check, and no run is left unfinished.
    pub fn all_is_right(&mut self, state: &State, runs: &[Run]) {
        self.past.note(state);
        let kept = state.changes().iter().try_for_each(|change| {
            self.is_right(state, runs, change)
                .map_err(|why| format!("stuck: {why} ({:?} into {})", change.head, change.target))
        });
        self.require(kept);
        let unfinished = runs.iter().position(|run| run.conclusion.is_none());
        self.require(unfinished.map_or(Ok(()), |id| Err(format!("stuck: a run never ends (run {id})"))));
    }

    fn is_right(&self, state: &State, runs: &[Run], pull: &Pull) -> Result<(), String> {
        let real = newest(runs, pull.head, &pull.real_check()).filter(|run| !run.is("cancelled"));
        let (run, best, worst) = if self.stops.is_empty() {
            let name = state.check_of(pull);
            if name == SHADOW_CHECK && real.is_some() {
                return Err("a real check stands in shadow mode".into());
            }
            let bound = |bound| state.verdict_on(pull.head, &name, &self.past, bound).unwrap();
            (newest(runs, pull.head, &name), bound(Bound::Best), bound(Bound::Worst))
        } else {
            // A stopped gate reads no policy, so it keeps to the mode that it knew.
            (real.or(newest(runs, pull.head, SHADOW_CHECK)), Verdict::Hold, Verdict::Hold)
        };
        let run = run.ok_or("it has no check")?;
        let title = run.title.trim_start_matches("Shadow · ");
        let shown = match title.split_once(':').map_or(title, |(label, _)| label) {
            "Passed" if run.is("success") || run.is("neutral") => Verdict::Pass,
            "Needs a person" | "Held for the author" if run.is("action_required") || run.is("neutral") => {
                Verdict::Hold
            }
            "Failed" if run.is("failure") || run.is("neutral") => Verdict::Fail,
            label => return Err(format!("its check says “{label}”")),
        };
        if !(best..=worst).contains(&shown) {
            return Err(format!("its check says {shown:?}, and the model {best:?} to {worst:?}"));
        }
        if self.reruns.get(&pull.head).is_some_and(|asked| *asked > run.written_at) {
            return Err("a Re-run has had no answer".into());
        }
        Ok(())
    }
}
