//! Builds and keeps what `setup` writes. A finished layer is never written again.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use mergegate_policy::{LayerSource, LayerSpec, digest};

use super::JobRun;
use crate::evidence::Ending;
use crate::folders;
use crate::git::{GitError, Listing};
use crate::sandbox::{Ran, Workspace};
use crate::shelf::{Kept, Kind, Shelf};

const NEEDED_WHOLE_TREE: &str = "`setup` failed with only its `inputs`, so it ran on the whole tree, for this commit \
                                 alone. List every file that it reads in `inputs`, and pull requests can share its work.";

/// A folder with `tree` and `home` in it.
pub(super) struct Layer {
    kept: Kept,
    /// Differs for each build, also of the same inputs: `setup` may have installed something newer.
    pub(super) build: String,
}

impl Layer {
    pub(super) fn path(&self) -> &Path {
        self.kept.path()
    }
}

struct Candidate<'a> {
    source: &'a LayerSource,
    files: Listing,
    name: String,
}

impl JobRun<'_> {
    fn layers(&self) -> Shelf<'_> {
        Kind::Layers.within(&self.machine.data_dir)
    }

    fn open_layer(&self, candidate: &Candidate<'_>) -> Option<Layer> {
        let kept = self.layers().open(&candidate.name)?;
        let built_at = fs::metadata(kept.path().join("tree")).ok()?.modified().ok()?;
        Some(Layer { kept, build: digest(&(&candidate.name, built_at)) })
    }

    /// The first of the spec's layers that exists.
    pub(super) fn built_layer(&self, spec: &LayerSpec) -> Result<Option<(Layer, Ran)>, GitError> {
        for source in &spec.sources {
            if let Some(layer) = self.open_layer(&self.candidate(spec, source)?) {
                return Ok(Some((layer, with_note(spec, source, already_built()))));
            }
        }
        Ok(None)
    }

    /// The first of the spec's layers that exists or builds, and the last run of `setup`.
    pub(super) fn layer(&self, spec: &LayerSpec) -> Result<(Option<Layer>, Ran), GitError> {
        if let Some((layer, ran)) = self.built_layer(spec)? {
            return Ok((Some(layer), ran));
        }
        let mut last = Ran::silent(Ending::Stopped("may not run on this commit".into()));
        for source in &spec.sources {
            let candidate = self.candidate(spec, source)?;
            last = self.build_once(spec, &candidate)?;
            match last.ending {
                Ending::Exited(0) => return Ok((self.open_layer(&candidate), with_note(spec, source, last))),
                Ending::NotRun(_) => break,
                _ => {}
            }
        }
        Ok((None, last))
    }

    fn candidate<'a>(&self, spec: &LayerSpec, source: &'a LayerSource) -> Result<Candidate<'a>, GitError> {
        let files = Listing::assemble(&self.repo, &source.tree)?;
        // One that is not shared is for these very files, whichever commit has them.
        let built_from = match source.shared {
            true => digest(
                &files
                    .named()
                    .filter(|(path, _)| sees(source, path))
                    .map(|(path, entry)| (path, entry.fingerprint()))
                    .collect::<Vec<_>>(),
            ),
            false => digest(&(files.digest()?, &source.inputs)),
        };
        let toolchains = self.machine.sandbox.toolchain_fingerprint();
        // With `hosts` in it, no key is that of a layer from before the proxy, which may hold a registry's token.
        let key = digest(&(&self.assignment.source.identity, &spec.run, &spec.hosts, built_from, toolchains));
        Ok(Candidate {
            source,
            files,
            name: format!("{}-{key}", if source.shared { "shared" } else { "private" }),
        })
    }

    /// Builds the layer, unless another run that got there first does.
    fn build_once(&self, spec: &LayerSpec, candidate: &Candidate<'_>) -> Result<Ran, GitError> {
        let turn = format!("{}{}", candidate.name, if self.is_tool { "-for-a-tool" } else { "" });
        let Some(_turn) = self.layers().turn_to_build(&turn, &self.assignment.cancel)? else {
            return Ok(Ran::cancelled());
        };
        if self.open_layer(candidate).is_some() {
            return Ok(already_built());
        }
        let workspace = self.check_out(&candidate.files, |path| sees(candidate.source, path))?;
        let ran = self.run_setup(spec, &workspace)?;
        if ran.ending == Ending::Exited(0) {
            self.keep(&workspace, candidate)?;
        }
        Ok(ran)
    }

    /// Keeps only what `setup` added, so that no tracked file, and no folder of a removed one, lives on.
    fn keep(&self, workspace: &Workspace, candidate: &Candidate<'_>) -> io::Result<()> {
        folders::open_up(workspace.root());
        folders::remove_listed(&workspace.tree(), |path| candidate.files.has(path.as_os_str().as_bytes()))?;

        let finished = workspace.root().join("layer");
        fs::create_dir(&finished)?;
        fs::rename(workspace.tree(), finished.join("tree"))?;
        fs::rename(workspace.home(), finished.join("home"))?;
        File::open(finished.join("tree"))?.set_modified(SystemTime::now())?;
        // A layer with a name is trusted to be whole, also after a power cut.
        rustix::fs::syncfs(File::open(&finished)?)?;
        self.layers().put(&candidate.name, &finished)
    }
}

fn with_note(spec: &LayerSpec, source: &LayerSource, mut ran: Ran) -> Ran {
    if source.inputs.is_none() && spec.sources.len() > 1 {
        ran.notes.push(NEEDED_WHOLE_TREE.into());
    }
    ran
}

fn sees(source: &LayerSource, path: &str) -> bool {
    source.inputs.as_ref().is_none_or(|inputs| inputs.matches(path))
}

fn already_built() -> Ran {
    Ran { log: "The layer was already built.\n".into(), ..Ran::silent(Ending::Exited(0)) }
}
