//! `mergegate fault`: plants one fault again, and runs the tests on it.

use std::process::ExitCode;

use mergegate_core::words::some_of;
use mergegate_core::{Status, one_line, plain_text};
use mergegate_oracles::{FaultError, try_fault};

use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// The fault, as a result names it
    #[arg(value_name = "PATH:LINE:NUMBER")]
    id: String,
    /// The commit in which to plant it [default: the working copy, with its uncommitted changes]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let head = local.head(args.head.as_deref())?;
    let (request, executor) = (local.request_as_approved(head.commit, &[])?, local.executor()?);
    let tried =
        exit::unless_interrupted(async { Ok(try_fault(&head.source, &request, &args.id, &executor).await) });
    let (fault, results) = tried.await?.map_err(|error| match error {
        FaultError::Prepare(error) => error.into(),
        error => Failure::usage(error),
    })?;
    show(format!("{}\n{}\n", one_line(&fault.to_string()), plain_text(&fault.diff)));
    for result in &results {
        let failed = Vec::from_iter(result.failures.iter().map(|test| &test.id));
        show(one_line(&match result.status {
            Status::Pass => format!("`{}` does not notice it: {}", result.id, result.reason),
            Status::Fail if !failed.is_empty() => {
                format!("`{}` notices it, in {}", result.id, some_of(&failed))
            }
            Status::Fail => format!("`{}` fails on it: {}", result.id, result.reason),
            _ => return Err(Failure::error(format!("`{}` could not run: {}", result.id, result.reason))),
        }));
    }
    let is_noticed = results.iter().any(|result| result.status == Status::Fail);
    Ok(exit::code_of(if is_noticed { Status::Pass } else { Status::Fail }))
}
