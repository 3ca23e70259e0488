//! Runs a command in the sandbox for what it prints. That is no evidence, and takes no oracle's slot.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::Instant;

use mergegate_policy::{Command, Job, JobId, Overlay, Selection, TreeSpec, plan_setup};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{JobRun, LocalExecutor, Machine};
use crate::evidence::Ending;
use crate::executor::Assignment;
use crate::folders::without_data_dir;
use crate::git::{GitError, Source};
use crate::prepare::{PrepareError, Request, prepare_with};
use crate::sandbox::Launch;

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

impl LocalExecutor {
    /// The same sandbox, with `slots` of its own.
    pub fn toolbox(&self, slots: usize) -> Toolbox {
        Toolbox { machine: Arc::clone(&self.machine), slots: Arc::new(Semaphore::new(slots.clamp(1, 1024))) }
    }
}

impl Toolbox {
    /// Runs on the head's tree under the trusted `.mergegate/`, with the dependencies that an oracle
    /// would get and no network. The error completes "it …". Dropping the future stops the command.
    pub async fn run(
        &self,
        source: &Source,
        request: &Request,
        command: &Command,
    ) -> Result<ToolOutput, String> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(|error| error.to_string())?;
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
        let could_not =
            |why: String| format!("could not be run: {}", without_data_dir(&why, &self.machine.data_dir));
        ran.await
            .map_err(|error| could_not(error.to_string()))?
            .map_err(|error| could_not(error.to_string()))?
    }
}

fn tool_job(source: &Source, request: &Request) -> Result<Job, GitError> {
    let planned = match prepare_with(source, request, None, plan_setup) {
        Ok(prepared) => prepared.plan.jobs.into_iter().next(),
        Err(PrepareError::Git(error)) => return Err(error),
        Err(_) => None,
    };
    let overlays = vec![Overlay { commit: request.trusted.clone(), paths: Selection::ExamDir }];
    let tree = TreeSpec { commit: request.head.clone(), overlays };
    Ok(Job {
        id: JobId::Setup,
        tree,
        layer: planned.and_then(|planned| planned.job.layer),
        command: None,
        warmth: None,
    })
}

impl JobRun<'_> {
    fn run_tool(&self, command: &Command) -> Result<Result<ToolOutput, String>, GitError> {
        let (job, sandbox) = (&self.assignment.job, &self.machine.sandbox);
        // A tool may need none of the dependencies, so it runs also where `setup` fails.
        let layer = match &job.layer {
            Some(spec) if sandbox.isolates() => self.layer(spec)?.0,
            _ => None,
        };
        let workspace = self.check_out(&self.files_after_setup(&job.tree, layer.as_ref())?, |_| true)?;
        if let Some(spec) = job.layer.as_ref().filter(|_| !sandbox.isolates()) {
            self.run_setup(spec, &workspace)?;
        }
        let mut stdout = File::create_new(workspace.root().join("stdout"))?;
        let (launch, started) = (Launch::new(command, &workspace, &self.assignment.cancel), Instant::now());
        let ran = self.launch(Launch {
            layer: layer.as_ref().map(|layer| layer.path()),
            stdout: Some(&stdout),
            ..launch
        });
        let passed = ran.as_ref().is_ok_and(|ran| ran.ending == Ending::Exited(0));
        self.confirm_whole(layer.iter().map(|layer| &layer.kept), passed, started.elapsed())?;
        let ran = ran?;
        let exit_code = match ran.ending {
            Ending::Exited(code) => code,
            Ending::Stopped(why) => return Ok(Err(why)),
            Ending::NotRun(why) => return Err(io::Error::other(why).into()),
        };
        if stdout.metadata()?.len() > MAX_OUTPUT_BYTES {
            return Ok(Err("printed more than 16 MiB".into()));
        }
        let mut bytes = Vec::new();
        stdout.rewind()?;
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        let stdout = sandbox.mask(&String::from_utf8_lossy(&bytes));
        Ok(Ok(ToolOutput {
            exit_code,
            stdout,
            stderr: ran.log.plain,
            root: sandbox.tree_as_seen(&workspace),
        }))
    }
}
