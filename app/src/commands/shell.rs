//! `mergegate shell`: a shell in an oracle's sandbox, to find out why it fails.

mod terminal;

use std::process::ExitCode;

use mergegate_core::plain_text;
use mergegate_oracles::{Assignment, prepare_every_job};
use mergegate_policy::{Job, JobId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::terminal::Terminal;
use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::terminal::tell;

#[derive(clap::Args)]
pub struct Args {
    /// An oracle, a cell of its matrix such as unit@web, or a task
    id: String,
    /// The commit whose files it gets [default: the working copy, with its uncommitted changes]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let head = local.head(args.head.as_deref())?;
    let request = local.request_as_approved(head.commit, std::slice::from_ref(&args.id))?;
    let jobs = prepare_every_job(&head.source, &request)?;
    let job = choose(&jobs, &args.id)?;
    let command = job.command.as_ref().map_or("", |command| &command.run);
    tell(format_args!(
        "Nothing that you do here is kept. `{}` runs this, which is also in $MERGEGATE_RUN:",
        job.id
    ));
    tell(plain_text(command).trim_end().lines().map(|line| format!("    {line}\n")).collect::<String>());

    let cancel = CancellationToken::new();
    let _stop_when_left = cancel.clone().drop_guard();
    let assignment = Assignment::new(job.clone(), head.source.clone(), cancel);
    let mut delays = assignment.log.delays();
    let _explaining = AbortOnDropHandle::new(tokio::spawn(async move {
        while delays.changed().await.is_ok() {
            tell(&*delays.borrow_and_update());
        }
    }));
    let (executor, (terminal, stdio)) = (local.executor()?, Terminal::open().map_err(Failure::error)?);
    let ended = exit::unless_interrupted(async { Ok(executor.shell(assignment, stdio).await) }).await;
    drop(terminal);
    let code = ended?.map_err(|why| Failure::error(format!("{why}\n{}", why.output).trim_end()))?;
    Ok(u8::try_from(code).unwrap_or(u8::MAX).into())
}

fn choose<'a>(jobs: &'a [Job], wanted: &str) -> Result<&'a Job, Failure> {
    let named = || {
        jobs.iter().filter_map(|job| match &job.id {
            JobId::Oracle(id) | JobId::Task(id) => Some((id.as_str(), job)),
            _ => None,
        })
    };
    named().find(|(id, _)| *id == wanted).map(|(_, job)| job).ok_or_else(|| {
        let ids = named().map(|(id, _)| id).collect::<Vec<_>>().join(", ");
        Failure::usage(format!(
            "`{wanted}` is no oracle, and no task that can run here; choose one of: {ids}"
        ))
    })
}
