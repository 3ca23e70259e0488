//! What a build leaves for the jobs that need it. Outputs are kept for the very inputs that gave them, and a
//! job that finds none runs the build itself: so each tree, and each machine, has its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mergegate_core::{Digest, RepoPath};
use mergegate_git::{GitError, Listing, folders_above};
use mergegate_policy::{Build, Job, Patterns};
use mergegate_reports::Sign;
use mergegate_sandbox::folders::Scratch;
use mergegate_sandbox::store::{BOOT, Kept};
use mergegate_sandbox::{Ending, Ran};
use sha2::{Digest as _, Sha256};

use super::history::today;
use super::{IfKept, JobRun};
use crate::evidence::Evidence;
use crate::stores;
use crate::written::{matching, name_of};

const MANIFEST: &str = "manifest.json";

pub(super) struct Outputs {
    pub(super) kept: Kept,
    built_at: SystemTime,
    /// Names the content and mode at each path.
    files: BTreeMap<RepoPath, Digest>,
}

impl Outputs {
    /// One that lacks a part is discarded.
    fn of(kept: Kept) -> io::Result<Self> {
        let file = kept.path().join(MANIFEST);
        let read = || {
            Ok::<_, io::Error>((fs::metadata(&file)?.modified()?, serde_json::from_slice(&fs::read(&file)?)?))
        };
        let (built_at, files) = read().inspect_err(|_| kept.discard())?;
        Ok(Self { kept, built_at, files })
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.kept.path().join("tree")
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.files)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }
}

impl JobRun<'_> {
    fn name_of_outputs(key: &Digest) -> Digest {
        Digest::of(&(key, today(), &*BOOT))
    }

    fn any_outputs(&self, key: &Digest) -> Option<Outputs> {
        Outputs::of(stores::OUTPUTS.within(&self.machine.data_dir).open(&Self::name_of_outputs(key))?).ok()
    }

    /// Those of a passing run with these inputs.
    pub(super) fn outputs(&self, key: &Digest) -> Option<Outputs> {
        let may_be_older = !self.assignment.fresh && self.machine.sandbox.isolates();
        self.any_outputs(key).filter(|outputs| may_be_older || outputs.built_at >= self.machine.started)
    }

    pub(super) fn discard_outputs(&self, key: &Digest) {
        self.any_outputs(key).into_iter().for_each(|outputs| outputs.kept.discard());
    }

    /// Copies what a run has written to `tree` into a new folder. `None` if that is nothing.
    /// `beneath` are the folders whose files the run was given, and which may have been copied into `tree`.
    pub(super) fn collect_outputs(
        &self,
        patterns: &Patterns,
        tree: &Path,
        tracked: &Listing,
        beneath: &[PathBuf],
    ) -> io::Result<Option<Scratch>> {
        let (scratch, mut files) = (Scratch::new(&self.machine.data_dir)?, BTreeMap::new());
        let state = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            Some(fs::read_link(path).map_err(|_| (file.len(), file.mtime(), file.mtime_nsec())))
        };
        for path in matching(tree, patterns) {
            let path = path?;
            let (bytes, source) = (path.as_os_str().as_bytes(), tree.join(&path));
            let hides =
                tracked.has(bytes) || folders_above(bytes).any(|folder| tracked.get(folder).is_some());
            if !hides && !beneath.iter().any(|folder| state(folder.join(&path)) == state(source.clone())) {
                files.insert(name_of(&path), copy(&source, &scratch.path().join("new/tree").join(&path))?);
            }
        }
        if files.is_empty() {
            return Ok(None);
        }
        fs::write(scratch.path().join("new").join(MANIFEST), serde_json::to_vec(&files)?)?;
        Ok(Some(scratch))
    }

    pub(super) fn keep_outputs(&self, key: &Digest, collected: &Scratch) -> io::Result<Outputs> {
        self.discard_outputs(key);
        let store = stores::OUTPUTS.within(&self.machine.data_dir);
        Outputs::of(store.put(&Self::name_of_outputs(key), &collected.path().join("new"))?)
    }

    /// Gets the outputs of the job's builds. Without `may_work`, `None` unless all of them are kept.
    pub(super) fn given_outputs(&self, may_work: bool) -> Result<IfKept<Vec<Outputs>, Evidence>, GitError> {
        let (builds, mut given) = (&self.assignment.job.builds, Vec::<Outputs>::new());
        for Build { job, given: needed } in builds {
            let mut assignment = self.assignment.clone();
            assignment.job = job.clone();
            let run = JobRun::new(self.machine, &assignment)?;
            let needed_outputs: Vec<&Outputs> = needed.iter().filter_map(|at| given.get(*at)).collect();
            let outputs = match run.until_undisturbed(|| run.build(&needed_outputs, may_work))? {
                Ok(Some(outputs)) => outputs,
                Ok(None) => return Ok(Ok(None)),
                Err(evidence) => return Ok(Err(self.without_build(job, *evidence).into())),
            };
            for (_, (other, rival)) in
                given.iter().zip(builds).enumerate().filter(|(at, _)| !needed.contains(at))
            {
                let differs = |(path, content): &(&RepoPath, &Digest)| {
                    other.files.get(*path).is_some_and(|it| it != *content)
                };
                if let Some((path, _)) = outputs.files.iter().find(differs) {
                    let why = format!("`outputs`: both `{}` and `{}` wrote `{path}`", rival.job.id, job.id);
                    return Ok(Err(self.evidence(Ran::silent(Ending::Unready(why))).into()));
                }
            }
            given.push(outputs);
        }
        Ok(Ok(Some(given)))
    }

    /// A build that fails counts as this job's failure to compile.
    fn without_build(&self, build: &Job, evidence: Evidence) -> Evidence {
        let why = evidence.why_not_passed().map(|cause| format!(": {cause}")).unwrap_or_default();
        let why = format!("`{}`, whose outputs it needs, did not pass on its tree{why}", build.id);
        let ending = if evidence.ran() { Ending::Unready(why) } else { Ending::NotRun(why) };
        let mut own = self.evidence(Ran { log: evidence.log, notes: evidence.notes, ..Ran::silent(ending) });
        own.signs.extend(own.ran().then_some(Sign::FailedToCompile));
        own
    }
}

/// A link stays a link. Returns a name for its content and mode.
fn copy(source: &Path, target: &Path) -> io::Result<Digest> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    if let Ok(link) = fs::read_link(source) {
        symlink(&link, target)?;
        return Ok(Digest::of(&("link", link.as_os_str().as_bytes())));
    }
    fs::copy(source, target)?;
    let (mut file, mut hash, mut buffer) = (File::open(target)?, Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = io::Read::read(&mut file, &mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(Digest::of(&(file.metadata()?.mode(), hash.finalize().as_slice())))
}
