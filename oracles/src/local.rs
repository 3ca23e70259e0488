//! The executor that runs jobs on this machine.

mod layers;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use git2::Repository;
use mergegate_policy::{Command, LayerSpec};
use tokio::sync::Semaphore;

use crate::evidence::{Ending, Evidence};
use crate::executor::{Assignment, Executor};
use crate::folders::Scratch;
use crate::git::{GitError, Listing, write_tree};
use crate::sandbox::{Launch, Ran, Sandbox, Workspace};

const NO_SANDBOX_NOTE: &str =
    "Run without the sandbox: commands could reach this machine's files and network.";

pub struct LocalExecutor {
    machine: Arc<Machine>,
    slots: Arc<Semaphore>,
}

struct Machine {
    sandbox: Sandbox,
    data_dir: PathBuf,
}

impl LocalExecutor {
    /// Runs at most `slots` jobs at once, in the order they came.
    pub fn new(sandbox: Sandbox, data_dir: &Path, slots: usize) -> Self {
        Scratch::remove_abandoned(data_dir);
        let machine = Arc::new(Machine { sandbox, data_dir: data_dir.to_owned() });
        Self { machine, slots: Arc::new(Semaphore::new(slots.clamp(1, 1024))) }
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn run(&self, assignment: Assignment) -> Option<Evidence> {
        let slot =
            assignment.cancel.run_until_cancelled(Arc::clone(&self.slots).acquire_owned()).await?.ok()?;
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
        let ran = assignment.source.open().and_then(|repo| JobRun { machine: self, assignment, repo }.run());
        let ran = ran.unwrap_or_else(|error| Ran::silent(Ending::NotRun(error.to_string())));
        let mut evidence = Evidence::new(&assignment.job, ran.ending);
        evidence.duration = started.elapsed();
        evidence.log = ran.log;
        evidence.notes = ran.notes;
        if !self.sandbox.isolates() {
            evidence.notes.push(NO_SANDBOX_NOTE.into());
        }
        evidence
    }
}

struct JobRun<'a> {
    machine: &'a Machine,
    assignment: &'a Assignment,
    repo: Repository,
}

impl JobRun<'_> {
    fn run(&self) -> Result<Ran, GitError> {
        let job = &self.assignment.job;
        if !self.machine.sandbox.isolates() {
            return self.run_in_place();
        }
        let (layer, setup) = match &job.layer {
            Some(spec) => self.layer(spec)?,
            None => (None, Ran::silent(Ending::Exited(0))),
        };
        let Some(command) = &job.command else { return Ok(setup) };
        if job.layer.is_some() && layer.is_none() {
            return Ok(Ran {
                ending: Ending::NotRun("its `setup` layer is gone and could not be built again".into()),
                ..setup
            });
        }
        let workspace = self.check_out(&Listing::assemble(&self.repo, &job.tree)?, |_| true)?;
        self.launch(command, &workspace, layer.as_ref().map(layers::Layer::path), false)
    }

    /// Without a sandbox a tree has no fixed path, so no layer can move: each job runs `setup` itself.
    fn run_in_place(&self) -> Result<Ran, GitError> {
        let job = &self.assignment.job;
        let workspace = self.check_out(&Listing::assemble(&self.repo, &job.tree)?, |_| true)?;
        let setup = match &job.layer {
            Some(spec) => self.launch(&setup_command(spec), &workspace, None, true)?,
            None => Ran::silent(Ending::Exited(0)),
        };
        match &job.command {
            Some(command) if setup.ending == Ending::Exited(0) => {
                self.launch(command, &workspace, None, false)
            }
            Some(_) => Ok(Ran { ending: Ending::NotRun("`setup` failed in its folder".into()), ..setup }),
            None => Ok(setup),
        }
    }

    fn check_out(
        &self,
        listing: &Listing,
        with_content: impl Fn(&str) -> bool,
    ) -> Result<Workspace, GitError> {
        let workspace = Workspace::new(&self.machine.data_dir)?;
        write_tree(&self.repo, listing, &workspace.tree(), self.machine.sandbox.limits().disk, with_content)?;
        Ok(workspace)
    }

    fn launch(
        &self,
        command: &Command,
        workspace: &Workspace,
        layer: Option<&Path>,
        network: bool,
    ) -> Result<Ran, GitError> {
        Ok(self.machine.sandbox.run(&Launch {
            command,
            workspace,
            layer,
            network,
            cancel: &self.assignment.cancel,
        })?)
    }
}

fn setup_command(spec: &LayerSpec) -> Command {
    Command { run: spec.run.clone(), env: Default::default(), timeout: spec.timeout }
}
