//! Starts an oracle's `cache` folders from the trusted branch's last run.
//!
//! Build tools go by file times, and never notice what is gone. So the folders come with the very tree
//! that they were built from, and what differs from it decides how far they can be believed.

mod cargo;
mod go;
mod habits;
mod plain_build;
mod start;

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use mergegate_core::{Digest, RepoPath};
use mergegate_git::{GitError, Listing};
use mergegate_policy::{Command, Fills, TreeSpec, task_id_of};
use mergegate_sandbox::Workspace;
use mergegate_sandbox::folders::{self, Scratch};
use mergegate_sandbox::store::{BOOT, Kept};

use self::habits::Habits;
pub(super) use self::plain_build::PlainBuilds;
use self::start::Start;
use super::JobRun;
use super::attempt::{Provided, without_reports};
use super::trees::Laid;
use crate::stores;

/// `built` and `tree`, and the files in the latter.
pub(super) struct Cache {
    kept: Kept,
    files: Listing,
    habits: Habits,
}

impl JobRun<'_> {
    fn cache_family(&self, command: &Command, provided: Provided<'_>) -> Option<String> {
        let warmth = self.assignment.job.warmth.as_ref().filter(|_| self.machine.sandbox.isolates())?;
        let Command { run, dir, shell, env, cache, .. } = command;
        let inputs = self.assignment.job.tree.view.as_ref().map(|view| &view.inputs);
        let built_with = (
            run,
            inputs,
            dir,
            shell,
            env,
            cache,
            provided.layer.map(|layer| &layer.build),
            provided.digest(),
        );
        let machine = (self.machine.sandbox.toolchain_fingerprint(), &*BOOT);
        Some(
            Digest::of(&(&self.assignment.source.identity, &warmth.branch, built_with, machine))[..32]
                .to_owned(),
        )
    }

    /// Newest first.
    fn caches_of(&self, family: &str) -> Vec<String> {
        let names = stores::CACHES.within(&self.machine.data_dir).names().into_iter().map(|(name, _)| name);
        let mut names: Vec<String> = names.filter(|name| name.starts_with(family)).collect();
        names.sort_by(|one, other| other.cmp(one));
        names
    }

    pub(super) fn cache(&self, command: &Command, provided: Provided<'_>) -> Option<Cache> {
        let name = self.caches_of(&self.cache_family(command, provided)?).into_iter().next()?;
        self.read_cache(stores::CACHES.within(&self.machine.data_dir).open(&name)?, command, provided)
    }

    fn read_cache(&self, kept: Kept, command: &Command, provided: Provided<'_>) -> Option<Cache> {
        let (spec, digest, habits): (TreeSpec, String, Habits) =
            serde_json::from_slice(&fs::read(kept.path().join("tree.json")).ok()?).ok()?;
        let files = without_reports(self.files_after_setup(&spec, provided.layer).ok()?, command);
        // After the clock has been set back, a changed file would look older than what was built.
        let is_in_the_past =
            fs::metadata(kept.path().join("tree.json")).ok()?.modified().ok()? < SystemTime::now();
        (is_in_the_past && files.digest().ok()? == digest).then_some(Cache { kept, files, habits })
    }

    /// Whether this job's run, if it passes, gives the folders that later ones start from.
    pub(super) fn fills(&self, cache: Option<&Cache>, files: &Listing) -> bool {
        match self
            .assignment
            .job
            .warmth
            .as_ref()
            .filter(|_| self.machine.sandbox.isolates())
            .map(|warmth| warmth.fills)
        {
            Some(Fills::IfEmpty) => cache.is_none(),
            Some(Fills::IfOutdated) => cache.is_none_or(|cache| !differences(cache, files).is_empty()),
            Some(Fills::Never) | None => false,
        }
    }

    /// `None` where the run has to start cold.
    pub(super) fn lay_warm(
        &self,
        cache: Cache,
        command: &Command,
        files: &Listing,
    ) -> Result<Option<Laid>, GitError> {
        let start = differences(&cache, files)
            .iter()
            .map(|path| Start::after(path, &cache.habits, &cache.files, files))
            .max();
        let changed = files.differences(&cache.files);
        // A `clean` oracle's tree is read whole afterwards, and a task's file that is gone cannot be laid over.
        let needs_whole_tree = command.clean || changed.iter().any(|path| files.get(path).is_none());
        let (built, tree) = (cache.kept.path().join("built"), cache.kept.path().join("tree"));
        let (workspace, beneath) = match start.unwrap_or(Start::Incremental) {
            Start::Cold => return Ok(None),
            Start::Incremental if !needs_whole_tree => {
                let workspace = Workspace::new(&self.machine.data_dir)?;
                self.checkout(files, SystemTime::now()).write_only(&workspace.tree(), &changed)?;
                (workspace, vec![tree, built])
            }
            Start::Incremental | Start::Touched => (self.check_out(files, |_| true)?, vec![built]),
        };
        Ok(Some(Laid { beneath, kept: vec![cache.kept], ..workspace.into() }))
    }

    /// Keeps the folders of a cold run that passed, whose tree was written at `written_at`.
    pub(super) fn keep_cache(
        &self,
        workspace: &Workspace,
        command: &Command,
        files: &Listing,
        provided: Provided<'_>,
        written_at: SystemTime,
    ) -> Result<(), GitError> {
        let Some(family) = self.cache_family(command, provided) else { return Ok(()) };
        let scratch = Scratch::new(&self.machine.data_dir)?;
        let (folder, names) =
            (scratch.path().join("cache"), command.cache.iter().map(PathBuf::from).collect());
        folders::open_up(&workspace.tree());
        self.pack(&folder, workspace, &names, command, files, written_at)?;

        let (store, older) = (stores::CACHES.within(&self.machine.data_dir), self.caches_of(&family));
        store.put(
            &format!("{family}-{:020}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros()),
            &folder,
        )?;
        older.iter().for_each(|name| store.remove_unless_in_use(name));
        Ok(())
    }

    /// Makes a [`Cache`] in `folder`, of those of the workspace's folders that have these `names`.
    fn pack(
        &self,
        folder: &Path,
        workspace: &Workspace,
        names: &BTreeSet<PathBuf>,
        command: &Command,
        files: &Listing,
        written_at: SystemTime,
    ) -> Result<(), GitError> {
        let built = folder.join("built");
        fs::create_dir_all(&built)?;
        // Sorted, an outer folder comes first and takes the inner ones along.
        for name in names {
            move_folder(&workspace.tree(), &built, name)?;
        }
        let targets = cargo::Targets::find(&built);
        folders::remove_listed(&built, |path| {
            files.has(path.as_os_str().as_bytes())
                || command.reports_to(&path.to_string_lossy())
                || targets.is_leftover(path)
        })?;
        go::expire_all_tests(&built)?;
        let habits = Habits::of(&self.repo, files, command, &built, !targets.is_empty())?;
        self.write_dated(files, &folder.join("tree"), written_at)?;
        let origin = serde_json::to_vec(&(&self.assignment.job.tree, files.digest()?, habits))
            .map_err(io::Error::other)?;
        Ok(fs::write(folder.join("tree.json"), origin)?)
    }
}

/// Returns whether there was one. No link is followed, at any depth.
fn move_folder(from: &Path, to: &Path, name: &Path) -> io::Result<bool> {
    let is_there =
        name.ancestors().all(|path| from.join(path).symlink_metadata().is_ok_and(|it| it.is_dir()));
    if is_there {
        fs::create_dir_all(to.join(name))?;
        fs::rename(from.join(name), to.join(name))?;
    }
    Ok(is_there)
}

/// Leaves out task files, which come and go on the trusted branch and are no part of a build.
fn differences(cache: &Cache, files: &Listing) -> Vec<Vec<u8>> {
    let mut paths = files.differences(&cache.files);
    paths.retain(|path| task_id_of(&RepoPath::from_git(path)).is_none());
    paths
}
