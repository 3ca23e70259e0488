//! Gives a job its prefixes: solved once, installed once, and shared by every repository that asks for the same.

use std::time::Duration;
use std::{fs, io};

use mergegate_core::words::{count, some_of};
use mergegate_core::{Digest, PLATFORM, Solution, package_name};
use mergegate_policy::{Job, Toolset};
use mergegate_sandbox::folders::Scratch;
use mergegate_sandbox::store::Waited;
use mergegate_sandbox::{Ending, InstallError, InstallSite, Installer, LiveLog, PREFIXES, Prefix, Ran};
use tokio_util::sync::CancellationToken;

use super::{IfKept, JobRun, LocalExecutor, Machine, services};
use crate::stores;

const SOLUTION: &str = "solution.json";
const PATIENCE: Duration = Job::INSTALL_TIMEOUT;

/// What a job has been given.
#[derive(Default)]
pub(super) struct Tools {
    pub(super) prefixes: Vec<Prefix>,
    /// Names the packages of each prefix, in the same order.
    names: Vec<(bool, Digest)>,
    pub(super) notes: Vec<String>,
}

impl Tools {
    pub(super) fn all(&self) -> Vec<Digest> {
        self.names.iter().map(|(_, name)| *name).collect()
    }

    /// The environment's own, without any server's. They come first.
    pub(super) fn main(&self) -> (&[Prefix], Option<Digest>) {
        let name = self.names.first().filter(|(is_main, _)| *is_main).map(|(_, name)| *name);
        (&self.prefixes[..usize::from(name.is_some())], name)
    }
}

/// Why a toolset cannot be had. It starts with the policy's key.
#[derive(Debug, thiserror::Error)]
#[error("`{key}`: {error}")]
pub struct ToolsError {
    key: String,
    error: InstallError,
}

impl ToolsError {
    fn of(toolset: &Toolset, error: impl Into<InstallError>) -> Box<Self> {
        Box::new(Self { key: toolset.key.clone(), error: error.into() })
    }

    pub fn is_unsolvable(&self) -> bool {
        self.error.is_unsolvable
    }

    pub(super) fn into_run(self, job: &Job) -> Ran {
        let why = self.to_string();
        let ending = if self.is_unsolvable() { lacking(job, why) } else { Ending::NotRun(why) };
        Ran { log: self.error.log, ..Ran::silent(ending) }
    }
}

/// A change can choose only an environment's tools, and that environment's own job asks for those first.
fn lacking(job: &Job, why: String) -> Ending {
    if job.command.is_none() { Ending::Unready(why) } else { Ending::NotRun(why) }
}

impl LocalExecutor {
    /// Asks the channel, whatever answer is kept. It blocks.
    pub fn solve_anew(
        &self,
        toolset: &Toolset,
        cancel: &CancellationToken,
    ) -> Result<Solution, Box<ToolsError>> {
        self.machine
            .solve(toolset, &LiveLog::default(), cancel)
            .map_err(|error| ToolsError::of(toolset, error))
    }
}

impl Machine {
    fn installer(&self) -> io::Result<&dyn Installer> {
        self.installer.as_deref().ok_or_else(|| io::Error::other("this executor installs no tools"))
    }

    fn site<'a>(&'a self, log: &'a LiveLog, cancel: &'a CancellationToken) -> InstallSite<'a> {
        InstallSite {
            sandbox: &self.sandbox,
            data_dir: &self.data_dir,
            timeout: Job::INSTALL_TIMEOUT,
            log,
            cancel,
        }
    }

    fn solve(
        &self,
        toolset: &Toolset,
        log: &LiveLog,
        cancel: &CancellationToken,
    ) -> Result<Solution, InstallError> {
        let (installer, site) = (self.installer()?, self.site(log, cancel));
        let solution = match installer.solve(&toolset.specs, &site) {
            Err(error) if error.is_unsolvable && toolset.nearest != toolset.specs => {
                installer.solve(&toolset.nearest, &site)
            }
            solution => solution,
        };
        Ok(Solution { specs: toolset.specs.clone(), ..solution? })
    }
}

impl JobRun<'_> {
    /// From the lock file, the gate or an earlier run. With `may_work` it is solved if none has it.
    pub(super) fn solution(
        &self,
        toolset: &Toolset,
        may_work: bool,
    ) -> Result<Option<Solution>, InstallError> {
        let given = self.assignment.solutions.iter().filter(|solution| solution.specs == toolset.specs);
        let fixed: Vec<&Solution> =
            if toolset.locked.is_empty() { given.collect() } else { toolset.locked.iter().collect() };
        if let Some(first) = fixed.first() {
            let own = fixed
                .iter()
                .find(|solution| solution.platform == PLATFORM)
                .map(|solution| (*solution).clone());
            let remedy = "run `mergegate lock` on such a machine too";
            let why =
                format!("its packages are for {}, and this machine is {PLATFORM}; {remedy}", first.platform);
            return Ok(Some(own.ok_or_else(|| io::Error::other(why))?));
        }
        let (machine, log, cancel) = (self.machine, &self.assignment.log, &self.assignment.cancel);
        let name = Digest::of(&(&toolset.specs, &toolset.nearest, PLATFORM, machine.installer()?.channel()));
        let store = stores::SOLUTIONS.within(&machine.data_dir);
        let kept = match may_work {
            true => Some(store.open_or_build(&name, cancel, |folder| {
                log.explain_delay(format!("solving {}", some_of(&toolset.specs)));
                let json =
                    serde_json::to_vec(&machine.solve(toolset, log, cancel)?).map_err(io::Error::from)?;
                Ok::<_, InstallError>(fs::write(folder.join(SOLUTION), json)?)
            })?),
            false => store.open(&name),
        };
        let Some(kept) = kept else { return Ok(None) };
        Ok(Some(kept.read(SOLUTION)?))
    }

    /// Without `may_work`, `None` unless all of them are ready.
    pub(super) fn tools(&self, may_work: bool) -> IfKept<Tools> {
        let job = &self.assignment.job;
        let toolsets =
            job.tools.as_ref().map_err(|problem| Ran::silent(lacking(job, problem.to_string())))?;
        let mut tools = Tools::default();
        for toolset in toolsets {
            let failed = |error| ToolsError::of(toolset, error).into_run(job);
            let Some(solution) = self.solution(toolset, may_work).map_err(failed)? else { return Ok(None) };
            let Some((name, prefix)) = self.prefix(toolset, &solution, may_work).map_err(failed)? else {
                return Ok(None);
            };
            tools.names.push((toolset.folder == Toolset::MAIN, name));
            tools.prefixes.push(prefix);
            tools.notes.extend(toolset.specs.iter().filter(|spec| !solution.meets(spec)).filter_map(
                |spec| {
                    let version = &solution.package(package_name(spec))?.version;
                    Some(format!(
                        "`{}` asks for `{spec}`, which could not be solved, so it has {version}.",
                        toolset.key
                    ))
                },
            ));
        }
        Ok(Some(tools))
    }

    fn prefix(
        &self,
        toolset: &Toolset,
        solution: &Solution,
        may_work: bool,
    ) -> Result<Option<(Digest, Prefix)>, InstallError> {
        let Machine { sandbox, data_dir, started, .. } = self.machine;
        let (log, cancel) = (&self.assignment.log, &self.assignment.cancel);
        let then = if sandbox.isolates() { services::after_install(solution) } else { ":" };
        // Without the sandbox a prefix is built for its own path, and a command can write to it.
        let place = (!sandbox.isolates()).then(|| data_dir.to_string_lossy());
        let name = Digest::of(&(&solution.packages, &toolset.folder, then, place));
        let store = PREFIXES.within(data_dir);
        let at = sandbox.place_of_prefix(&toolset.folder, &store.path(&name));
        let of = |kept| Prefix::of(kept, at.clone(), toolset.folder == Toolset::MAIN);
        let is_too_old = |prefix: &Prefix| self.assignment.cold && prefix.built_at < *started;
        let any = || of(store.open(&name)?).ok();
        let open = || any().filter(|prefix| !is_too_old(prefix)).map(|prefix| (name, prefix));
        if let found @ Some(_) = open() {
            return Ok(found);
        } else if !may_work {
            return Ok(None);
        }
        let what = format!("{} ({})", some_of(&toolset.specs), count(solution.packages.len(), "package"));
        let turn = store.lock_for_building(&name, PATIENCE, cancel, |process| {
            log.explain_delay(format!(
                "waiting for process {process}, another mergegate, which installs {what}"
            ));
        })?;
        if matches!(turn, Waited::Cancelled) {
            return Err(io::Error::other("the run was cancelled").into());
        } else if let found @ Some(_) = open() {
            return Ok(found);
        }
        log.explain_delay(format!("installing {what}"));
        let scratch = Scratch::new(data_dir)?;
        let (new, site) = (scratch.path().join("new"), self.machine.site(log, cancel));
        Prefix::build(&new, |into| {
            self.machine.installer()?.install(&solution.packages, into, &at, then, &site)
        })?;
        any().filter(is_too_old).into_iter().for_each(|older| older.kept.discard());
        Ok(Some((name, of(store.put(&name, &new)?)?)))
    }

    /// What a worker needs to install the very packages that this machine would.
    pub(super) fn solutions(&self) -> Result<Vec<Solution>, Box<ToolsError>> {
        let mut solutions = Vec::new();
        let toolsets = self.assignment.job.parts().flat_map(|job| job.tools.iter().flatten());
        for toolset in toolsets.filter(|toolset| toolset.locked.is_empty()) {
            let solution = self.solution(toolset, true).map_err(|error| ToolsError::of(toolset, error))?;
            solutions.extend(solution.filter(|solution| !solutions.contains(solution)));
        }
        Ok(solutions)
    }
}
