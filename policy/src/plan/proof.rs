//! Plans the guards that ask whether a change's tests could have failed. Their runs are asked for one by one.

use std::collections::BTreeSet;

use mergegate_core::words::some_of;
use mergegate_core::{Digest, RepoPath, Splice};
use serde::Serialize;

use super::{Planner, Side, Step, Tests};
use crate::change::diffs;
use crate::job_id::JobId;
use crate::oracle::Oracle;
use crate::policy::Tripwires;
use crate::reading::{Reading, Unread};

const FAULTS: usize = 50;
const FAULTS_IF_COMPILED: usize = 12;
const FAULTS_WITHOUT_SELECT: usize = 6;

/// An oracle with tests, and the faults that they are tried with.
#[derive(Debug, Clone)]
pub struct Probe {
    pub oracle: Oracle,
    pub reading: Reading,
    /// The most faults for one question.
    pub budget: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Guard {
    pub kind: GuardKind,
    /// Names the diffs that an approval binds to.
    pub diffs: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum GuardKind {
    /// With `must_notice`, a task's `changes_tests` lets old tests change, so failing on the base is not enough.
    EmptyTests {
        must_notice: bool,
    },
    WeakenedTests,
    Tripwires {
        holds: bool,
    },
    /// A `[[rule]]` asks for it in these files. `is_own_row` where the rule has another result too.
    Proof {
        rule: String,
        is_own_row: bool,
        paths: BTreeSet<RepoPath>,
        remark: String,
    },
}

impl<'a> Planner<'a> {
    pub(super) fn add_proof(&mut self) {
        let (reading, mut sections) = (&self.change.reading, BTreeSet::new());
        // One cell of a matrix speaks for the others.
        let oracles = self.policy.oracles.iter().filter(|oracle| {
            oracle.runs_tests()
                && self.oracles.contains(oracle.id.as_str())
                && sections.insert(oracle.section)
        });
        let oracles: Vec<&Oracle> = oracles.collect();
        oracles.iter().for_each(|oracle| self.add_probe(oracle));
        if let Some(first) = self.plan.probes.first_mut() {
            let changed =
                reading.hunks.iter().map(|hunk| &hunk.path).chain(reading.unread.iter().map(|it| &it.0));
            let left = changed.filter(|path| !oracles.iter().any(|oracle| oracle.is_about(path)));
            first
                .reading
                .unread
                .extend(BTreeSet::from_iter(left).into_iter().map(|path| (path.clone(), Unread::NoOracle)));
        }

        let unread = reading.unread.iter().filter(|(_, why)| *why != Unread::Language).map(|(path, _)| path);
        if let unread @ [_, ..] = &Vec::from_iter(unread)[..] {
            let note = "Not searched for tripwires or given faults, being too large or not parsing";
            self.plan.notes.push(format!("{note}: {}.", some_of(unread)));
        }

        let must_notice = !self.permits().is_empty();
        let guarded =
            self.plan.probes.iter().filter(|probe| probe.oracle.base_tests && !self.decisions.as_approved);
        let guarded = Vec::from_iter(guarded.map(|probe| &probe.reading));
        let has_tests = |it: &&Reading| {
            it.brings_tests() || (must_notice && !it.hunks.is_empty() && !it.tests.is_empty())
        };
        let (has_tests, may_weaken) =
            (guarded.iter().any(has_tests), guarded.iter().any(|it| !it.weakened.is_empty()));
        if has_tests {
            self.add_guard(GuardKind::EmptyTests { must_notice });
        }
        if may_weaken && self.policy.holds_weakened_tests {
            self.add_guard(GuardKind::WeakenedTests);
        }
        if !reading.tripwires.is_empty() && self.policy.tripwires != Tripwires::Off {
            self.add_guard(GuardKind::Tripwires { holds: self.policy.tripwires == Tripwires::Hold });
        }
    }

    pub(super) fn add_guard(&mut self, kind: GuardKind) {
        let paths = self.change.paths.iter();
        let diffs = match kind {
            GuardKind::WeakenedTests => {
                diffs(paths.filter(|changed| self.is_test(changed, Tests::FilesAndInner)))
            }
            _ => diffs(paths.filter(|changed| !self.policy.unchecked.matches(&changed.path))),
        };
        self.plan.steps.push(Step::Guard(Guard { kind, diffs }));
    }

    fn add_probe(&mut self, oracle: &'a Oracle) {
        let mut reading = self.change.reading.within(|path| oracle.is_about(path));
        reading.tests.retain(|test| oracle.is_near(&test.path));
        reading.nearest_tests.retain(|path| oracle.is_near(path));
        reading.weakened.retain(|path| oracle.is_near(path));
        if !self.plan.test_files.written.is_empty() && !reading.hunks.is_empty() {
            let tree = self.tree_with_other_tests(Side::Base, Tests::FilesAndInner, &[]);
            self.add_spare(
                JobId::TestsOnBase(oracle.id.clone()),
                Side::Base,
                tree,
                self.work_for_comparison(oracle),
            );
        }
        let is_compiled = reading.controls.iter().any(Splice::is_compiled);
        if is_compiled {
            self.share_builds(&oracle.id, !reading.weakened.is_empty());
        }
        let usual = match oracle.select {
            None => FAULTS_WITHOUT_SELECT,
            Some(_) if is_compiled => FAULTS_IF_COMPILED,
            Some(_) => FAULTS,
        };
        let budget = oracle.faults.map_or(usual, |faults| faults as usize);
        self.plan.probes.push(Probe { oracle: oracle.clone(), reading, budget });
    }

    /// Has the runs that faults may be planted in keep what they compile. The new tests on the base start from the head's.
    fn share_builds(&mut self, oracle: &str, may_weaken: bool) {
        let [head, base_tests, on_base] =
            [JobId::Oracle, JobId::BaseTests, JobId::TestsOnBase].map(|kind| kind(oracle.to_owned()));
        let jobs = self.plan.jobs.iter_mut().map(|planned| &mut planned.job);
        for job in jobs.filter(|job| job.id == head || (may_weaken && job.id == base_tests)) {
            job.plain_run = job.as_plain_run();
        }
        let of_head = self.plan.job(&head).and_then(|planned| planned.job.plain_run.clone());
        if let Some(job) = self.plan.spares.iter_mut().find(|job| job.id == on_base) {
            job.plain_run = of_head;
        }
    }
}
