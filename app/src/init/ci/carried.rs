//! The part of one cell that goes into a project's oracle.

use super::account::Account;
use super::choice::Target;
use super::role::Role;
use crate::init::command::{Env, contained, placed};
use crate::init::ecosystem::Purpose;
use crate::init::notes::excerpt;
use crate::init::recipe::{Hints, TestCall};
use crate::init::service::Service;
use crate::init::workflow::{Cell, Job, Step};

#[derive(Default)]
pub struct Carried {
    pub hints: Hints,
    /// The variables of the first test.
    pub env: Env,
    /// The lines before the tests.
    pub preparation: Vec<String>,
    pub services: Vec<Service>,
}

impl Carried {
    pub fn of<'j>(
        target: &Target<'_>,
        job: &Job,
        cell: &'j Cell,
        is_sharded: bool,
        account: &mut Account<'j>,
    ) -> Self {
        let (project, language) = (target.folder.project, target.ecosystem.language);
        let tests = target.tests_in(cell);
        let (Some((first, _)), Some((last, _))) = (tests.first(), tests.last()) else {
            return Self::default();
        };
        let mut carried = Self { env: first.env.clone(), services: cell.services.clone(), ..Self::default() };
        account.take_cell(cell);

        let before = cell.steps.iter().take_while(|step| !std::ptr::eq(*step, *last));
        let is_near =
            |step: &&Step| target.owns(&step.dir) || project.folder(&step.dir).contains(&target.folder.path);
        for step in before.filter(is_near) {
            let role = Role::of(project, step);
            if role.suits(language) && carried.add_step(target, cell, step, role.purpose) {
                account.take_step(step);
            }
        }

        let has_known_runner = tests.iter().any(|(_, role)| role.purpose == Purpose::Tests);
        for (step, role) in tests {
            let call =
                step.statement.first().filter(|_| role.purpose == Purpose::Tests && target.owns(&step.dir));
            if let Some(call) = call.filter(|_| !is_sharded) {
                let is_inert = |program| ["tee", "exit", "true", "echo", "cat", "tail"].contains(&program);
                if step.statement.calls.iter().skip(1).any(|call| !is_inert(call.program())) {
                    let (place, text) = (&job.place, excerpt(&step.statement.text));
                    project.notes.leave_out(format!("{place}: all but the first command of {text}"));
                }
                let test = TestCall {
                    call: call.clone(),
                    way: target.folder.way_to(&step.dir),
                    env: carried.further_env(step),
                };
                carried.hints.tests.extend((!carried.hints.tests.contains(&test)).then_some(test));
            } else if role.purpose == Purpose::TestsSomehow && has_known_runner {
                continue;
            } else {
                project.notes.assume(format!(
                    "that the usual test command does what {} does in {}",
                    excerpt(&step.statement.text),
                    job.place
                ));
            }
            account.take_step(step);
        }
        carried
    }

    /// Returns whether the policy now does what the step does.
    fn add_step(&mut self, target: &Target<'_>, cell: &Cell, step: &Step, purpose: Purpose) -> bool {
        let project = target.folder.project;
        let mut siblings = cell
            .steps
            .iter()
            .filter(|other| other.number == step.number)
            .map(|other| Role::of(project, other).purpose);
        let calls = &step.statement.calls;
        match purpose {
            Purpose::Installs if target.owns(&step.dir) => {
                let installs = calls
                    .iter()
                    .filter(|call| Role::of_call(&target.folder, call).purpose == Purpose::Installs);
                self.hints.installs.extend(installs.filter(|_| step.dir == target.folder.path).cloned());
            }
            // The rest of a script would miss what its impossible part does.
            Purpose::Prepares
                if step.lacks.is_none() && !siblings.any(|other| matches!(other, Purpose::Impossible(_))) =>
            {
                self.add_line(target, step);
                self.hints.preparations.extend(calls.iter().cloned());
            }
            // A bare assignment counts only for the commands beside it.
            Purpose::Needless
                if calls.is_empty()
                    && siblings.any(|other| matches!(other, Purpose::Prepares | Purpose::Tests)) =>
            {
                self.add_line(target, step);
            }
            _ => return false,
        }
        true
    }

    fn add_line(&mut self, target: &Target<'_>, step: &Step) {
        let text = &step.statement.text;
        let sets_variables = step
            .statement
            .calls
            .first()
            .is_none_or(|call| ["export", "source", "."].contains(&call.program()));
        let line = if sets_variables {
            contained(text)
        } else {
            placed(&contained(text), &target.folder.way_to(&step.dir), &self.further_env(step))
        };
        self.preparation.push(line);
    }

    fn further_env(&self, step: &Step) -> Env {
        step.env.clone().into_iter().filter(|(name, value)| self.env.get(name) != Some(value)).collect()
    }
}
