//! One run of a job's command on a fresh tree, and its evidence.

use std::fs;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use mergegate_core::{Digest, RepoPath};
use mergegate_git::{GitError, Listing, Mode, export_git, folders_above, status};
use mergegate_policy::{Command, Report};
use mergegate_sandbox::store::{BOOT, Kept};
use mergegate_sandbox::{Ending, Launch, Ran, Workspace, folders};

use super::artifacts::keep_artifacts;
use super::attempt::{Attempt, Provided, Start, without_reports};
use super::layers::Layer;
use super::outputs::removed_from;
use super::results::{MAX_REPORT_BYTES, withhold};
use super::trees::Laid;
use super::{JobRun, services};
use crate::evidence::Evidence;
use crate::stores;
use crate::written::name_of;

/// Within a kept folder, the one that holds nothing but `.git`.
const GIT_PARENT: &str = "repository";

impl JobRun<'_> {
    pub(super) fn run_once(&self, attempt: &Attempt<'_>) -> Result<(Evidence, Start), GitError> {
        let run = self.run_in_fresh_tree(attempt);
        if attempt.bundle.is_none() {
            return run;
        }
        let not_run = |_| (self.evidence(Ran::silent(Ending::NotRun(String::new()))), Start::Plain);
        let (evidence, start) = run.unwrap_or_else(not_run);
        Ok((withhold(evidence), start))
    }

    fn run_in_fresh_tree(&self, attempt: &Attempt<'_>) -> Result<(Evidence, Start), GitError> {
        let Attempt { command, files, provided, .. } = attempt;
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
        let warm = cache.filter(|_| !self.must_start_cold(attempt));
        let warm = match warm.map(|cache| self.lay_warm(cache, command, &shown)).transpose()?.flatten() {
            None => self.lay_over_plain_build(attempt, &shown)?,
            warm => warm,
        };
        if let Some(laid) = warm {
            return Ok((self.run_on(attempt, &laid)?, Start::Warm));
        }
        let (laid, written_at) = (self.lay_cold(attempt, &shown)?, SystemTime::now());
        let evidence = self.run_on(attempt, &laid)?;
        if evidence.ran()
            && let Err(error) = self.keep_plain_build(attempt, &laid.workspace, &shown, written_at)
        {
            tracing::warn!(%error, "could not keep a build for the runs with faults");
        }
        Ok((evidence, Start::Plain))
    }

    /// What is kept must not turn a failure without it into a pass.
    fn must_start_cold(&self, attempt: &Attempt<'_>) -> bool {
        self.assignment.cold || self.machine.history.has_failed_cold(&attempt.key)
    }

    /// With nothing built in it.
    pub(super) fn lay_cold(&self, attempt: &Attempt<'_>, files: &Listing) -> Result<Laid, GitError> {
        let Attempt { command, provided, .. } = attempt;
        // What a build or a `clean` oracle leaves is found by reading its whole tree. And a mark for a file
        // that only a kept tree has would hide an output at that path.
        let needs_whole_tree = command.clean || command.outputs.is_some() || !provided.outputs.is_empty();
        if needs_whole_tree || self.must_start_cold(attempt) {
            return Ok(self.check_out(files, |_| true)?.into());
        }
        self.lay(files, provided.layer)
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
        let layer_tree = layer.map(|layer| layer.path().join("tree"));
        let trees = || provided.output_trees().chain(layer_tree.clone()).chain([workspace.tree()]);
        // Its command would never start, and that must not pass for a failure of the command.
        if let Some(dir) = command.dir.as_ref().filter(|dir| !may_have_folder(files, trees(), dir)) {
            let why = format!("its `dir` is `{dir}`, and the tree has no such folder");
            return Ok(self.evidence(Ran::silent(Ending::Unready(why))));
        }
        let launch = Launch::new(&run, timeout, workspace, &self.assignment.cancel);
        let mut launch = Launch {
            shell: command.shell,
            dir: command.dir.as_deref(),
            env,
            beneath: &beneath,
            beneath_home: laid.home.as_deref(),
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
        // A build's tree is read whole afterwards: it may have left an output as it was, or removed one.
        let removed = removed_from(outputs);
        if !sandbox.isolates() || command.outputs.is_some() || !removed.is_empty() {
            launch = launch.flattened()?;
        }
        if !removed.is_empty() {
            folders::remove_listed(&workspace.tree(), |path| removed.contains(&name_of(path)))?;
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
            let shown = without_reports(files.clone(), command);
            attempt.collected.set(self.collect_outputs(
                &mut evidence,
                patterns,
                &workspace.tree(),
                &shown,
                layer,
                outputs,
            )?);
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

/// Where a link is on the way, only the sandbox can tell.
fn may_have_folder(files: &Listing, mut trees: impl Iterator<Item = PathBuf>, dir: &str) -> bool {
    let is_link = |path: &[u8]| files.get(path).is_some_and(|entry| entry.mode == Mode::Link);
    let has_it = |tree: PathBuf| tree.join(dir).symlink_metadata().is_ok_and(|it| !it.is_file());
    let is_tracked =
        files.has(dir.as_bytes()) && files.get(dir.as_bytes()).is_none_or(|entry| entry.mode != Mode::File);
    is_tracked || folders_above(dir.as_bytes()).any(is_link) || trees.any(has_it)
}
