//! The executor that runs jobs on this machine.

mod artifacts;
mod attempt;
mod diff;
mod history;
mod launch;
mod layers;
mod once;
mod outputs;
mod precedent;
mod results;
mod services;
pub(crate) mod shell;
mod slots;
pub(crate) mod toolbox;
pub(crate) mod tools;
mod trees;
mod warm;

use std::cell::Cell;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use async_trait::async_trait;
use mergegate_core::Solution;
use mergegate_git::{GitError, Repository};
use mergegate_policy::LayerSpec;
use mergegate_sandbox::folders::{Scratch, without_data_dir};
use mergegate_sandbox::{Ending, Installer, Launch, Limit, Ran, Sandbox, Workspace};
use tokio::sync::Semaphore;

use self::attempt::Provided;
use self::history::History;
pub(crate) use self::history::{forget_old_results, today};
use self::layers::Layer;
pub use self::precedent::Precedent;
pub use self::slots::{Load, Slot, Slots};
use self::tools::Tools;
use self::warm::PlainBuilds;
use crate::assemble::assemble;
use crate::evidence::Evidence;
use crate::executor::{Assignment, Executor};

/// Each holds a thread and the packs of a mirror open, and after a restart every job wants one.
const LOOKUPS_AT_ONCE: usize = 8;
const NO_SANDBOX_NOTE: &str =
    "Run without the sandbox: commands could reach this machine's files and network.";

pub struct LocalExecutor {
    machine: Arc<Machine>,
    slots: Slots,
    lookups: Semaphore,
}

struct Machine {
    sandbox: Sandbox,
    installer: Option<Box<dyn Installer>>,
    data_dir: PathBuf,
    history: History,
    plain_builds: PlainBuilds,
    /// A cold run takes nothing that is older.
    started: SystemTime,
}

impl LocalExecutor {
    /// Runs at most `slots` jobs at once, each repository's in the order they came. Without `installer`, a job
    /// that has tools cannot be run.
    pub fn new(
        sandbox: Sandbox,
        installer: Option<Box<dyn Installer>>,
        data_dir: &Path,
        slots: usize,
    ) -> Self {
        Scratch::remove_abandoned(data_dir);
        let (history, started) = (History::new(data_dir), SystemTime::now());
        let (plain_builds, data_dir) = (PlainBuilds::new(data_dir, slots), data_dir.to_owned());
        let machine = Arc::new(Machine { sandbox, installer, data_dir, history, plain_builds, started });
        Self { machine, slots: Slots::new(slots), lookups: Semaphore::new(LOOKUPS_AT_ONCE) }
    }

    pub fn slots(&self) -> Slots {
        self.slots.clone()
    }

    async fn slot_for(&self, assignment: &Assignment) -> Option<Slot> {
        // Without the sandbox, two runs of one suite would share their ports and files.
        let may_borrow = self.machine.sandbox.isolates();
        tokio::select! {
            biased;
            () = assignment.confirmed() => self.slots.take(&assignment.source.identity).await,
            slot = self.slots.borrow(assignment), if may_borrow => slot,
        }
    }

    /// The packages for the job's tools, which whoever runs it must install. Without them, its evidence.
    pub async fn solutions(&self, assignment: &Assignment) -> Result<Vec<Solution>, Box<Evidence>> {
        if assignment.job.parts().all(|job| job.tools.iter().flatten().all(|tools| !tools.locked.is_empty()))
        {
            return Ok(Vec::new());
        }
        let (machine, asked) = (Arc::clone(&self.machine), assignment.clone());
        let solve = move || {
            let evidence = match JobRun::new(&machine, &asked) {
                Ok(job) => match job.solutions() {
                    Ok(solutions) => return Ok(solutions),
                    Err(error) => job.evidence(error.into_run(&asked.job)),
                },
                Err(error) => Evidence::not_run(&asked.job, &error.to_string()),
            };
            Err(Box::new(machine.without_paths(evidence)))
        };
        let lost = |error: tokio::task::JoinError| Evidence::not_run(&assignment.job, &error.to_string());
        tokio::task::spawn_blocking(solve).await.map_err(lost)?
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        // What needs no run need not wait behind those that do.
        if assignment.job.command.is_none() || !assignment.fresh {
            let _lookup = self.lookups.acquire().await.ok()?;
            let (machine, asked) = (Arc::clone(&self.machine), assignment.clone());
            let known = tokio::task::spawn_blocking(move || {
                JobRun::new(&machine, &asked)
                    .ok()?
                    .known()
                    .map(|evidence| machine.history.store_artifacts(evidence))
            });
            if let Some(evidence) = known.await.ok()? {
                return Some(evidence);
            }
        }
        let slot = assignment.cancel.run_until_cancelled(self.slot_for(&assignment)).await??;
        assignment.report_start();
        let machine = Arc::clone(&self.machine);
        // One thread for the whole job: the sandbox dies with the thread that started it.
        let job = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            let evidence = machine.run(&assignment);
            (!assignment.cancel.is_cancelled()).then_some(evidence)
        });
        job.await.ok()?
    }
}

impl Machine {
    fn run(&self, assignment: &Assignment) -> Evidence {
        let started = Instant::now();
        let evidence = JobRun::new(self, assignment).and_then(|job| job.until_undisturbed(|| job.run()));
        let evidence =
            evidence.unwrap_or_else(|error| Evidence::not_run(&assignment.job, &with_remedy(&error)));
        if let Ending::NotRun(why) = &evidence.ending {
            tracing::debug!(job = %assignment.job.id, why, "a job could not be run");
        }
        let mut evidence = self.history.store_artifacts(self.without_paths(evidence));
        if !evidence.reused {
            evidence.duration = started.elapsed();
        }
        if !self.sandbox.isolates() {
            evidence.notes.push(NO_SANDBOX_NOTE.into());
        }
        evidence
    }

    fn without_paths(&self, mut evidence: Evidence) -> Evidence {
        if let Ending::NotRun(why) = &mut evidence.ending {
            let texts = [why, &mut evidence.log.plain].into_iter().chain(&mut evidence.log.coloured);
            texts.for_each(|text| *text = without_data_dir(text, &self.data_dir));
        }
        evidence
    }
}

fn with_remedy(error: &GitError) -> String {
    match error {
        GitError::Io(cause) if matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            format!("{error}; make room on the disk of the gate's data folder")
        }
        _ => error.to_string(),
    }
}

struct JobRun<'a> {
    machine: &'a Machine,
    assignment: &'a Assignment,
    repo: Repository,
    started: Instant,
    /// No oracle may have to wait for a layer that is being built for a tool.
    is_tool: bool,
    /// Set once an overlay has not done for its command.
    needs_copies: Cell<bool>,
    /// Set when a run says nothing about the command, and another would.
    is_disturbed: Cell<bool>,
    /// Given where a person works in the sandbox.
    stdio: Option<&'a [OwnedFd; 3]>,
}

/// A job's environment, ready for its command.
struct Ready {
    tools: Tools,
    layer: Option<Layer>,
    /// The last run of `setup`.
    setup: Ran,
}

/// `Err` has the run that failed. Without leave to work, `Ok(None)` says that something is not kept.
type IfKept<T, Failure = Ran> = Result<Option<T>, Box<Failure>>;

impl<'a> JobRun<'a> {
    fn new(machine: &'a Machine, assignment: &'a Assignment) -> Result<Self, GitError> {
        Ok(Self {
            machine,
            assignment,
            repo: assignment.source.open()?,
            started: Instant::now(),
            is_tool: false,
            needs_copies: Cell::new(false),
            is_disturbed: Cell::new(false),
            stdio: None,
        })
    }

    /// Its evidence, if that takes no run: an environment that is ready, or a pass on the same inputs.
    fn known(&self) -> Option<Evidence> {
        self.machine.sandbox.isolates().then(|| self.evidence_by(false))?.ok()?
    }

    fn run(&self) -> Result<Evidence, GitError> {
        let lost =
            || Evidence::not_run(&self.assignment.job, "what it needs was removed before it could start");
        Ok(self.evidence_by(true)?.unwrap_or_else(lost))
    }

    /// Without `may_work`, it takes only what is kept, and gives `None` if that is not enough.
    fn evidence_by(&self, may_work: bool) -> Result<Option<Evidence>, GitError> {
        let job = &self.assignment.job;
        let Ready { tools, layer, setup } = match self.environment(may_work)? {
            Ok(Some(ready)) => ready,
            Ok(None) => return Ok(None),
            Err(failed) => return Ok(Some(self.evidence(*failed))),
        };
        let mut evidence = match (&job.command, &job.layer) {
            (Some(command), _) => {
                let given = match self.given_outputs(may_work)? {
                    Ok(Some(given)) => given,
                    Ok(None) => return Ok(None),
                    Err(failed) => return Ok(Some(*failed)),
                };
                let provided =
                    Provided { tools: &tools, layer: layer.as_ref(), outputs: &Vec::from_iter(&given) };
                match may_work {
                    true => Some(self.run_command(command, provided)?),
                    false => self.earlier_pass(command, provided),
                }
            }
            (None, Some(spec)) if !self.machine.sandbox.isolates() => {
                let workspace = self.check_out(&assemble(&self.repo, &job.tree)?, |_| true)?;
                Some(self.evidence(self.run_setup(spec, &tools, &workspace)?))
            }
            (None, _) => Some(self.evidence(setup)),
        };
        evidence.iter_mut().for_each(|evidence| evidence.notes.extend(tools.notes.clone()));
        Ok(evidence)
    }

    fn environment(&self, may_work: bool) -> Result<IfKept<Ready>, GitError> {
        let job = &self.assignment.job;
        if job.layer.as_ref().is_some_and(|spec| spec.sources.is_empty()) {
            return Ok(Err(Ran::silent(Ending::Stopped(Limit::Network)).into()));
        }
        if job.command.as_ref().is_some_and(|it| !it.services.is_empty()) && !self.machine.sandbox.isolates()
        {
            return Ok(Err(Ran::silent(Ending::NotRun(services::NEED_THE_SANDBOX.into())).into()));
        }
        let tools = match self.tools(may_work) {
            Ok(Some(tools)) => tools,
            other => return Ok(other.map(|_| None)),
        };
        let (layer, setup) = match job.layer.as_ref().filter(|_| self.machine.sandbox.isolates()) {
            None => {
                (None, Ran { log: "Its tools are installed.\n".into(), ..Ran::silent(Ending::Exited(0)) })
            }
            Some(spec) if may_work => match self.layer(spec, &tools)? {
                (None, failed) if job.command.is_none() => return Ok(Err(failed.into())),
                (None, failed) => {
                    let why = "its `setup` layer is gone and could not be built again";
                    return Ok(Err(Ran { ending: Ending::NotRun(why.into()), ..failed }.into()));
                }
                built => built,
            },
            Some(spec) => match self.built_layer(spec, &tools)? {
                Some((layer, setup)) => (Some(layer), setup),
                None => return Ok(Ok(None)),
            },
        };
        Ok(Ok(Some(Ready { tools, layer, setup })))
    }

    fn evidence(&self, ran: Ran) -> Evidence {
        let mut evidence = Evidence::new(&self.assignment.job, ran.ending);
        (evidence.log, evidence.notes) = (ran.log, ran.notes);
        evidence
    }

    fn run_setup(&self, spec: &LayerSpec, tools: &Tools, workspace: &Workspace) -> Result<Ran, GitError> {
        let (prefixes, started) = (tools.main().0, Instant::now());
        let launch = Launch {
            shell: spec.shell,
            dir: spec.dir.as_deref(),
            env: spec.env.clone(),
            prefixes,
            network: true,
            hosts: spec.hosts.as_ref(),
            log: self.assignment.log.clone(),
            ..Launch::new(&spec.run, spec.timeout, workspace, &self.assignment.cancel)
        };
        let ran = self.machine.sandbox.run(&launch)?;
        self.confirm_whole(
            prefixes.iter().map(|it| &it.kept),
            ran.ending == Ending::Exited(0),
            started.elapsed(),
        )?;
        Ok(ran)
    }
}
