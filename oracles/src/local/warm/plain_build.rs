//! Starts a run with a fault from what the same tests compiled with no fault, so that only the fault is compiled.
//!
//! A change's own code has made such a build. So it serves only runs that are meant to fail, and goes with its executor.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mergegate_core::Digest;
use mergegate_git::{GitError, Listing};
use mergegate_policy::{Command, PlainRun};
use mergegate_sandbox::folders::{self, Scratch};
use mergegate_sandbox::store::{Kept, Store};
use mergegate_sandbox::{LiveLog, Workspace};

use super::{cargo, go, move_folder};
use crate::local::JobRun;
use crate::local::attempt::Attempt;
use crate::local::trees::Laid;
use crate::stores;

/// The builds of one executor.
pub(in crate::local) struct PlainBuilds {
    data_dir: PathBuf,
    /// Starts their names.
    owner: String,
    most: usize,
}

impl PlainBuilds {
    /// Each slot may work for another change, which has a build with its own tests and one with the base's.
    pub(in crate::local) fn new(data_dir: &Path, slots: usize) -> Self {
        Self {
            data_dir: data_dir.to_owned(),
            owner: uuid::Uuid::new_v4().simple().to_string(),
            most: slots * 2,
        }
    }

    fn store(&self) -> Store<'_> {
        stores::BUILDS.within(&self.data_dir)
    }

    fn keep_latest(&self, count: usize) {
        let own = self.store().names().into_iter().filter(|(name, _)| name.starts_with(&self.owner));
        own.skip(count).for_each(|(name, _)| self.store().remove_unless_in_use(&name));
    }
}

impl Drop for PlainBuilds {
    fn drop(&mut self) {
        self.keep_latest(0);
    }
}

impl JobRun<'_> {
    /// With the name of its build.
    fn plain_run(&self, attempt: &Attempt<'_>) -> Option<(&PlainRun, String)> {
        let (job, sandbox) = (&self.assignment.job, &self.machine.sandbox);
        let plain = job.plain_run.as_ref().filter(|_| sandbox.isolates() && self.stdio.is_none())?;
        let Command { dir, shell, env, .. } = attempt.command;
        let given = (attempt.provided.layer.map(|layer| &layer.build), attempt.provided.digest());
        let run = (&self.assignment.source.identity, job.id.rule(), &plain.tree, dir, shell, env);
        let digest = Digest::of(&(run, given, sandbox.toolchain_fingerprint()));
        Some((plain, format!("{}-{digest}", self.machine.plain_builds.owner)))
    }

    /// `None` where the run has to start cold.
    pub(in crate::local) fn lay_over_plain_build(
        &self,
        attempt: &Attempt<'_>,
        files: &Listing,
    ) -> Result<Option<Laid>, GitError> {
        let Some(kept) = self.plain_build(attempt)? else { return Ok(None) };
        let home = Some(kept.path().join("home")).filter(|home| home.is_dir());
        let laid = if kept.path().join("built").is_dir() {
            let cache = self.read_cache(kept, attempt.command, attempt.provided);
            cache.map(|cache| self.lay_warm(cache, attempt.command, files)).transpose()?.flatten()
        } else if home.is_some() {
            // Go goes by content, so its cache fits any tree.
            let mut laid = self.lay_cold(attempt, files)?;
            laid.kept.push(kept);
            Some(laid)
        } else {
            None
        };
        Ok(laid.map(|laid| Laid { home, ..laid }))
    }

    /// Where the plain run was reused or went to another worker, the first fault makes it again.
    fn plain_build(&self, attempt: &Attempt<'_>) -> Result<Option<Kept>, GitError> {
        let (job, store) = (&self.assignment.job, self.machine.plain_builds.store());
        let Some((plain, name)) = self.plain_run(attempt).filter(|_| job.is_meant_to_fail()) else {
            return Ok(None);
        };
        let kept = store.open(&name);
        if kept.is_some() || job.tree.planted.is_empty() {
            return Ok(kept);
        }
        let _turn = store.lock_for_building(&name, plain.timeout, &self.assignment.cancel, |_| {})?;
        if let kept @ Some(_) = store.open(&name) {
            return Ok(kept);
        }
        let mut assignment = self.assignment.clone();
        (assignment.job.tree, assignment.log) = (plain.tree.clone(), LiveLog::default());
        let command = Command { timeout: plain.timeout, ..attempt.command.clone() };
        let run = JobRun::new(self.machine, &assignment)?;
        if let Ok(attempt) = run.attempt(&command, attempt.provided)? {
            run.until_undisturbed(|| run.run_once(&attempt))?;
        }
        Ok(store.open(&name))
    }

    /// If this was a plain run, whose tree is no younger than `written_at`. A build with nothing in it is kept too, so
    /// that no fault makes it again.
    pub(in crate::local) fn keep_plain_build(
        &self,
        attempt: &Attempt<'_>,
        workspace: &Workspace,
        files: &Listing,
        written_at: SystemTime,
    ) -> Result<(), GitError> {
        let is_this_run = |(plain, _): &(&PlainRun, String)| plain.tree == self.assignment.job.tree;
        let Some((_, name)) = self.plain_run(attempt).filter(is_this_run) else { return Ok(()) };
        let scratch = Scratch::new(&self.machine.data_dir)?;
        let folder = scratch.path().join("build");
        fs::create_dir(&folder)?;
        folders::open_up(&workspace.tree());
        let mut built = cargo::Targets::find(&workspace.tree()).into_roots();
        built.extend(attempt.command.cache.iter().map(PathBuf::from));
        if !built.is_empty() {
            self.pack(&folder, workspace, &built, attempt.command, files, written_at)?;
        }
        folders::open_up(&workspace.home());
        if move_folder(&workspace.home(), &folder.join("home"), Path::new(go::USUAL_CACHE))? {
            go::expire_tests(&folder.join("home").join(go::USUAL_CACHE))?;
        }
        let builds = &self.machine.plain_builds;
        builds.store().put(&name, &folder)?;
        builds.keep_latest(builds.most);
        Ok(())
    }
}
