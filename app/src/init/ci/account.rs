//! Says what became of each job and step that no test oracle took.

use std::collections::HashSet;

use super::role::Role;
use crate::init::ecosystem::Purpose;
use crate::init::notes::excerpt;
use crate::init::project::Project;
use crate::init::python::{adds_packages, makes_environments};
use crate::init::tool::{Language, Version};
use crate::init::workflow::{Cell, Job, JobObstacle, Step};

const CELLS_SHOWN: usize = 6;

/// Steps that could run as an oracle of their own.
pub struct Check<'j> {
    pub id: String,
    pub job: &'j Job,
    pub cell: &'j Cell,
    /// Never empty.
    pub steps: Vec<&'j Step>,
    /// Whose environment they need.
    pub language: Option<&'static Language>,
    pub has_tests: bool,
}

#[derive(Default)]
pub struct Account<'j> {
    cells: Vec<&'j Cell>,
    steps: HashSet<*const Step>,
}

impl<'j> Account<'j> {
    pub fn take_cell(&mut self, cell: &'j Cell) {
        self.cells.push(cell);
    }

    pub fn take_step(&mut self, step: &'j Step) {
        self.steps.insert(step);
    }

    /// Notes what is left out of this job, and gives what could still run.
    pub fn settle(&self, project: &Project, job: &'j Job) -> Option<Check<'j>> {
        let note = |what: &str| project.notes.leave_out(format!("{}: {what}", job.place));
        let cells = job.cells.as_ref().inspect_err(|why| note(&why.to_string())).ok()?;
        let (taken, others): (Vec<&Cell>, Vec<&Cell>) =
            cells.iter().partition(|cell| self.cells.iter().any(|own| std::ptr::eq(*own, *cell)));
        if taken.is_empty() {
            return whole_job(project, job, &cells[0]).inspect_err(|why| note(&why.to_string())).ok();
        }

        let mut labels: Vec<String> =
            others.iter().map(|cell| cell.values.join(" ")).filter(|label| !label.is_empty()).collect();
        labels.dedup();
        if labels.len() > CELLS_SHOWN {
            let more = labels.drain(CELLS_SHOWN..).count();
            labels.push(format!("and {more} more"));
        }
        if !labels.is_empty() {
            note(&format!("the rest of its matrix: {}", labels.join(", ")));
        }
        if !job.other_systems.is_empty() {
            note(&format!("its runs on {}", job.other_systems.join(", ")));
        }
        let mut checks = Vec::new();
        for cell in &taken {
            cell.left_out.iter().for_each(|what| note(what));
            for step in cell.steps.iter().filter(|step| !self.steps.contains(&std::ptr::from_ref(*step))) {
                let why = match (Role::of(project, step).purpose, &step.lacks) {
                    (Purpose::Needless, _) => continue,
                    (Purpose::Impossible(why), _) => why,
                    (_, Some(why)) => why,
                    (Purpose::Checks, _) => {
                        checks.extend(std::ptr::eq(*cell, taken[0]).then_some(step));
                        continue;
                    }
                    (Purpose::Prepares, _) => {
                        "does not lead up to the tests in a way that the oracle can follow"
                    }
                    (Purpose::Installs, _) => "installs for no project with tests",
                    (Purpose::Tests | Purpose::TestsSomehow, _) => "would give no report",
                };
                note(&format!("{}: it {why}", excerpt(&step.statement.text)));
            }
        }
        check(project, job, taken[0], checks).map(|check| Check { id: format!("{}-checks", job.id), ..check })
    }
}

fn whole_job<'j>(project: &Project, job: &'j Job, cell: &'j Cell) -> Result<Check<'j>, JobObstacle> {
    if ["publish", "release", "deploy"].iter().any(|word| job.id.contains(word)) {
        return Err(JobObstacle::Publishes);
    } else if cell.versions.values().any(|version| *version == Version::Unavailable) {
        return Err(JobObstacle::UnavailableVersion);
    }
    let mut steps = Vec::new();
    for step in &cell.steps {
        let why = match Role::of(project, step).purpose {
            Purpose::Needless => continue,
            Purpose::Impossible(why) => why,
            Purpose::Installs if step.statement.calls.iter().any(adds_packages) => {
                "installs packages of its own"
            }
            Purpose::Tests if step.statement.calls.iter().any(makes_environments) => {
                "installs packages of its own"
            }
            Purpose::Installs => continue,
            _ => {
                steps.push(step);
                continue;
            }
        };
        return Err(JobObstacle::Step { step: step.statement.text.clone(), why });
    }
    match cell.left_out.first() {
        Some(what) => Err(JobObstacle::Incomplete(what.clone())),
        None => check(project, job, cell, steps).ok_or(JobObstacle::ChecksNothing),
    }
}

fn check<'j>(project: &Project, job: &'j Job, cell: &'j Cell, steps: Vec<&'j Step>) -> Option<Check<'j>> {
    let roles: Vec<Role> = steps.iter().map(|step| Role::of(project, step)).collect();
    let language = roles.iter().find_map(|role| role.language);
    let has_tests = roles.iter().any(|role| role.is_test());
    let judges = has_tests || roles.iter().any(|role| role.purpose == Purpose::Checks);
    judges.then(|| Check { id: job.id.clone(), job, cell, steps, language, has_tests })
}
