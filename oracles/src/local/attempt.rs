//! Runs a job's command as often as it asks for, and gathers the evidence of each run.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use mergegate_core::{CommitId, Digest, RepoPath};
use mergegate_git::{GitError, Listing, export_git, status};
use mergegate_policy::{Command, Report};
use mergegate_sandbox::folders::Scratch;
use mergegate_sandbox::store::{BOOT, Kept};
use mergegate_sandbox::{Ending, Launch, Ran, Workspace, folders};

use super::artifacts::keep_artifacts;
use super::history::Inputs;
use super::layers::Layer;
use super::outputs::Outputs;
use super::results::{MAX_REPORT_BYTES, withhold};
use super::tools::Tools;
use super::trees::Laid;
use super::{IfKept, JobRun, services};
use crate::bundle::{Bundle, BundleError};
use crate::evidence::Evidence;
use crate::stores;

/// Within a kept folder, the one that holds nothing but `.git`.
const GIT_PARENT: &str = "repository";

/// Whether a run had the trusted branch's `cache` folders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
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

    fn kept(&self) -> impl Iterator<Item = &Kept> {
        let prefixes = self.tools.prefixes.iter().map(|prefix| &prefix.kept);
        prefixes
            .chain(self.layer.map(|layer| &layer.kept))
            .chain(self.outputs.iter().map(|outputs| &outputs.kept))
    }

    /// Topmost first.
    fn output_trees(&self) -> impl Iterator<Item = PathBuf> {
        self.outputs.iter().rev().map(|outputs| outputs.tree())
    }
}

/// All that stays the same from one run of a command to the next.
struct Attempt<'a> {
    command: &'a Command,
    files: Listing,
    provided: Provided<'a>,
    bundle: Option<Bundle>,
    /// Names its inputs in the history.
    key: Digest,
    /// The `outputs` of its last run.
    collected: Cell<Option<Scratch>>,
}

impl JobRun<'_> {
    /// The inner error says why the sealed bundle cannot be had.
    fn attempt<'a>(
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

    fn own_commit(&self) -> CommitId {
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

    fn run_once(&self, attempt: &Attempt<'_>) -> Result<(Evidence, Start), GitError> {
        let run = self.run_in_fresh_tree(attempt);
        if attempt.bundle.is_none() {
            return run;
        }
        let not_run = |_| (self.evidence(Ran::silent(Ending::NotRun(String::new()))), Start::Plain);
        let (evidence, start) = run.unwrap_or_else(not_run);
        Ok((withhold(evidence), start))
    }

    fn run_in_fresh_tree(&self, attempt: &Attempt<'_>) -> Result<(Evidence, Start), GitError> {
        let Attempt { command, files, provided, key, .. } = attempt;
        let shown = without_reports(files.clone(), command);
        let cache = self.cache(command, *provided);
        if self.fills(cache.as_ref(), &shown) {
            let (workspace, written_at) = (Workspace::new(&self.machine.data_dir)?, SystemTime::now());
            self.checkout(&shown, written_at).write_all(&workspace.tree(), |_| true)?;
            let laid = workspace.into();
            let evidence = self.run_on(attempt, &laid)?;
            if evidence.passed()
                && let Err(error) = self.keep_cache(&laid.workspace, command, &shown, *provided, written_at)
            {
                tracing::warn!(%error, "could not keep `cache` folders");
            }
            return Ok((evidence, Start::Plain));
        }
        // What is kept must not turn a failure without it into a pass.
        let is_cold = self.assignment.cold || self.machine.history.has_failed_cold(key);
        let warm = cache.filter(|_| !is_cold).map(|cache| self.lay_warm(cache, command, &shown));
        let (laid, start) = match warm.transpose()?.flatten() {
            Some(laid) => (laid, Start::Warm),
            // What a `clean` one leaves is found by reading its whole tree. And a mark for a file that only a
            // kept tree has would hide an output at that path.
            None if is_cold || command.clean || !provided.outputs.is_empty() => {
                (self.check_out(&shown, |_| true)?.into(), Start::Plain)
            }
            None => (self.lay(&shown, provided.layer)?, Start::Plain),
        };
        Ok((self.run_on(attempt, &laid)?, start))
    }

    fn run_on(&self, attempt: &Attempt<'_>, laid: &Laid) -> Result<Evidence, GitError> {
        let (git, started) =
            (attempt.command.git.then(|| self.git_folder(attempt.command)).transpose()?, Instant::now());
        let evidence = self.run_and_read(attempt, laid, git.as_ref());
        let kept = laid.kept.iter().chain(attempt.provided.kept()).chain(&git);
        self.confirm_whole(kept, evidence.as_ref().is_ok_and(Evidence::passed), started.elapsed())?;
        // Its report may have gone with its folder.
        if evidence.as_ref().is_ok_and(Evidence::ran) && !laid.workspace.tree().is_dir() {
            return Ok(self.evidence(Ran::silent(Ending::NotRun(folders::VANISHED.into()))));
        }
        evidence
    }

    fn run_and_read(
        &self,
        attempt: &Attempt<'_>,
        laid: &Laid,
        git: Option<&Kept>,
    ) -> Result<Evidence, GitError> {
        let (Attempt { command, files, provided, bundle, .. }, workspace) = (attempt, &laid.workspace);
        let (Provided { tools, layer, outputs }, sandbox) = (*provided, &self.machine.sandbox);
        // Without a sandbox a tree has no fixed path, so no layer can move: each run has its own `setup`.
        if let Some(spec) = self.assignment.job.layer.as_ref().filter(|_| !sandbox.isolates()) {
            let setup = self.run_setup(spec, tools, workspace)?;
            if setup.ending != Ending::Exited(0) {
                return Ok(self.evidence(Ran {
                    ending: Ending::NotRun("`setup` failed in its folder".into()),
                    ..setup
                }));
            }
            folders::remove_listed(&workspace.tree(), |path| command.reports_to(&path.to_string_lossy()))?;
        }
        let git = git.map(|kept| kept.path().join(GIT_PARENT));
        let git = git.as_deref();
        let before = command.clean.then(|| status::untracked(&workspace.tree(), files));

        let key = bundle.as_ref().and_then(|bundle| bundle.key.as_ref());
        let reads_output = key.is_some() || matches!(command.report, Some(Report::Output { .. }));
        let Command { run, mut env, timeout, .. } = self.with_hints(command, workspace)?;
        match command.diff.as_ref().map(|diff| self.describe_change(diff, files, workspace)).transpose()? {
            Some(Err(why)) => return Ok(self.evidence(Ran::silent(Ending::Unready(why.to_string())))),
            variables => env.extend(variables.into_iter().flatten().flatten()),
        }
        let beneath: Vec<PathBuf> = provided.output_trees().chain(laid.beneath.iter().cloned()).collect();
        let launch = Launch::new(&run, timeout, workspace, &self.assignment.cancel);
        let mut launch = Launch {
            shell: command.shell,
            dir: command.dir.as_deref(),
            env,
            beneath: &beneath,
            is_stale: &|path| command.reports_to(&path.to_string_lossy()),
            git,
            prefixes: &tools.prefixes,
            services: command.services.iter().map(services::for_sandbox).collect(),
            keeps_output: reads_output.then_some(MAX_REPORT_BYTES),
            stdio: self.stdio,
            log: if bundle.is_some() { launch.log } else { self.assignment.log.clone() },
            asked_at: self.assignment.asked_at,
            ..launch
        };
        // A warm build leaves in its `cache` folders what is up to date there, and that may be an output.
        if !sandbox.isolates() || (command.outputs.is_some() && laid.is_warm) {
            launch = launch.flattened()?;
        }
        let mut ran = self.launch(Launch { layer: layer.map(Layer::path), ..launch })?;
        let output = ran.output.take();

        let mut evidence = services::account_for(&command.services, ran, |ran| self.evidence(ran));
        if let Some(patterns) = command.artifacts.as_ref().filter(|_| evidence.ran()) {
            keep_artifacts(&mut evidence, patterns, &workspace.tree(), files)?;
        }
        if !matches!(evidence.ending, Ending::Exited(_)) {
            return Ok(evidence);
        }
        let installed = layer.map_or(workspace.root(), Layer::path);
        self.read_results(&mut evidence, output.as_deref(), workspace, installed, files, key);
        let layer_tree = layer.map(|layer| layer.path().join("tree"));
        if let Some(before) = before {
            folders::open_up(&workspace.tree());
            let found =
                status::changes(&self.repo, &workspace.tree(), files, &laid.beneath, layer_tree.as_deref())?;
            let is_given = |path: &RepoPath| {
                before.contains(path)
                    || (git.is_some() && path.starts_with(".git/"))
                    || outputs.iter().any(|outputs| outputs.has(path))
            };
            let is_asked_for = |path: &RepoPath| {
                let mut kept = command.outputs.iter().chain(&command.artifacts);
                command.reports_to(path) || (!files.has(path.as_bytes()) && kept.any(|it| it.matches(path)))
            };
            evidence.leftovers =
                found.into_iter().filter(|path| !is_asked_for(path) && !is_given(path)).collect();
        }
        if let Some(patterns) = command.outputs.as_ref().filter(|_| evidence.passed()) {
            folders::open_up(&workspace.tree());
            let given: Vec<PathBuf> = provided.output_trees().chain(layer_tree).collect();
            let collected = self.collect_outputs(patterns, &workspace.tree(), files, &given)?;
            evidence.lacks_outputs = collected.is_none();
            attempt.collected.set(collected);
        }
        Ok(evidence)
    }

    fn git_folder(&self, command: &Command) -> Result<Kept, GitError> {
        let base = command.diff.as_ref().map(|diff| diff.base);
        let cold = self.assignment.cold.then_some(self.machine.started);
        let name = Digest::of(&(&self.assignment.source.identity, self.own_commit(), base, cold, &*BOOT));
        let store = stores::GITS.within(&self.machine.data_dir);
        store.open_or_build(&name, &self.assignment.cancel, |folder| {
            fs::create_dir(folder.join(GIT_PARENT))?;
            export_git(&self.repo, self.own_commit(), base, &folder.join(GIT_PARENT))
        })
    }
}

/// A committed report must not pass for one that the run wrote.
pub(super) fn without_reports(mut files: Listing, command: &Command) -> Listing {
    if matches!(command.report, Some(Report::Junit(_))) {
        let stale: Vec<_> =
            files.iter().filter(|(path, _)| command.reports_to(&RepoPath::from_git(path))).collect();
        stale.iter().for_each(|(path, _)| files.remove(path));
    }
    files
}
