//! The executor that runs jobs on this machine.

mod attempt;
mod history;
mod launch;
mod layers;
mod precedent;
mod results;
mod slots;
pub(crate) mod toolbox;
mod trees;
mod warm;

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use async_trait::async_trait;
use mergegate_git::{GitError, Repository};
use mergegate_policy::LayerSpec;
use mergegate_sandbox::folders::{Scratch, without_data_dir};
use mergegate_sandbox::{Ending, Launch, Ran, Sandbox, Workspace};
use tokio::sync::Semaphore;

use self::history::History;
pub(crate) use self::history::{forget_old_results, today};
pub use self::precedent::Precedent;
pub use self::slots::{Load, Slot, Slots};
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
    data_dir: PathBuf,
    history: History,
    /// A cold run takes nothing that is older.
    started: SystemTime,
}

impl LocalExecutor {
    /// Runs at most `slots` jobs at once, each repository's in the order they came.
    pub fn new(sandbox: Sandbox, data_dir: &Path, slots: usize) -> Self {
        Scratch::remove_abandoned(data_dir);
        let (history, started) = (History::new(data_dir), SystemTime::now());
        let machine = Arc::new(Machine { sandbox, data_dir: data_dir.to_owned(), history, started });
        Self { machine, slots: Slots::new(slots), lookups: Semaphore::new(LOOKUPS_AT_ONCE) }
    }

    pub fn slots(&self) -> Slots {
        self.slots.clone()
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        // What needs no run need not wait behind those that do.
        if assignment.job.command.is_none() || !assignment.fresh {
            let _lookup = self.lookups.acquire().await.ok()?;
            let (machine, asked) = (Arc::clone(&self.machine), assignment.clone());
            let known = tokio::task::spawn_blocking(move || JobRun::new(&machine, &asked).ok()?.known());
            if let Some(evidence) = known.await.ok()? {
                return Some(evidence);
            }
        }
        let slot =
            assignment.cancel.run_until_cancelled(self.slots.take(&assignment.source.identity)).await??;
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
        let mut evidence =
            evidence.unwrap_or_else(|error| Evidence::not_run(&assignment.job, &with_remedy(&error)));
        if let Ending::NotRun(why) = &mut evidence.ending {
            tracing::debug!(job = %assignment.job.id, why, "a job could not be run");
            let texts = [why, &mut evidence.log.plain].into_iter().chain(&mut evidence.log.coloured);
            texts.for_each(|text| *text = without_data_dir(text, &self.data_dir));
        }
        if !evidence.reused {
            evidence.duration = started.elapsed();
        }
        if !self.sandbox.isolates() {
            evidence.notes.push(NO_SANDBOX_NOTE.into());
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
}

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
        })
    }

    /// Its evidence, if that takes no run: a layer that is built, or a pass on the same inputs.
    fn known(&self) -> Option<Evidence> {
        let job = self.machine.sandbox.isolates().then_some(&self.assignment.job)?;
        let built = match &job.layer {
            Some(spec) => Some(self.built_layer(spec).ok()??),
            None => None,
        };
        match &job.command {
            Some(command) => self.earlier_pass(command, built.as_ref().map(|(layer, _)| layer)),
            None => built.map(|(_, ran)| self.evidence(ran)),
        }
    }

    fn run(&self) -> Result<Evidence, GitError> {
        let job = &self.assignment.job;
        let isolates = self.machine.sandbox.isolates();
        match (&job.command, &job.layer) {
            (Some(command), Some(spec)) if isolates => match self.layer(spec)? {
                (Some(layer), _) => self.run_command(command, Some(&layer)),
                (None, setup) => {
                    let ending =
                        Ending::NotRun("its `setup` layer is gone and could not be built again".into());
                    Ok(self.evidence(Ran { ending, ..setup }))
                }
            },
            (Some(command), _) => self.run_command(command, None),
            (None, Some(spec)) if isolates => Ok(self.evidence(self.layer(spec)?.1)),
            (None, Some(spec)) => {
                let workspace = self.check_out(&assemble(&self.repo, &job.tree)?, |_| true)?;
                Ok(self.evidence(self.run_setup(spec, &workspace)?))
            }
            (None, None) => {
                Ok(self.evidence(Ran::silent(Ending::NotRun("the job has nothing to run".into()))))
            }
        }
    }

    fn evidence(&self, ran: Ran) -> Evidence {
        let mut evidence = Evidence::new(&self.assignment.job, ran.ending);
        (evidence.log, evidence.notes) = (ran.log, ran.notes);
        evidence
    }

    fn run_setup(&self, spec: &LayerSpec, workspace: &Workspace) -> Result<Ran, GitError> {
        let launch = Launch {
            network: true,
            hosts: spec.hosts.as_ref(),
            log: self.assignment.log.clone(),
            ..Launch::new(&spec.run, spec.timeout, workspace, &self.assignment.cancel)
        };
        Ok(self.machine.sandbox.run(&launch)?)
    }
}
