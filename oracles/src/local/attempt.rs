//! Runs a job's command as often as it asks for, and gathers the evidence of each run.

use std::fs;
use std::time::{Instant, SystemTime};

use mergegate_core::{CommitId, Digest, RepoPath};
use mergegate_git::{GitError, Listing, export_git, status};
use mergegate_policy::{Command, Report};
use mergegate_sandbox::store::{BOOT, Kept};
use mergegate_sandbox::{Ending, Launch, Ran, Workspace, folders};

use super::JobRun;
use super::history::Inputs;
use super::layers::Layer;
use super::results::{MAX_REPORT_BYTES, withhold};
use super::trees::Laid;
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

/// All that stays the same from one run of a command to the next.
struct Attempt<'a> {
    command: &'a Command,
    files: Listing,
    layer: Option<&'a Layer>,
    bundle: Option<Bundle>,
    /// Names its inputs in the history.
    key: Digest,
}

impl JobRun<'_> {
    /// The inner error says why the sealed bundle cannot be had.
    fn attempt<'a>(
        &self,
        command: &'a Command,
        layer: Option<&'a Layer>,
    ) -> Result<Result<Attempt<'a>, BundleError>, GitError> {
        let (job, source) = (&self.assignment.job, &self.assignment.source);
        let mut files = self.files_after_setup(&job.tree, layer)?;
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
            layer: layer.map(|layer| &*layer.build),
            commit: command.git.then(|| self.own_commit()),
            warmed_by: job.warmth.as_ref().map(|warmth| warmth.branch.as_str()),
            toolchain: &self.machine.sandbox.exact_toolchain_fingerprint(self.assignment.asked_at),
            sandboxed: self.machine.sandbox.isolates(),
        };
        let key = inputs.key();
        for (path, content, executable) in bundle.iter().flat_map(|bundle| &bundle.files) {
            files.put_content(path.as_bytes(), content.clone(), *executable)?;
        }
        Ok(Ok(Attempt { command, files, layer, bundle, key }))
    }

    fn own_commit(&self) -> CommitId {
        self.assignment.job.tree.revision.head
    }

    fn reused(&self, attempt: &Attempt<'_>) -> Option<Evidence> {
        let Attempt { command, files, layer, key, .. } = attempt;
        let may_reuse = !self.assignment.fresh && self.machine.sandbox.isolates();
        let pass = may_reuse.then(|| self.machine.history.pass(key, &self.assignment.job))??;
        let fills = !command.cache.is_empty()
            && self.fills(self.cache(command, *layer).as_ref(), &without_reports(files.clone(), command));
        (!fills).then_some(pass)
    }

    /// An earlier pass on the very same inputs.
    pub(super) fn earlier_pass(&self, command: &Command, layer: Option<&Layer>) -> Option<Evidence> {
        self.reused(&self.attempt(command, layer).ok()?.ok()?)
    }

    pub(super) fn run_command(&self, command: &Command, layer: Option<&Layer>) -> Result<Evidence, GitError> {
        let attempt = match self.attempt(command, layer)? {
            Ok(attempt) => attempt,
            Err(why) => return Ok(self.evidence(Ran::silent(Ending::NotRun(why.to_string())))),
        };
        // Another run may have passed while this one waited for its slot.
        if let Some(pass) = self.reused(&attempt) {
            return Ok(pass);
        }
        let (mut passes, mut failures) = (0, 0);
        loop {
            let (mut evidence, start) = self.run_once(&attempt)?;
            let passed = evidence.passed();
            *(if passed { &mut passes } else { &mut failures }) += 1;
            evidence.runs = passes + failures;
            if evidence.ran() {
                evidence.flaky = self.note(&attempt, start, passed);
            }
            if !evidence.ran() || passes >= command.repeat || failures > command.retries {
                evidence.flaky |= evidence.ran() && passes > 0 && failures > 0;
                evidence.duration = self.started.elapsed();
                if passed && !evidence.flaky && self.machine.sandbox.isolates() {
                    self.machine.history.keep_pass(&attempt.key, &evidence);
                }
                return Ok(evidence);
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
        let Attempt { command, files, layer, key, .. } = attempt;
        let shown = without_reports(files.clone(), command);
        let cache = self.cache(command, *layer);
        if self.fills(cache.as_ref(), &shown) {
            let (workspace, written_at) = (Workspace::new(&self.machine.data_dir)?, SystemTime::now());
            self.checkout(&shown, written_at).write_all(&workspace.tree(), |_| true)?;
            let laid = workspace.into();
            let evidence = self.run_on(attempt, &laid)?;
            if evidence.passed()
                && let Err(error) = self.keep_cache(&laid.workspace, command, &shown, *layer, written_at)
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
            // What a `clean` one leaves is found by reading its whole tree.
            None if is_cold || command.clean => (self.check_out(&shown, |_| true)?.into(), Start::Plain),
            None => (self.lay(&shown, *layer)?, Start::Plain),
        };
        Ok((self.run_on(attempt, &laid)?, start))
    }

    fn run_on(&self, attempt: &Attempt<'_>, laid: &Laid) -> Result<Evidence, GitError> {
        let (git, started) = (attempt.command.git.then(|| self.git_folder()).transpose()?, Instant::now());
        let evidence = self.run_and_read(attempt, laid, git.as_ref());
        let kept = laid.kept.iter().chain(attempt.layer.map(|layer| &layer.kept)).chain(&git);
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
        let (Attempt { command, files, layer, bundle, .. }, workspace) = (attempt, &laid.workspace);
        // Without a sandbox a tree has no fixed path, so no layer can move: each run has its own `setup`.
        if let Some(spec) = self.assignment.job.layer.as_ref().filter(|_| !self.machine.sandbox.isolates()) {
            let setup = self.run_setup(spec, workspace)?;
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
        let Command { run, env, timeout, .. } = self.with_hints(command, workspace)?;
        let launch = Launch::new(&run, timeout, workspace, &self.assignment.cancel);
        let launch = Launch {
            env,
            layer: layer.map(Layer::path),
            beneath: &laid.beneath,
            is_stale: &|path| command.reports_to(&path.to_string_lossy()),
            git,
            keeps_output: reads_output.then_some(MAX_REPORT_BYTES),
            log: if bundle.is_some() { launch.log } else { self.assignment.log.clone() },
            asked_at: self.assignment.asked_at,
            ..launch
        };
        let mut ran = self.launch(launch)?;
        let output = ran.output.take();

        let mut evidence = self.evidence(ran);
        if let Ending::Exited(code) = evidence.ending {
            self.read_results(&mut evidence, code, output.as_deref(), workspace, files, key);
            if let Some(before) = before {
                folders::open_up(&workspace.tree());
                let given = layer.map(|layer| layer.path().join("tree"));
                let found =
                    status::changes(&self.repo, &workspace.tree(), files, &laid.beneath, given.as_deref())?
                        .into_iter();
                let is_given =
                    |path: &RepoPath| before.contains(path) || (git.is_some() && path.starts_with(".git/"));
                evidence.leftovers =
                    found.filter(|path| !command.reports_to(path) && !is_given(path)).collect();
            }
        }
        Ok(evidence)
    }

    fn git_folder(&self) -> Result<Kept, GitError> {
        let cold = self.assignment.cold.then_some(self.machine.started);
        let name = Digest::of(&(&self.assignment.source.identity, self.own_commit(), cold, &*BOOT));
        let store = stores::GITS.within(&self.machine.data_dir);
        store.open_or_build(&name, &self.assignment.cancel, |folder| {
            fs::create_dir(folder.join(GIT_PARENT))?;
            export_git(&self.repo, self.own_commit(), &folder.join(GIT_PARENT))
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
