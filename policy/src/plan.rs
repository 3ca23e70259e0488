//! Turns an exam and the facts of a change into jobs to run, and steps that read their evidence.

mod guards;
mod layers;
mod select;
mod tasks;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::change::Change;
use crate::exam::{Exam, in_exam_dir};
use crate::job::{Command, Job, JobId, Overlay, Selection, TreeSpec};
use crate::policy::{Layer, Oracle, Policy};
use crate::task::Task;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    pub head: String,
    pub base: String,
    pub policy_version: String,
    pub jobs: Vec<PlannedJob>,
    /// Each step becomes one result of the verdict.
    pub steps: Vec<Step>,
    /// Facts that a reader should know, and that decide nothing.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct PlannedJob {
    pub job: Job,
    /// Jobs that must pass before this one starts.
    pub needs: Vec<JobId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Step {
    /// Settled by the facts alone, with nothing to run.
    Finding(Finding),
    /// `on_failure` says whose fault a failed setup is.
    Setup {
        on_failure: Severity,
    },
    Oracle {
        id: String,
        layer: Layer,
        applies: bool,
    },
    Task(TaskStep),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub id: String,
    pub rule: String,
    pub severity: Severity,
    pub reason: String,
    pub details: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Severity {
    Hold,
    Error,
    Fail,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum TaskStep {
    Runnable(Task),
    /// The claim names no task, or one whose file is broken.
    Unusable {
        id: String,
        reason: String,
        details: Vec<String>,
    },
}

impl Plan {
    pub fn job(&self, id: &JobId) -> Option<&PlannedJob> {
        self.jobs.iter().find(|planned| planned.job.id == *id)
    }
}

pub fn plan(exam: &Exam, change: &Change) -> Plan {
    let mut planner = Planner {
        policy: &exam.policy,
        change,
        plan: Plan {
            head: change.head.clone(),
            base: change.base.clone(),
            policy_version: exam.policy.version.clone(),
            jobs: Vec::new(),
            steps: Vec::new(),
            notes: Vec::new(),
        },
    };
    planner.add_oracles();
    planner.add_tasks(exam);
    planner.add_guards();
    planner.plan
}

impl TreeSpec {
    /// `commit` with the `.mergegate/` that judges `change`: the trusted one, plus approved edits.
    pub fn under_exam(commit: &str, change: &Change) -> Self {
        let mut overlays = vec![Overlay { commit: change.trusted.clone(), paths: Selection::ExamDir }];
        let edits = change.paths.iter().map(|changed| &changed.path).filter(|path| in_exam_dir(path));
        let edits: BTreeSet<String> = edits.cloned().collect();
        if change.approved && !edits.is_empty() {
            overlays.push(Overlay { commit: change.head.clone(), paths: Selection::Exactly(edits) });
        }
        Self { commit: commit.to_owned(), overlays }
    }
}

/// Whose code a job runs, and so whose dependencies it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Head,
    Base,
}

struct Planner<'a> {
    policy: &'a Policy,
    change: &'a Change,
    plan: Plan,
}

impl Planner<'_> {
    fn add_oracles(&mut self) {
        let applicable = select::applicable_oracles(self.policy, &self.change.paths);
        for oracle in &self.policy.oracles {
            let applies = applicable.contains(oracle.id.as_str());
            if applies {
                let needs = oracle.needs.iter().cloned().map(JobId::Oracle).collect();
                let tree = self.tree_of(Side::Head);
                self.add_job(JobId::Oracle(oracle.id.clone()), Side::Head, tree, command_of(oracle), needs);
            }
            self.plan.steps.push(Step::Oracle { id: oracle.id.clone(), layer: oracle.layer, applies });
        }
    }

    fn add_job(&mut self, id: JobId, side: Side, tree: TreeSpec, command: Command, mut needs: Vec<JobId>) {
        let layer = self.add_setup(side).map(|(setup, layer)| {
            needs.insert(0, setup);
            layer
        });
        self.plan.jobs.push(PlannedJob { job: Job { id, tree, layer, command: Some(command) }, needs });
    }

    fn commit_of(&self, side: Side) -> &str {
        match side {
            Side::Head => &self.change.head,
            Side::Base => &self.change.base,
        }
    }

    fn tree_of(&self, side: Side) -> TreeSpec {
        TreeSpec::under_exam(self.commit_of(side), self.change)
    }

    /// One side's code with the other side's tests.
    fn tree_with_other_tests(&self, side: Side) -> TreeSpec {
        let other = if side == Side::Head { Side::Base } else { Side::Head };
        let mut tree = self.tree_of(side);
        let tests = Selection::Matching(self.policy.tests.clone());
        // First, so that no `tests` pattern can replace a file of the exam.
        tree.overlays.insert(0, Overlay { commit: self.commit_of(other).to_owned(), paths: tests });
        tree
    }
}

fn command_of(oracle: &Oracle) -> Command {
    Command { run: oracle.run.clone(), env: oracle.env.clone(), timeout: oracle.timeout }
}
