//! Builds and keeps what `setup` writes. A finished layer is never written again.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mergegate_policy::{LayerSource, LayerSpec, digest};

use super::JobRun;
use crate::evidence::Ending;
use crate::folders::{self, Scratch, create_private_dir};
use crate::git::{GitError, Listing, folders_above};
use crate::sandbox::{Ran, Workspace};

const SHARED_KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);
const PRIVATE_KEPT_FOR: Duration = Duration::from_secs(2 * 60 * 60);
const NEEDED_WHOLE_TREE: &str = "`setup` failed with only its `inputs`, so it ran on the whole tree, for this commit \
                                 alone. List every file that it reads in `inputs`, and pull requests can share its work.";

/// A folder with `tree` and `home` in it, safe from clean-up while this value lives.
pub(super) struct Layer {
    path: PathBuf,
    _in_use: File,
}

impl Layer {
    fn open(path: &Path) -> Option<Self> {
        let in_use = File::open(path).ok()?;
        in_use.lock_shared().ok()?;
        // Its age only orders the clean-up.
        let _ = in_use.set_modified(SystemTime::now());
        path.is_dir().then(|| Self { path: path.to_owned(), _in_use: in_use })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

struct Candidate<'a> {
    source: &'a LayerSource,
    files: Listing,
    path: PathBuf,
}

impl JobRun<'_> {
    /// The first of the spec's layers that exists or builds, and the last run of `setup`.
    pub(super) fn layer(&self, spec: &LayerSpec) -> Result<(Option<Layer>, Ran), GitError> {
        let candidates =
            spec.sources.iter().map(|source| self.candidate(spec, source)).collect::<Result<Vec<_>, _>>()?;
        let with_note = |candidate: &Candidate<'_>, mut ran: Ran| {
            if candidate.source.inputs.is_none() && candidates.len() > 1 {
                ran.notes.push(NEEDED_WHOLE_TREE.into());
            }
            ran
        };
        if let Some((candidate, layer)) =
            candidates.iter().find_map(|found| Some((found, Layer::open(&found.path)?)))
        {
            return Ok((Some(layer), with_note(candidate, already_built())));
        }
        let mut last = Ran::silent(Ending::Stopped("may not run on this commit".into()));
        for candidate in &candidates {
            last = self.build_once(spec, candidate)?;
            match last.ending {
                Ending::Exited(0) => return Ok((Layer::open(&candidate.path), with_note(candidate, last))),
                Ending::NotRun(_) => break,
                _ => {}
            }
        }
        Ok((None, last))
    }

    fn candidate<'a>(&self, spec: &LayerSpec, source: &'a LayerSource) -> Result<Candidate<'a>, GitError> {
        let files = Listing::assemble(&self.repo, &source.tree)?;
        let seen = files.named().filter(|(path, _)| sees(source, path));
        let seen: Vec<_> = seen.map(|(path, entry)| (path, entry.fingerprint())).collect();
        let owner = (!source.shared).then_some(&source.tree.commit);
        let toolchains = self.machine.sandbox.toolchain_fingerprint();
        let key = digest(&(&self.assignment.source.identity, &spec.run, seen, owner, toolchains));
        let name = format!("{}-{key}", if source.shared { "shared" } else { "private" });
        Ok(Candidate { source, files, path: self.layers_dir().join(name) })
    }

    /// Builds the layer, unless another run that got there first does.
    fn build_once(&self, spec: &LayerSpec, candidate: &Candidate<'_>) -> Result<Ran, GitError> {
        create_private_dir(&self.layers_dir())?;
        let turn_file = candidate.path.with_extension("building");
        let turn = File::create(&turn_file)?;
        while let Err(error) = turn.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(error.into()),
                _ if self.assignment.cancel.is_cancelled() => return Ok(Ran::cancelled()),
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
        let ran = if candidate.path.is_dir() { Ok(already_built()) } else { self.build(spec, candidate) };
        // At worst two runs build the same layer, and the first to finish wins.
        let _ = fs::remove_file(turn_file);
        ran
    }

    fn build(&self, spec: &LayerSpec, candidate: &Candidate<'_>) -> Result<Ran, GitError> {
        self.remove_unused_layers()?;
        let workspace = self.check_out(&candidate.files, |path| sees(candidate.source, path))?;
        let ran = self.run_setup(spec, &workspace)?;
        if ran.ending == Ending::Exited(0) {
            self.keep(&workspace, candidate)?;
        }
        Ok(ran)
    }

    /// Keeps only what `setup` added, so that no tracked file, and no folder of a removed one, lives on.
    fn keep(&self, workspace: &Workspace, candidate: &Candidate<'_>) -> io::Result<()> {
        let tracked: HashSet<&[u8]> =
            candidate.files.iter().flat_map(|(path, _)| folders_above(path).chain([path])).collect();
        folders::open_up(workspace.root());
        folders::remove_listed(&workspace.tree(), |path| tracked.contains(path.as_os_str().as_bytes()))?;
        folders::remove_listed(&workspace.home(), |path| self.machine.sandbox.is_registry_file(path))?;

        let finished = workspace.root().join("layer");
        fs::create_dir(&finished)?;
        fs::rename(workspace.tree(), finished.join("tree"))?;
        fs::rename(workspace.home(), finished.join("home"))?;
        // A layer with a name is trusted to be whole, also after a power cut.
        rustix::fs::syncfs(File::open(&finished)?)?;
        fs::rename(finished, &candidate.path)
            .or_else(|error| if candidate.path.is_dir() { Ok(()) } else { Err(error) })
    }

    fn remove_unused_layers(&self) -> io::Result<()> {
        for (path, idle) in folders::folders_by_age(&self.layers_dir()) {
            let shared = path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"shared"));
            if idle > if shared { SHARED_KEPT_FOR } else { PRIVATE_KEPT_FOR }
                && let Ok(unused) = File::open(&path)
                && unused.try_lock().is_ok()
            {
                fs::rename(&path, Scratch::new(&self.machine.data_dir)?.path().join("layer"))?;
            }
        }
        Ok(())
    }

    fn layers_dir(&self) -> PathBuf {
        self.machine.data_dir.join("layers")
    }
}

fn sees(source: &LayerSource, path: &str) -> bool {
    source.inputs.as_ref().is_none_or(|inputs| inputs.matches(path))
}

fn already_built() -> Ran {
    Ran { log: "The layer was already built.\n".into(), ..Ran::silent(Ending::Exited(0)) }
}
