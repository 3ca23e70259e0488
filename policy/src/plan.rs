//! Turns a repository's config and the facts of a change into jobs to run, and steps that read their evidence.

mod guards;
mod jobs;
mod layers;
mod oracles;
mod partial;
mod permits;
mod proof;
mod rules;
mod select;
mod step;
mod tasks;
mod test_files;
mod tools;
mod views;

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{CommitId, RepoPath, Revision, RuleId};

pub use self::partial::plan_only;
pub use self::permits::Permit;
pub use self::proof::{Guard, GuardKind, Probe};
pub use self::step::{BaseTests, Finding, Step, TaskStep, Tolerance};
pub use self::test_files::TestFiles;
use crate::change::{Change, ChangedPath, InnerTests};
use crate::config::RepoConfig;
use crate::decisions::Decisions;
use crate::environment::DEFAULT_ENVIRONMENT;
use crate::job::{Job, Overlay, Selection, TreeSpec};
use crate::job_id::JobId;
use crate::policy::Policy;
use crate::reading::Reading;
use crate::view::View;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    pub head: CommitId,
    pub base: CommitId,
    pub policy_version: String,
    pub jobs: Vec<PlannedJob>,
    /// Jobs that run only if the results of others call for them.
    pub spares: Vec<Job>,
    pub steps: Vec<Step>,
    pub test_files: TestFiles,
    /// Of the whole change, and of each oracle with tests.
    pub reading: Reading,
    pub probes: Vec<Probe>,
    /// Whether proof is made to be shown, though no rule may ask for it.
    pub shows_proof: bool,
    pub decisions: Decisions,
    /// Facts that a reader should know, and that decide nothing.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct PlannedJob {
    pub job: Job,
    /// The job starts once all of these are met.
    pub needs: Vec<Need>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Need {
    pub job: JobId,
    pub until: Until,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Passed,
    /// Passed or failed, as is enough for a waived oracle.
    Ended,
    Failed,
    FailedToCompile,
    /// A test has failed, be it a quarantined one, or the tests did not compile.
    TestFailed,
    PassedOrTestFailed,
    /// A run of some of the base's test files has ended, and cannot stand for them all.
    LeftDoubt,
}

impl Need {
    fn passed(job: JobId) -> Self {
        Self { job, until: Until::Passed }
    }
}

impl Plan {
    pub fn job(&self, id: &JobId) -> Option<&PlannedJob> {
        self.jobs.iter().find(|planned| planned.job.id == *id)
    }

    pub fn spare(&self, id: &JobId) -> Option<&Job> {
        self.spares.iter().find(|job| job.id == *id)
    }

    /// The runs with the base's tests, and on the base, that follow if only this job passes.
    pub fn beside<'p>(&'p self, head: &'p JobId) -> impl Iterator<Item = &'p Job> {
        let is_on_head = matches!(head, JobId::Oracle(_));
        let follows = move |planned: &&PlannedJob| {
            let is_no_obstacle = |need: &Need| match need.until {
                Until::Passed | Until::PassedOrTestFailed => need.job.oracle().is_none() || need.job == *head,
                _ => false,
            };
            head.oracle().is_some_and(|id| planned.job.id.rule() == RuleId::base_tests(id))
                && planned.needs.iter().all(is_no_obstacle)
        };
        // The base's own run is mostly reused, so it comes last.
        self.jobs.iter().rev().filter(move |_| is_on_head).filter(follows).map(|planned| &planned.job)
    }

    pub fn changes_tested_source(&self) -> bool {
        self.probes.iter().any(|probe| !probe.reading.hunks.is_empty() || !probe.reading.unread.is_empty())
    }

    /// The jobs that make the environments of `id` ready.
    pub fn setups_of(&self, id: &JobId) -> impl Iterator<Item = &JobId> {
        let needs = self.job(id).into_iter().flat_map(|planned| &planned.needs).map(|need| &need.job);
        needs.filter(|job| matches!(job, JobId::Setup(_) | JobId::SetupOnBase(_)))
    }

    /// The ids of the tasks that the change claims.
    pub fn claimed(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let Step::Task(task) = step { Some(task.id()) } else { None })
    }
}

pub fn plan(config: &RepoConfig, change: &Change) -> Plan {
    let mut planner = Planner::new(config, change);
    planner.add_oracles(planner.applicable_oracles());
    planner.add_tasks();
    planner.add_proof();
    planner.add_rules();
    planner.add_guards();
    planner.plan
}

/// The oracles and task commands of a merge group. All else was judged on each member's own head.
pub fn plan_group(config: &RepoConfig, change: &Change) -> Plan {
    let mut config = config.clone();
    config.tasks.values_mut().flatten().for_each(|task| task.fails_on_base = false);
    let mut plan = plan(&config, change);
    let is_a_members_own = |finding: &Finding| ![RuleId::POLICY, RuleId::CLAIMS].contains(&finding.rule);
    plan.steps.retain(|step| !matches!(step, Step::Finding(finding) if is_a_members_own(finding)));
    plan.steps.retain(|step| !matches!(step, Step::Guard(_)));
    (plan.reading, plan.probes) = Default::default();
    plan
}

/// The claimed tasks alone, to try out their commands. Such a plan can gate nothing.
pub fn plan_trial(config: &RepoConfig, change: &Change) -> Plan {
    let mut planner = Planner::new(config, change);
    planner.add_tasks();
    planner.plan
}

/// The oracles alone, to see whether a branch's tip is sound. Such a plan can gate nothing.
pub fn plan_oracles(config: &RepoConfig, change: &Change) -> Plan {
    let mut planner = Planner::new(config, change);
    planner.add_oracles(planner.applicable_oracles());
    planner.plan
}

/// Every oracle, whatever has changed, and the claimed tasks, to look into one of them. Such a plan can gate nothing.
pub fn plan_every_job(config: &RepoConfig, change: &Change) -> Plan {
    let mut planner = Planner::new(config, change);
    planner.add_oracles(config.policy.oracles.iter().map(|oracle| oracle.id.as_str()).collect());
    planner.add_tasks();
    planner.add_proof();
    planner.plan
}

/// Only `setup`, for a command that needs the head's dependencies. Such a plan can gate nothing.
pub fn plan_setup(config: &RepoConfig, change: &Change) -> Plan {
    let mut planner = Planner::new(config, change);
    planner.add_setup(DEFAULT_ENVIRONMENT, Side::Head);
    planner.plan
}

impl TreeSpec {
    /// `revision` with the `.mergegate/` that judges `change`: the trusted one, plus approved edits.
    pub fn under_config(revision: Revision, change: &Change) -> Self {
        let mut overlays = vec![Overlay { revision: change.trusted.into(), paths: Selection::ConfigDir }];
        if change.config_item().is_some_and(|item| change.context.decisions.accepts(&item)) {
            let edits = change.config_edits().map(|changed| changed.path.clone()).collect();
            overlays.push(Overlay {
                revision: change.tested(),
                paths: Selection::EditsSince { base: change.base, paths: edits },
            });
        }
        Self { overlays, ..revision.into() }
    }
}

/// Whose code a job runs, and so whose dependencies it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Head,
    Base,
    Tip,
}

/// How much of the other side's tests a tree gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tests {
    Files,
    FilesAndInner,
}

struct Planner<'a> {
    config: &'a RepoConfig,
    policy: &'a Policy,
    change: &'a Change,
    decisions: &'a Decisions,
    /// Those that the plan runs.
    oracles: BTreeSet<&'a str>,
    /// Of the oracles that see only their `inputs`.
    views: BTreeMap<&'a str, View>,
    /// Whether a change that none of them sees calls for every oracle.
    is_widened: bool,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn new(config: &'a RepoConfig, change: &'a Change) -> Self {
        let plan = Plan {
            head: change.head,
            base: change.base,
            policy_version: config.policy.version.clone(),
            jobs: Vec::new(),
            spares: Vec::new(),
            steps: Vec::new(),
            test_files: TestFiles::of(&config.policy, change),
            reading: change.reading.clone(),
            probes: Vec::new(),
            shows_proof: false,
            decisions: change.context.decisions.clone(),
            notes: Vec::new(),
        };
        let (policy, decisions) = (&config.policy, &change.context.decisions);
        let (oracles, views, is_widened) = Default::default();
        let mut planner = Self { config, policy, change, decisions, oracles, views, is_widened, plan };
        planner.narrow();
        planner
    }

    fn add_finding(&mut self, finding: Finding) {
        self.plan.steps.push(Step::Finding(finding));
    }

    fn revision_of(&self, side: Side) -> Revision {
        match side {
            Side::Head => self.change.tested(),
            Side::Base => self.change.base.into(),
            Side::Tip => self.change.tip.into(),
        }
    }

    fn tree_of(&self, side: Side) -> TreeSpec {
        TreeSpec::under_config(self.revision_of(side), self.change)
    }

    fn is_test(&self, changed: &ChangedPath, tests: Tests) -> bool {
        self.policy.tests.matches(&changed.path)
            || (tests == Tests::FilesAndInner && changed.inner_tests.is_some())
    }

    /// One side's code with the other side's tests, and with its version of the files in `more`.
    fn tree_with_other_tests(&self, side: Side, tests: Tests, more: &[&ChangedPath]) -> TreeSpec {
        let other = self.revision_of(if side == Side::Head { Side::Base } else { Side::Head });
        let files_with = |kinds: &[InnerTests]| -> BTreeSet<RepoPath> {
            let has_kind =
                |changed: &&ChangedPath| changed.inner_tests.is_some_and(|kind| kinds.contains(&kind));
            self.change.paths.iter().filter(has_kind).map(|changed| changed.path.clone()).collect()
        };
        let mut whole: BTreeSet<RepoPath> = more.iter().map(|changed| changed.path.clone()).collect();
        let mut selections = Vec::new();
        if tests == Tests::FilesAndInner {
            selections.push(Selection::InnerTestsIn(files_with(&[InnerTests::Items, InnerTests::Examples])));
            whole.extend(files_with(&[InnerTests::WholeFile]));
        }
        selections.extend([Selection::Exactly(whole), Selection::Matching(self.policy.tests.clone())]);
        let mut tree = self.tree_of(side);
        // Before the overlays of `.mergegate/`, so that no `tests` pattern can replace one of its files.
        tree.overlays.splice(..0, selections.into_iter().map(|paths| Overlay { revision: other, paths }));
        tree
    }
}
