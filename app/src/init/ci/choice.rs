//! Picks the jobs that test a project, and from each matrix the oldest and the newest version.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::role::Role;
use crate::init::ecosystem::{Ecosystem, Purpose};
use crate::init::project::Folder;
use crate::init::tool::{Tool, Version};
use crate::init::workflow::{Cell, Job, Step};

/// A project that gets an oracle.
pub struct Target<'a> {
    pub ecosystem: &'static Ecosystem,
    pub folder: Folder<'a>,
    /// The projects of its ecosystem below it.
    pub nested: Vec<Folder<'a>>,
}

/// One environment that a project is tested in.
pub struct Variant<'j> {
    /// `None` for the machine's own.
    pub tool: Option<Tool>,
    pub version: Option<Version>,
    pub cell: Option<&'j Cell>,
    /// Whether the job spreads its tests over cells that do not all run here.
    pub is_sharded: bool,
}

impl Target<'_> {
    /// Whether a command in this folder is this project's.
    pub fn owns(&self, dir: &str) -> bool {
        self.folder.contains(dir) && !self.nested.iter().any(|nested| nested.contains(dir))
    }

    /// The steps that test it, also from a folder above, if they name it.
    pub fn tests_in<'j>(&self, cell: &'j Cell) -> Vec<(&'j Step, Role)> {
        let language = self.ecosystem.language;
        let is_set_up = cell.versions.is_empty() || cell.versions.contains_key(language.package);
        let names_it = |step: &Step| {
            let (from, words) = (
                self.folder.project.folder(&step.dir),
                step.statement.calls.iter().flat_map(|call| &call.words),
            );
            words.filter_map(|word| from.at(word.rsplit('=').next()?)).any(|named| self.owns(&named.path))
        };
        let is_about_it =
            |step: &&Step| self.owns(&step.dir) || (!self.folder.contains(&step.dir) && names_it(step));
        let roles =
            cell.steps.iter().filter(is_about_it).map(|step| (step, Role::of(self.folder.project, step)));
        roles
            .filter(|(_, role)| role.is_test() && role.language.map_or(is_set_up, |own| own == language))
            .collect()
    }

    fn version_in<'j>(&self, cell: &'j Cell) -> Option<&'j Version> {
        cell.versions.get(self.ecosystem.language.package)
    }

    fn versions_in(&self, cells: &[&Cell]) -> BTreeSet<Version> {
        let versions = cells.iter().filter_map(|cell| self.version_in(cell));
        versions.filter(|version| **version != Version::Unavailable).cloned().collect()
    }

    fn cells<'j>(&self, job: &'j Job) -> Vec<&'j Cell> {
        job.cells.iter().flatten().filter(|cell| !self.tests_in(cell).is_empty()).collect()
    }

    /// Its main job, and then each other that tests it against a service.
    pub fn jobs<'j>(&self, jobs: &'j [Job]) -> Vec<&'j Job> {
        let testing: Vec<_> =
            jobs.iter().map(|job| (job, self.cells(job))).filter(|(_, cells)| !cells.is_empty()).collect();
        let is_impossible =
            |step: &&Step| matches!(Role::of(self.folder.project, step).purpose, Purpose::Impossible(_));
        let main = testing.iter().min_by_key(|(job, cells)| {
            let tests = self.tests_in(cells[0]);
            Reverse((
                tests.iter().all(|(step, _)| step.lacks.is_none()),
                tests.iter().any(|(_, role)| role.purpose == Purpose::Tests),
                self.versions_in(cells).len(),
                job.id.contains("test") || job.id.contains("unit"),
                Reverse((
                    cells[0].steps.iter().filter(is_impossible).count(),
                    cells[0].left_out.len(),
                    job.id.len(),
                )),
            ))
        });
        let Some((main, _)) = main else { return Vec::new() };
        let is_further = |(job, cells): &&(&Job, Vec<&Cell>)| {
            job.place != main.place && !cells[0].services.is_empty() && cells[0].left_out.is_empty()
        };
        [*main].into_iter().chain(testing.iter().filter(is_further).map(|(job, _)| *job)).collect()
    }

    /// The first follows a version file, or else is the newest. A second is the oldest.
    pub fn variants<'j>(&self, job: Option<&'j Job>) -> Vec<Variant<'j>> {
        let (language, cells) = (self.ecosystem.language, job.map(|job| self.cells(job)).unwrap_or_default());
        let mut versions = self.versions_in(&cells);
        if versions.is_empty() {
            versions.extend((self.ecosystem.versions)(&self.folder));
        }

        let (tool, first) = match (language.pin(&self.folder), versions.last()) {
            (_, Some(file @ Version::File(_))) => (Some(language.tool(file)), Some(file.clone())),
            (Some((file, pinned)), _) => (Some(language.tool(&Version::File(file))), Some(pinned)),
            (None, Some(newest)) => (Some(language.tool(newest)), Some(newest.clone())),
            (None, None) => (language.fallback(&self.folder), None),
        };
        let runs_two = self.ecosystem.runs_oldest && versions.len() > 1;
        let ends = [versions.first(), versions.last()].into_iter().flatten();
        let second = ends.filter(|_| runs_two).find(|version| Some(*version) != first.as_ref());
        let mut variants = vec![self.variant(tool, first, &cells, true)];
        variants
            .extend(second.map(|oldest| {
                self.variant(Some(language.tool(oldest)), Some(oldest.clone()), &cells, false)
            }));
        variants
    }

    /// Of the cells with that version, it takes the plainest, and of those the last for the newest.
    fn variant<'j>(
        &self,
        tool: Option<Tool>,
        version: Option<Version>,
        cells: &[&'j Cell],
        is_newest: bool,
    ) -> Variant<'j> {
        let is_available = |cell: &&&Cell| self.version_in(cell) != Some(&Version::Unavailable);
        let nearest = cells.iter().filter(is_available).map(|cell| self.version_in(cell));
        let nearest = nearest.max_by_key(|own| (*own == version.as_ref(), *own));
        let mut same: Vec<&Cell> = cells.to_vec();
        same.retain(|cell| nearest.is_none_or(|nearest| self.version_in(cell) == nearest));
        if is_newest {
            same.reverse();
        }
        let cell = same.iter().copied().min_by_key(|cell| (cell.left_out.len(), cell.values.len()));
        let commands = |cell: &Cell| {
            let with_variables = |(step, _): &(&Step, Role)| {
                let text = &step.statement.text;
                let is_used = |name: &str| {
                    [format!("${name}"), format!("${{{name}")].iter().any(|it| text.contains(it))
                };
                (text.clone(), Vec::from_iter(step.env.clone().into_iter().filter(|(name, _)| is_used(name))))
            };
            self.tests_in(cell).iter().map(with_variables).collect::<Vec<_>>()
        };
        let is_sharded = cell.is_some_and(|cell| {
            same.iter()
                .any(|other| other.values.len() == cell.values.len() && commands(other) != commands(cell))
        });
        Variant { tool, version, cell, is_sharded }
    }
}
