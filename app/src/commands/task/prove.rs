//! `mergegate task prove`: does this task fail without the work, and pass with it?

use std::path::PathBuf;
use std::process::ExitCode;

use mergegate_core::words::count;
use mergegate_core::{RuleId, Status, one_line};
use mergegate_git::Source;
use mergegate_oracles::{Bundle, Request, TaskOutcome, config_at, try_tasks};
use mergegate_policy::{Claim, Context, Task};
use mergegate_sandbox::folders::Scratch;

use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::render::verdict;
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// The task, as the working tree has it
    id: String,
    /// A commit that does the work
    #[arg(long, value_name = "REF")]
    solution: String,
    /// How many times in a row it has to hold
    #[arg(short = 'k', long, value_name = "K", default_value = "3", value_parser = clap::value_parser!(u32).range(1..=100))]
    times: u32,
    /// For a sealed task, the folder that was sealed
    #[arg(long, value_name = "FOLDER")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: &Args) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let working_tree = local.head(None)?;
    let bundles = Scratch::new(&local.data_dir).map_err(Failure::error)?;
    let source = Source { bundles_dir: Some(bundles.path().to_owned()), ..working_tree.source.clone() };
    let config = config_at(&source, working_tree.commit).map_err(Failure::usage)?;
    let missing = || Failure::usage(format!("there is no {}", Task::file(&args.id)));
    let task = config.tasks.get(&args.id).ok_or_else(missing)?;
    check_provable(task.as_ref().map_err(Failure::usage)?, args, &bundles)?;

    let (head, target) = (local.repo.resolve(&args.solution)?, local.repo.resolve(&local.base()?)?);
    let context = Context { has_bundles: true, ..Context::of_branch() };
    let request = Request {
        claims: [Claim::Id(args.id.clone())].into(),
        fresh: true,
        ..Request::new(head, target, working_tree.commit, context)
    };
    let executor = local.executor()?;
    for time in 1..=args.times {
        let record = try_tasks(&source, &request, &executor).await?;
        let mut verified = record.tasks.iter().filter(|task| task.outcome == TaskOutcome::VerifiedOutcome);
        if !verified.any(|task| task.id == args.id) {
            show(verdict::results(&record, None));
            show(format_args!("\nNot proven: run {time} of {} did not verify `{}`.", args.times, args.id));
            let status = if record.verdict == Status::Error { Status::Error } else { Status::Fail };
            return Ok(exit::code_of(status));
        }
        let result = record.results.iter().find(|result| result.rule == RuleId::task(&args.id));
        show(format_args!("{time}/{}  {}", args.times, one_line(result.map_or("", |result| &result.reason))));
    }
    let times = count(args.times as usize, "time");
    show(format_args!(
        "\nProven: doing nothing fails, and {} passes, {times} out of {}.",
        args.solution, args.times
    ));
    Ok(ExitCode::SUCCESS)
}

fn check_provable(task: &Task, args: &Args, bundles: &Scratch) -> Result<(), Failure> {
    if task.verification_cmd.is_none() || !task.fails_on_base {
        return Err(Failure::usage(
            "only a task with a `verification_cmd` that fails on the base can be proven",
        ));
    }
    let Some(sealed) = &task.sealed else { return Ok(()) };
    let Some(folder) = &args.bundle else {
        return Err(Failure::usage("the task is sealed; name its folder with --bundle"));
    };
    let bytes = Bundle::pack(folder).map_err(Failure::usage)?;
    match Bundle::store(bundles.path(), &bytes).map_err(Failure::error)? {
        digest if digest == *sealed => Ok(()),
        _ => Err(Failure::usage(format!(
            "{} is not what the task was sealed with; run `mergegate seal` again",
            folder.display()
        ))),
    }
}
