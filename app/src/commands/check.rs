//! `mergegate check`: the server's own evaluation, on a local repository.

pub(super) mod progress;

use std::process::ExitCode;

use mergegate_core::words::some_of;
use mergegate_core::{CommitId, RuleId, one_line};
use mergegate_oracles::Verdict;
use serde_json::json;

use self::progress::Progress;
use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs, Question, Run};
use crate::render::verdict;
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
    let mut telemetry = None;
    exit::unless_interrupted(judge(&args, &mut telemetry)).await.inspect_err(|failure| {
        // Exit code 4 is the verdict `error`, and a script looks for it where it finds any other.
        if args.json && failure.is_error() {
            let mut record = json!(Verdict::error(CommitId::NONE, RuleId::FACTS, failure).record());
            record["head"] = "".into();
            show(record);
        }
    })
}

/// `telemetry` outlives it, so that an interrupted run's spans are sent too.
async fn judge(args: &Args, telemetry: &mut Option<Telemetry>) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    *telemetry = Some(Telemetry::for_local(&local.data_dir));
    let run = Run::prepare(&local, &args.question)?;
    let uncommitted = Some(run.uncommitted()).filter(|paths| !paths.is_empty()).map(some_of);
    let progress = Progress::new(run.jobs());
    let (record, logs) = run.finish(&|event| progress.show(event)).await;
    drop(progress);
    if args.json {
        show(serde_json::to_string(&record).map_err(Failure::error)?);
    } else {
        show(verdict::render(&record, logs.as_deref()));
        if let Some(paths) = uncommitted {
            show(one_line(&format!(
                "With the uncommitted changes to {paths}. To leave them out, add --head HEAD."
            )));
        }
        if record.held.iter().any(|item| !item.accepted) {
            show("To see the verdict after an approval, add --as-approved.");
        }
    }
    Ok(exit::code_of(record.verdict))
}
