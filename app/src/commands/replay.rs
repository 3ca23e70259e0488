//! `mergegate replay`: which verdicts a draft policy would change.

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressIterator};
use mergegate_oracles::{Memo, Replayed, try_policy};
use mergegate_policy::{Account, Policy};
use reqwest::Method;

use crate::admin::{AdminArgs, field};
use crate::exit::{self, Failure, OrFail};
use crate::local::{Local, LocalArgs};
use crate::render::replay::render;
use crate::terminal::show;

const RECORDED_RUNS: u32 = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// The draft
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Use the gate's recorded runs, as --repository also does. Otherwise this machine's are used
    #[arg(long, conflicts_with = "last")]
    gate: bool,
    /// Run the last N commits of the base, under the draft and under the base's policy
    #[arg(long, value_name = "N", conflicts_with = "repository", value_parser = clap::value_parser!(u16).range(1..))]
    last: Option<u16>,
    /// With --last, the GitHub login that rules take for each commit's author
    #[arg(long, value_name = "LOGIN", requires = "last")]
    author: Option<String>,
    /// Print every change as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    admin: AdminArgs,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    exit::unless_interrupted(replay(args)).await
}

async fn replay(args: &Args) -> Result<(), Failure> {
    let file = args.policy.display().to_string();
    let draft = std::fs::read(&args.policy).or_usage(format!("cannot read {file}"))?;
    Policy::parse(&draft).map_err(|mut problems| {
        problems.0.iter_mut().for_each(|problem| problem.file.clone_from(&file));
        Failure::usage(format!("the draft is not valid:\n{problems}"))
    })?;
    let replayed = if args.gate || args.admin.named_repository().is_some() {
        let query =
            [("repository", args.admin.repository(&args.local.repo)?), ("last", RECORDED_RUNS.to_string())];
        let answer = args.admin.call(Method::POST, "replay", |request| request.query(&query).body(draft));
        field(&answer.await?, "runs")?
    } else {
        let local = Local::open(&args.local)?;
        match args.last {
            None => Replayed::forecast_all(&local.repo.source(), &local.runs(), &draft),
            Some(last) => run_commits(&local, last, args.author.as_deref(), &draft).await?,
        }
    };
    show(match &replayed[..] {
        runs if args.json => serde_json::json!({ "runs": runs }).to_string(),
        [] => {
            "There is nothing to replay. Use --last N to run commits, or --gate for the gate's runs.".into()
        }
        runs => render(runs),
    });
    Ok(())
}

/// Each commit is a change to its first parent, whose tasks and scripts it is judged with.
async fn run_commits(
    local: &Local,
    last: u16,
    author: Option<&str>,
    draft: &[u8],
) -> Result<Vec<Replayed>, Failure> {
    let (source, current) = (local.repo.source(), local.policy()?);
    let executor = Arc::new(local.executor()?);
    let commits = local.repo.last_commits(local.repo.resolve(&local.base()?)?, last.into())?;
    let (progress, mut replayed) = (ProgressBar::new(commits.len() as u64), Vec::new());
    for (head, parent) in commits.into_iter().progress_with(progress) {
        let title = local.repo.subject(head).unwrap_or_default();
        let mut request = local.request(head, &parent, &parent, &[])?;
        request.context.author = author.map(Account::named);
        // What the two policies share runs once, so a flaky test cannot look like a difference.
        let memo = Memo::new(executor.clone());
        let before = match &current {
            Some(current) => try_policy(&source, &request, current, &memo).await.ok(),
            None => None,
        };
        replayed.push(match try_policy(&source, &request, draft, &memo).await {
            Ok(after) => Replayed::between(&title, before.as_ref(), &after),
            Err(error) => Replayed::impossible(request.head, &title, error.to_string()),
        });
    }
    Ok(replayed)
}
