//! What a build leaves for the jobs that need it. Outputs are kept for the very inputs that gave them, and a
//! job that finds none runs the build itself: so each tree, and each machine, has its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mergegate_core::{Digest, RepoPath};
use mergegate_git::{GitError, Listing, Mode, folders_above, status};
use mergegate_policy::{Build, Job, Patterns};
use mergegate_reports::Sign;
use mergegate_sandbox::folders::{Scratch, open_up};
use mergegate_sandbox::store::{BOOT, Kept};
use mergegate_sandbox::{Ending, Limit, Ran};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::history::today;
use super::layers::Layer;
use super::{IfKept, JobRun};
use crate::evidence::{BadOutputs, Evidence};
use crate::stores;
use crate::written::{matching, name_of};

const MANIFEST: &str = "manifest.json";

pub(super) struct Outputs {
    pub(super) kept: Kept,
    built_at: SystemTime,
    manifest: Manifest,
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// Names the content and mode at each path.
    files: BTreeMap<RepoPath, Digest>,
    /// Outputs that the build was given, and took away.
    removed: BTreeSet<RepoPath>,
}

/// Those of the outputs that a later build took away.
pub(super) fn removed_from<'a>(given: &[&'a Outputs]) -> BTreeSet<&'a RepoPath> {
    given.iter().fold(BTreeSet::new(), |mut removed, outputs| {
        removed.retain(|path| !outputs.has(path));
        removed.extend(&outputs.manifest.removed);
        removed
    })
}

impl Outputs {
    /// One that lacks a part is discarded.
    fn of(kept: Kept) -> io::Result<Self> {
        let (manifest, built_at) = (kept.read(MANIFEST)?, kept.written_at(MANIFEST)?);
        Ok(Self { kept, built_at, manifest })
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.kept.path().join("tree")
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.manifest)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.manifest.files.contains_key(path)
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

    /// Copies what a passing run has written into a new folder, or notes in `evidence` why it cannot.
    /// `tree` must hold all but the layer, with no overlay beneath.
    pub(super) fn collect_outputs(
        &self,
        evidence: &mut Evidence,
        patterns: &Patterns,
        tree: &Path,
        tracked: &Listing,
        layer: Option<&Layer>,
        given: &[&Outputs],
    ) -> Result<Option<Scratch>, GitError> {
        open_up(tree);
        let beneath = Vec::from_iter(
            given.iter().map(|outputs| outputs.tree()).chain(layer.map(|it| it.path().join("tree"))),
        );
        let state = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            Some(fs::read_link(path).map_err(|_| (file.len(), file.mtime(), file.mtime_nsec())))
        };
        let mut paths = matching(tree, patterns).collect::<io::Result<Vec<PathBuf>>>()?;
        paths.retain(|path| {
            let own = state(tree.join(path));
            tracked.get(path.as_os_str().as_bytes()).is_none()
                && beneath.iter().all(|it| state(it.join(path)) != own)
        });
        let given = given.iter().flat_map(|outputs| outputs.manifest.files.keys());
        let is_gone =
            |path: &&RepoPath| patterns.matches(path) && tree.join(path.as_str()).symlink_metadata().is_err();
        let mut manifest =
            Manifest { removed: given.filter(is_gone).cloned().collect(), ..Manifest::default() };

        let shadowed = self.shadowed(patterns, &paths, tree, tracked)?;
        // Hard links and holes take no room in the tree, but would in a copy.
        let size: u64 = paths
            .iter()
            .flat_map(|path| tree.join(path).symlink_metadata())
            .map(|file| file.len())
            .fold(0, u64::saturating_add);
        let limit = self.machine.sandbox.limits().disk.as_u64();
        if !shadowed.is_empty() {
            evidence.bad_outputs = Some(BadOutputs::Tracked(shadowed));
        } else if paths.is_empty() && manifest.removed.is_empty() {
            evidence.bad_outputs = Some(BadOutputs::Missing);
        } else if size > limit {
            evidence.ending = Ending::Stopped(Limit::Disk(limit));
        }
        if !evidence.passed() {
            return Ok(None);
        }
        let scratch = Scratch::new(&self.machine.data_dir)?;
        let (new, copies) = (scratch.path().join("new"), scratch.path().join("new/tree"));
        fs::create_dir_all(&copies)?;
        for path in paths {
            if self.assignment.cancel.is_cancelled() {
                return Err(io::Error::other("the run was cancelled").into());
            }
            manifest.files.insert(name_of(&path), copy(&tree.join(&path), &copies.join(&path))?);
        }
        fs::write(new.join(MANIFEST), serde_json::to_vec(&manifest).map_err(io::Error::from)?)?;
        Ok(Some(scratch))
    }

    /// The paths at which a job would get what is committed, and not what was built.
    fn shadowed(
        &self,
        patterns: &Patterns,
        written: &[PathBuf],
        tree: &Path,
        tracked: &Listing,
    ) -> Result<Vec<RepoPath>, GitError> {
        let is_in_the_way = |path: &&PathBuf| {
            let path = path.as_os_str().as_bytes();
            tracked.has(path) || folders_above(path).any(|folder| tracked.get(folder).is_some())
        };
        let mut shadowed: BTreeSet<RepoPath> =
            written.iter().filter(is_in_the_way).map(|path| name_of(path)).collect();
        let mut has_tracked_outputs = false;
        for (path, entry) in tracked.named() {
            if patterns.matches(&path) {
                has_tracked_outputs = true;
            } else if entry.mode == Mode::Link && patterns.reaches_through(&path) {
                shadowed.insert(path);
            }
        }
        if has_tracked_outputs {
            let changed = status::changes(&self.repo, tree, tracked, &[], None)?.into_iter();
            shadowed.extend(
                changed.filter(|path| patterns.matches(path) && tracked.get(path.as_bytes()).is_some()),
            );
        }
        Ok(Vec::from_iter(shadowed))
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
                    other.manifest.files.get(*path).is_some_and(|it| it != *content)
                };
                if let Some((path, _)) = outputs.manifest.files.iter().find(differs) {
                    let why = format!("`outputs`: both `{}` and `{}` wrote `{path}`", rival.job.id, job.id);
                    return Ok(Err(self.evidence(Ran::silent(Ending::Unready(why))).into()));
                }
            }
            given.push(outputs);
        }
        Ok(Ok(Some(given)))
    }

    /// A build whose command fails counts as this job's failure to compile. With `diff` it may only miss a listed file.
    fn without_build(&self, build: &Job, evidence: Evidence) -> Evidence {
        let why = evidence.why_not_passed().map(|cause| format!(": {cause}")).unwrap_or_default();
        let why = format!("`{}`, whose outputs it needs, did not pass on its tree{why}", build.id);
        let ending = if evidence.ran() { Ending::Unready(why) } else { Ending::NotRun(why) };
        let is_rejected = matches!(evidence.ending, Ending::Exited(1..))
            && build.command.iter().all(|it| it.diff.is_none());
        let mut own = self.evidence(Ran { log: evidence.log, notes: evidence.notes, ..Ran::silent(ending) });
        own.signs.extend(is_rejected.then_some(Sign::FailedToCompile));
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
