//! Builds and keeps what `setup` writes. A finished layer is never written again.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use mergegate_core::Digest;
use mergegate_git::{GitError, Listing, Mode};
use mergegate_policy::{LayerSource, LayerSpec, TreeSpec};
use mergegate_sandbox::store::{Kept, Store, Waited};
use mergegate_sandbox::{Ending, Limit, Ran, Workspace, folders};

use super::JobRun;
use super::tools::Tools;
use crate::assemble::assemble;
use crate::stores;

const NEEDED_WHOLE_TREE: &str = "`setup` failed with only its `inputs`, so it ran on the whole tree, for this commit \
                                 alone. List every file that it reads in `inputs`, and pull requests can share its work.";
/// Lists the tracked files that `setup` made executable, as npm does with a workspace's `bin`.
const EXECUTABLES: &str = "executables";
/// For another run to write its tree and keep its layer, beyond the time of `setup` itself.
const GRACE: Duration = Duration::from_secs(2 * 60);

/// A folder with `tree` and `home` in it.
pub(super) struct Layer {
    pub(super) kept: Kept,
    built_at: SystemTime,
    executables: Vec<Vec<u8>>,
    /// Differs for each build, also of the same inputs: `setup` may have installed something newer.
    pub(super) build: Digest,
}

impl Layer {
    /// One that lacks a part is discarded.
    fn of(kept: Kept, name: &str) -> io::Result<Self> {
        let (executables, built_at) = (kept.read(EXECUTABLES)?, kept.written_at("tree")?);
        Ok(Self { kept, built_at, executables, build: Digest::of(&(name, built_at)) })
    }

    pub(super) fn path(&self) -> &Path {
        self.kept.path()
    }
}

struct Candidate<'a> {
    source: &'a LayerSource,
    tools: &'a Tools,
    files: Listing,
    name: String,
}

impl JobRun<'_> {
    fn layers(&self) -> Store<'_> {
        stores::LAYERS.within(&self.machine.data_dir)
    }

    /// A cold run takes only a layer that it has built itself.
    fn open_layer(&self, candidate: &Candidate<'_>) -> Option<Layer> {
        self.any_layer(candidate).filter(|layer| !self.is_too_old(layer))
    }

    fn any_layer(&self, candidate: &Candidate<'_>) -> Option<Layer> {
        Layer::of(self.layers().open(&candidate.name)?, &candidate.name).ok()
    }

    fn is_too_old(&self, layer: &Layer) -> bool {
        self.assignment.cold && layer.built_at < self.machine.started
    }

    /// The files of `tree`, with the modes that `setup` gave them.
    pub(super) fn files_after_setup(
        &self,
        tree: &TreeSpec,
        layer: Option<&Layer>,
    ) -> Result<Listing, GitError> {
        let mut files = assemble(&self.repo, tree)?;
        layer.iter().flat_map(|layer| &layer.executables).for_each(|path| files.make_executable(path));
        Ok(files)
    }

    /// The first of the spec's layers that exists.
    pub(super) fn built_layer(
        &self,
        spec: &LayerSpec,
        tools: &Tools,
    ) -> Result<Option<(Layer, Ran)>, GitError> {
        for source in &spec.sources {
            if let Some(layer) = self.open_layer(&self.candidate(spec, tools, source)?) {
                return Ok(Some((layer, with_note(spec, source, already_built()))));
            }
        }
        Ok(None)
    }

    /// The first of the spec's layers that exists or builds, and the last run of `setup`.
    pub(super) fn layer(&self, spec: &LayerSpec, tools: &Tools) -> Result<(Option<Layer>, Ran), GitError> {
        if let Some((layer, ran)) = self.built_layer(spec, tools)? {
            return Ok((Some(layer), ran));
        }
        let mut last = Ran::silent(Ending::Stopped(Limit::Network));
        for source in &spec.sources {
            let candidate = self.candidate(spec, tools, source)?;
            match self.build_once(spec, &candidate)? {
                (Some(layer), ran) => return Ok((Some(layer), with_note(spec, source, ran))),
                (None, ran) => last = ran,
            }
            if matches!(last.ending, Ending::NotRun(_)) {
                break;
            }
        }
        Ok((None, last))
    }

    fn candidate<'a>(
        &self,
        spec: &LayerSpec,
        tools: &'a Tools,
        source: &'a LayerSource,
    ) -> Result<Candidate<'a>, GitError> {
        let files = assemble(&self.repo, &source.tree)?;
        // One that is not shared is for these very files, whichever commit has them.
        let built_from = match source.shared {
            true => Digest::of(
                &files
                    .named()
                    .filter(|(path, _)| sees(source, path))
                    .map(|(path, entry)| (path, entry.fingerprint()))
                    .collect::<Vec<_>>(),
            ),
            false => Digest::of(&(files.digest()?, &source.inputs)),
        };
        let toolchains = (self.machine.sandbox.toolchain_fingerprint(), tools.main().1);
        let command = (&spec.run, &spec.env, &spec.dir, spec.shell);
        // With `hosts` in it, no key is that of a layer from before the proxy, which may hold a registry's token.
        let key =
            Digest::of(&(&self.assignment.source.identity, command, &spec.hosts, built_from, toolchains));
        Ok(Candidate {
            source,
            tools,
            files,
            name: format!("{}-{key}", if source.shared { "shared" } else { "private" }),
        })
    }

    /// Builds the layer, unless another run that got there first does.
    fn build_once(
        &self,
        spec: &LayerSpec,
        candidate: &Candidate<'_>,
    ) -> Result<(Option<Layer>, Ran), GitError> {
        let name = format!("{}{}", candidate.name, if self.is_tool { "-for-a-tool" } else { "" });
        let patience = spec.timeout.min(self.machine.sandbox.limits().time) + GRACE;
        let turn = self.layers().lock_for_building(&name, patience, &self.assignment.cancel, |process| {
            let why =
                format!("waiting for process {process}, another mergegate, which runs the same `setup`");
            self.assignment.log.explain_delay(why);
        })?;
        if matches!(turn, Waited::Cancelled) {
            return Ok((None, Ran::cancelled()));
        } else if let Some(layer) = self.open_layer(candidate) {
            return Ok((Some(layer), already_built()));
        }
        let workspace = self.check_out(&candidate.files, |path| sees(candidate.source, path))?;
        let mut ran = self.run_setup(spec, candidate.tools, &workspace)?;
        if let Waited::GaveUp(why) = &turn {
            ran.notes
                .push(format!("Another run of the same `setup` {why}, so this one did not wait for it."));
        }
        let layer =
            (ran.ending == Ending::Exited(0)).then(|| self.keep(&workspace, candidate)).transpose()?;
        Ok((layer, ran))
    }

    /// Keeps only what `setup` added, so that no tracked file, and no folder of a removed one, lives on.
    fn keep(&self, workspace: &Workspace, candidate: &Candidate<'_>) -> io::Result<Layer> {
        let (tree, finished) = (workspace.tree(), workspace.root().join("layer"));
        folders::open_up(workspace.root());
        let is_executable = |path: &Vec<u8>| {
            let found = tree.join(OsStr::from_bytes(path)).symlink_metadata();
            found.is_ok_and(|file| file.is_file() && file.mode() & 0o100 != 0)
        };
        let plain = candidate.files.iter().filter(|(_, entry)| entry.mode == Mode::File);
        let executables: Vec<Vec<u8>> = plain.map(|(path, _)| path).filter(is_executable).collect();
        folders::remove_listed(&tree, |path| candidate.files.has(path.as_os_str().as_bytes()))?;

        fs::create_dir(&finished)?;
        fs::write(finished.join(EXECUTABLES), serde_json::to_vec(&executables)?)?;
        fs::rename(tree, finished.join("tree"))?;
        fs::rename(workspace.home(), finished.join("home"))?;
        File::open(finished.join("tree"))?.set_modified(SystemTime::now())?;
        if let Some(older) = self.any_layer(candidate).filter(|layer| self.is_too_old(layer)) {
            older.kept.discard();
        }
        Layer::of(self.layers().put(&candidate.name, &finished)?, &candidate.name)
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
