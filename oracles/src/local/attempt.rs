//! Runs a job's command as often as it asks for, unless an earlier pass stands in for that.

use std::cell::Cell;
use std::path::PathBuf;

use mergegate_core::{CommitId, Digest, RepoPath};
use mergegate_git::{GitError, Listing};
use mergegate_policy::{Command, Report};
use mergegate_sandbox::folders::Scratch;
use mergegate_sandbox::store::Kept;
use mergegate_sandbox::{Ending, Ran};

use super::history::Inputs;
use super::layers::Layer;
use super::outputs::Outputs;
use super::tools::Tools;
use super::{IfKept, JobRun};
use crate::bundle::{Bundle, BundleError};
use crate::evidence::Evidence;
use crate::stores;

/// Whether a run had the trusted branch's `cache` folders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Warm,
    Plain,
}

/// What a command has besides its tree.
#[derive(Clone, Copy)]
pub(super) struct Provided<'a> {
    pub(super) tools: &'a Tools,
    pub(super) layer: Option<&'a Layer>,
    /// Later ones lie over earlier ones.
    pub(super) outputs: &'a [&'a Outputs],
}

impl Provided<'_> {
    /// Of its tools and outputs.
    pub(super) fn digest(&self) -> Digest {
        Digest::of(&(self.tools.all(), Vec::from_iter(self.outputs.iter().map(|outputs| outputs.digest()))))
    }

    pub(super) fn kept(&self) -> impl Iterator<Item = &Kept> {
        let prefixes = self.tools.prefixes.iter().map(|prefix| &prefix.kept);
        prefixes
            .chain(self.layer.map(|layer| &layer.kept))
            .chain(self.outputs.iter().map(|outputs| &outputs.kept))
    }

    /// Topmost first.
    pub(super) fn output_trees(&self) -> impl Iterator<Item = PathBuf> {
        self.outputs.iter().rev().map(|outputs| outputs.tree())
    }
}

/// All that stays the same from one run of a command to the next.
pub(super) struct Attempt<'a> {
    pub(super) command: &'a Command,
    pub(super) files: Listing,
    pub(super) provided: Provided<'a>,
    pub(super) bundle: Option<Bundle>,
    /// Names its inputs in the history.
    pub(super) key: Digest,
    /// The `outputs` of its last run.
    pub(super) collected: Cell<Option<Scratch>>,
}

impl JobRun<'_> {
    /// The inner error says why the sealed bundle cannot be had.
    pub(super) fn attempt<'a>(
        &self,
        command: &'a Command,
        provided: Provided<'a>,
    ) -> Result<Result<Attempt<'a>, BundleError>, GitError> {
        let (job, source) = (&self.assignment.job, &self.assignment.source);
        let mut files = self.files_after_setup(&job.tree, provided.layer)?;
        let bundle = match command
            .sealed
            .as_ref()
            .map(|digest| Bundle::load(source.bundles_dir.as_deref(), digest))
            .transpose()
        {
            Ok(bundle) => bundle,
            Err(why) => return Ok(Err(why)),
        };
        let inputs = Inputs {
            repository: &source.identity,
            tree: &files.digest()?,
            command,
            layer: provided.layer.map(|layer| &*layer.build),
            given: provided.digest(),
            commit: command.git.then(|| self.own_commit()),
            warmed_by: job.warmth.as_ref().map(|warmth| warmth.branch.as_str()),
            toolchain: &self.machine.sandbox.exact_toolchain_fingerprint(self.assignment.asked_at),
            sandboxed: self.machine.sandbox.isolates(),
        };
        let key = inputs.key();
        for (path, content, executable) in bundle.iter().flat_map(|bundle| &bundle.files) {
            files.put_content(path.as_bytes(), content.clone(), *executable)?;
        }
        Ok(Ok(Attempt { command, files, provided, bundle, key, collected: Cell::new(None) }))
    }

    pub(super) fn own_commit(&self) -> CommitId {
        self.assignment.job.tree.revision.head
    }

    fn reused(&self, attempt: &Attempt<'_>) -> Option<Evidence> {
        let Attempt { command, files, provided, key, .. } = attempt;
        let may_reuse = !self.assignment.fresh && self.stdio.is_none() && self.machine.sandbox.isolates();
        let pass = may_reuse.then(|| self.machine.history.pass(key, &self.assignment.job))??;
        let fills = !command.cache.is_empty()
            && self.fills(self.cache(command, *provided).as_ref(), &without_reports(files.clone(), command));
        (!fills).then_some(pass)
    }

    /// An earlier pass on the very same inputs.
    pub(super) fn earlier_pass(&self, command: &Command, provided: Provided<'_>) -> Option<Evidence> {
        self.reused(&self.attempt(command, provided).ok()?.ok()?)
    }

    pub(super) fn run_command(
        &self,
        command: &Command,
        provided: Provided<'_>,
    ) -> Result<Evidence, GitError> {
        let attempt = match self.attempt(command, provided)? {
            Ok(attempt) => attempt,
            Err(why) => return Ok(self.evidence(Ran::silent(Ending::NotRun(why.to_string())))),
        };
        // Another run may have passed while this one waited for its slot.
        if let Some(pass) = self.reused(&attempt) {
            return Ok(pass);
        } else if self.stdio.is_some() {
            return Ok(self.run_once(&attempt)?.0);
        } else if self.assignment.job.is_meant_to_fail() {
            let mut evidence = self.run_once(&attempt)?.0;
            evidence.duration = self.started.elapsed();
            if self.machine.sandbox.isolates() {
                self.machine.history.keep_any_result(&attempt.key, &evidence);
            }
            return Ok(evidence);
        }
        Ok(self.run_often(&attempt)?.0)
    }

    /// Runs this job for another, which gets its outputs, unless those are kept.
    pub(super) fn build(
        &self,
        given: &[&Outputs],
        may_work: bool,
    ) -> Result<IfKept<Outputs, Evidence>, GitError> {
        let (ready, command) = match (self.environment(may_work)?, &self.assignment.job.command) {
            (Ok(Some(ready)), Some(command)) => (ready, command),
            (Err(ran), _) => return Ok(Err(self.evidence(*ran).into())),
            _ => return Ok(Ok(None)),
        };
        let provided = Provided { tools: &ready.tools, layer: ready.layer.as_ref(), outputs: given };
        let Ok(attempt) = self.attempt(command, provided)? else { return Ok(Ok(None)) };
        let kept = self.outputs(&attempt.key);
        if kept.is_some() || !may_work {
            return Ok(Ok(kept));
        }
        let (store, cancel) = (stores::OUTPUTS.within(&self.machine.data_dir), &self.assignment.cancel);
        let _turn = store.lock_for_building(&attempt.key, command.timeout, cancel, |_| {})?;
        if let kept @ Some(_) = self.outputs(&attempt.key) {
            return Ok(Ok(kept));
        }
        let (evidence, outputs) = self.run_often(&attempt)?;
        Ok(outputs.map(Some).ok_or_else(|| evidence.into()))
    }

    /// As often as its `retries` and `repeat` ask for. A pass comes with its `outputs`.
    fn run_often(&self, attempt: &Attempt<'_>) -> Result<(Evidence, Option<Outputs>), GitError> {
        let command = attempt.command;
        let (mut passes, mut failures) = (0, 0);
        loop {
            let (mut evidence, start) = self.run_once(attempt)?;
            let passed = evidence.passed();
            *(if passed { &mut passes } else { &mut failures }) += 1;
            evidence.runs = passes + failures;
            if evidence.ran() {
                evidence.flaky = self.note(attempt, start, passed);
                let inputs = Digest::of(&(attempt.key, start == Start::Warm));
                self.machine.history.note_tests(&self.assignment.source.identity, &inputs, &mut evidence);
            }
            if !evidence.ran() || passes >= command.repeat || failures > command.retries {
                evidence.flaky |= evidence.ran() && passes > 0 && failures > 0;
                evidence.duration = self.started.elapsed();
                if passed && !evidence.flaky && self.machine.sandbox.isolates() {
                    self.machine.history.keep_pass(&attempt.key, &evidence);
                }
                if evidence.failed() && command.outputs.is_some() {
                    self.discard_outputs(&attempt.key);
                }
                let collected = attempt.collected.take().filter(|_| passed);
                return Ok((evidence, collected.map(|it| self.keep_outputs(&attempt.key, &it)).transpose()?));
            }
        }
    }

    /// Returns whether the same inputs have had the other result.
    fn note(&self, attempt: &Attempt<'_>, start: Start, passed: bool) -> bool {
        let (history, key) = (&self.machine.history, &attempt.key);
        let contradicts = match start {
            // A result that only `cache` folders explain is no matter of chance.
            Start::Warm => history.contradicts_warm(key, passed),
            Start::Plain => history.contradicts(key, passed),
        };
        if !passed && (self.assignment.cold || (start == Start::Plain && !attempt.command.cache.is_empty())) {
            history.note_cold_failure(key);
        }
        contradicts
    }
}

/// A committed report must not pass for one that the run wrote.
pub(super) fn without_reports(mut files: Listing, command: &Command) -> Listing {
    if matches!(command.report, Some(Report::Junit(_))) || command.coverage.is_some() {
        let stale: Vec<_> =
            files.iter().filter(|(path, _)| command.reports_to(&RepoPath::from_git(path))).collect();
        stale.iter().for_each(|(path, _)| files.remove(path));
    }
    files
}
