//! What the gate has seen of a job's inputs, on any machine.
//!
//! Each machine keeps its own passes, and knows only its own failures. So the gate decides whether a pass may
//! be reused. It cannot know a machine's layer or toolchain, and counts all of those as the same.

use std::path::Path;

use mergegate_core::Digest;
use mergegate_git::GitError;
use mergegate_policy::{Build, Job};
use mergegate_sandbox::LiveLog;

use super::history::{History, Inputs};
use crate::assemble::assemble;
use crate::evidence::Evidence;
use crate::executor::Assignment;

pub struct Precedent {
    history: History,
    repository: String,
    job: Job,
    /// `None` for a job that only builds its layer.
    key: Option<Digest>,
}

impl Precedent {
    pub fn of(data_dir: &Path, assignment: &Assignment) -> Result<Self, GitError> {
        let Assignment { job, source, .. } = assignment;
        let key_of = |command| -> Result<Digest, GitError> {
            let inputs = Inputs {
                repository: &source.identity,
                tree: &assemble(&source.open()?, &job.tree)?.digest()?,
                command,
                layer: job.layer.as_ref().map(|layer| layer.run.as_str()),
                given: Digest::of(&(
                    &job.tools,
                    &assignment.solutions,
                    job.builds.iter().map(recipe).collect::<Vec<_>>(),
                )),
                commit: command.git.then_some(job.tree.revision.head),
                warmed_by: job.warmth.as_ref().map(|warmth| warmth.branch.as_str()),
                toolchain: "any machine's",
                sandboxed: true,
            };
            // Without the gate's own build, which can change while a worker's stays.
            Ok(Digest::of(&(inputs, env!("CARGO_PKG_VERSION"))))
        };
        let key = job.command.as_ref().map(key_of).transpose()?;
        Ok(Self {
            history: History::new(data_dir),
            repository: source.identity.to_string(),
            job: job.clone(),
            key,
        })
    }

    /// Only after a pass that the gate has seen itself, so that a gate that has lost its notes allows nothing.
    pub fn allows_reuse(&self) -> bool {
        self.key.as_ref().is_none_or(|key| self.history.pass(key, &self.job).is_some())
    }

    /// Notes the result, and shows its whole log. `None` for a reused pass that a failure has overtaken.
    pub fn admit(&self, mut evidence: Evidence, log: &LiveLog) -> Option<Evidence> {
        if evidence.reused && !self.allows_reuse() {
            return None;
        }
        let key = self.key.as_ref().filter(|_| evidence.ran() && !evidence.reused);
        if let Some(key) = key.filter(|_| self.job.is_meant_to_fail()) {
            self.history.keep_any_result(key, &evidence);
        } else if let Some(key) = key {
            self.history.note_tests(&self.repository, key, &mut evidence);
            let passed = evidence.passed();
            if evidence.flaky {
                self.history.contradicts(key, !passed);
            }
            evidence.flaky |= self.history.contradicts(key, passed);
            if passed && !evidence.flaky {
                self.history.keep_pass(key, &evidence);
            }
        }
        log.replace(evidence.log.coloured.as_ref().unwrap_or(&evidence.log.plain));
        Some(self.history.store_artifacts(evidence))
    }
}

/// All of a build but the commits that it names: equal trees give equal outputs.
fn recipe(Build { job, given }: &Build) -> Digest {
    Digest::of(&(&job.tools, job.layer.as_ref().map(|layer| &layer.run), &job.command, given))
}
