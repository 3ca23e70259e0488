//! Runs a command in the sandbox for what it prints. That is no evidence, and takes no oracle's slot.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::Instant;

use mergegate_core::Revision;
use mergegate_core::text::decode;
use mergegate_git::{GitError, Source};
use mergegate_policy::{Command, DEFAULT_ENVIRONMENT, Job, JobId, Overlay, Selection, TreeSpec, plan_setup};
use mergegate_sandbox::folders::without_data_dir;
use mergegate_sandbox::{Ending, Launch, Limit};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{JobRun, LocalExecutor, Machine};
use crate::executor::Assignment;
use crate::prepare::{PrepareError, prepare_with};
use crate::request::Request;

const MAX_OUTPUT_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Toolbox {
    machine: Arc<Machine>,
    slots: Arc<Semaphore>,
}

/// Both texts have their secrets masked.
#[derive(Debug, Clone)]
pub struct ToolOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Where the command saw the tree, for output with absolute paths.
    pub root: String,
}

/// Each completes "it …".
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("{0}")]
    Stopped(Limit),
    #[error("printed more than 16 MiB")]
    TooMuchOutput,
    /// The machine's trouble, so another try may do better.
    #[error("could not be run: {0}")]
    CouldNotRun(String),
}

impl<E: Into<GitError>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::CouldNotRun(error.into().to_string())
    }
}

impl LocalExecutor {
    /// The same sandbox, with `slots` of its own.
    pub fn toolbox(&self, slots: usize) -> Toolbox {
        Toolbox { machine: Arc::clone(&self.machine), slots: Arc::new(Semaphore::new(slots.clamp(1, 1024))) }
    }
}

impl Toolbox {
    /// Runs on the head's tree under the trusted `.mergegate/`, with the dependencies that an oracle
    /// would get and no network. Dropping the future stops the command.
    pub async fn run(
        &self,
        source: &Source,
        request: &Request,
        command: &Command,
    ) -> Result<ToolOutput, ToolError> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(io::Error::other)?;
        let cancel = CancellationToken::new();
        let _stop_when_left = cancel.clone().drop_guard();
        let (machine, source, request, command) =
            (Arc::clone(&self.machine), source.clone(), request.clone(), command.clone());
        let ran = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            let assignment = Assignment::new(tool_job(&source, &request)?, source, cancel);
            let job = JobRun { is_tool: true, ..JobRun::new(&machine, &assignment)? };
            job.until_undisturbed(|| job.run_tool(&command))
        });
        ran.await.map_err(io::Error::other)?.map_err(|error| match error {
            ToolError::CouldNotRun(why) => {
                ToolError::CouldNotRun(without_data_dir(&why, &self.machine.data_dir))
            }
            error => error,
        })
    }
}

fn tool_job(source: &Source, request: &Request) -> Result<Job, GitError> {
    let planned = match prepare_with(source, request, None, plan_setup) {
        Ok(prepared) => prepared.plan.jobs.into_iter().next(),
        Err(PrepareError::Git(error)) => return Err(error),
        Err(_) => None,
    };
    let overlays = vec![Overlay { revision: request.trusted.into(), paths: Selection::ConfigDir }];
    let tree = TreeSpec { overlays, ..Revision::from(request.head).into() };
    let bare = Job::new(JobId::Setup(DEFAULT_ENVIRONMENT.into()), tree.clone());
    Ok(planned.map_or(bare, |planned| Job { tree, ..planned.job }))
}

impl JobRun<'_> {
    fn run_tool(&self, command: &Command) -> Result<ToolOutput, ToolError> {
        let (job, sandbox) = (&self.assignment.job, &self.machine.sandbox);
        // A tool may need none of the dependencies, so it runs also where `setup` fails.
        let tools = self.tools(true).ok().flatten().unwrap_or_default();
        let layer = match &job.layer {
            Some(spec) if sandbox.isolates() => self.layer(spec, &tools)?.0,
            _ => None,
        };
        let workspace = self.check_out(&self.files_after_setup(&job.tree, layer.as_ref())?, |_| true)?;
        if let Some(spec) = job.layer.as_ref().filter(|_| !sandbox.isolates()) {
            self.run_setup(spec, &tools, &workspace)?;
        }
        let mut stdout = File::create_new(workspace.root().join("stdout"))?;
        let (launch, started) =
            (Launch::new(&command.run, command.timeout, &workspace, &self.assignment.cancel), Instant::now());
        let ran = self.launch(Launch {
            layer: layer.as_ref().map(|layer| layer.path()),
            stdout: Some(&stdout),
            env: job
                .layer
                .iter()
                .map(|spec| &spec.env)
                .chain([&command.env])
                .flat_map(Clone::clone)
                .collect(),
            prefixes: &tools.prefixes,
            ..launch
        });
        let passed = ran.as_ref().is_ok_and(|ran| ran.ending == Ending::Exited(0));
        self.confirm_whole(layer.iter().map(|layer| &layer.kept), passed, started.elapsed())?;
        let ran = ran?;
        let exit_code = match ran.ending {
            Ending::Exited(code) => code,
            Ending::Stopped(limit) => return Err(ToolError::Stopped(limit)),
            Ending::NotRun(why) | Ending::Unready(why) => return Err(io::Error::other(why).into()),
        };
        if stdout.metadata()?.len() > MAX_OUTPUT_BYTES {
            return Err(ToolError::TooMuchOutput);
        }
        let mut bytes = Vec::new();
        stdout.rewind()?;
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        let stdout = sandbox.mask(&decode(&bytes));
        Ok(ToolOutput { exit_code, stdout, stderr: ran.log.plain, root: sandbox.tree_as_seen(&workspace) })
    }
}
