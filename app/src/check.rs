//! `mergegate check`: the server's own evaluation, on a local repository.

mod progress;
pub mod report;
pub mod run;

use std::process::ExitCode;

use self::progress::Progress;
use self::run::{Question, Run};
use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::telemetry::Telemetry;
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    question: Question,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let _telemetry = Telemetry::for_local(&local.data_dir);
    let run = Run::prepare(&local, &args.question)?;
    let progress = Progress::new(run.jobs());
    let observer = |event: mergegate_oracles::Event<'_>| progress.show(event);
    let (record, logs) = tokio::select! {
        finished = run.finish(&observer) => finished,
        () = exit::interrupted() => return Ok(exit::INTERRUPTED.into()),
    };
    drop(progress);
    if args.json {
        show(serde_json::to_string(&record).map_err(Failure::error)?);
    } else {
        show(report::render(&record, logs.as_deref()));
        if record.held.iter().any(|item| !item.accepted) {
            show("To see the verdict after an approval, add --as-approved.");
        }
    }
    Ok(exit::code_of(record.verdict))
}
