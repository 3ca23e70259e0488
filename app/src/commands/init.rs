//! `mergegate init`: writes a commented policy that fits the repository, and tries it.

use std::fs;

use console::style;
use mergegate_core::{CONFIG_DIR, Status, one_line};
use mergegate_git::{GitError, LocalRepo};
use mergegate_policy::POLICY_FILE;

use super::check::progress::Progress;
use crate::exit::{self, Failure, OrFail};
use crate::init::{self, Agent, Draft, Project};
use crate::local::{Local, LocalArgs, Question, Run};
use crate::render::verdict;
use crate::settings::http_url;
use crate::terminal::{show, warn};

const TRY_IT: &str = "mergegate check --as-approved";

#[derive(clap::Args)]
#[command(mut_arg("base", |base| base.hide(true)))]
pub struct Args {
    /// Replace an existing policy
    #[arg(long)]
    force: bool,
    /// Only write the policy, and do not try it
    #[arg(long)]
    no_check: bool,
    /// Also give this coding agent the MCP server and the stop hook. An existing policy then stays as it is
    #[arg(long = "agent", value_name = "NAME", value_delimiter = ',')]
    agents: Vec<Agent>,
    /// Also have it send traces, with no prompt text, to `mergegate ui` or to this address. That edits your own settings
    #[arg(long, value_name = "URL", requires = "agents", num_args = 0..=1, default_missing_value = "http://127.0.0.1:4318", value_parser = http_url)]
    traces: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let root = LocalRepo::discover(&args.local.repo)?.root();
    for agent in &args.agents {
        show(agent.connect(&root, args.traces.as_deref())?);
    }
    if args.agents.is_empty() || args.force || !root.join(POLICY_FILE).exists() {
        write_and_try(&args).await?;
    }
    if args.agents.is_empty() {
        show(
            "To give a coding agent the verdict before it stops: mergegate init --agent claude, codex or gemini",
        );
    }
    Ok(())
}

async fn write_and_try(args: &Args) -> Result<(), Failure> {
    let written = write_policy(&args.local, args.force, true)?;
    if written == Written::Placeholder {
        show(format_args!("\nNext: put your test command in it, and try it with: {TRY_IT}"));
        return Ok(());
    }
    let has_commit =
        !matches!(LocalRepo::discover(&args.local.repo)?.resolve("HEAD"), Err(GitError::NoCommits));
    if args.no_check || !has_commit {
        let first = if has_commit { "" } else { "make a first commit, and " };
        show(format_args!("\nNext: {first}try it with: {TRY_IT}\nThen land it on the default branch."));
        return Ok(());
    }
    // The policy is written, so whatever its trial shows is no failure of this command.
    let attempt = async || exit::unless_interrupted(async { Ok(trial(args.local.clone()).await) }).await;
    let mut tried = attempt().await?;
    if written == Written::ByMember && matches!(tried, Ok((Status::Fail | Status::Error, _))) {
        show("\nThe workspace's members do not pass one by one, so they get one oracle.\n");
        write_policy(&args.local, true, false)?;
        tried = attempt().await?;
    }
    let next = tried.map(|(_, next)| next).unwrap_or_else(|why| {
        warn(format_args!("could not try the policy: {why}"));
        format!("put that right, and try it with: {TRY_IT}")
    });
    show(format_args!("\nNext: {next}"));
    Ok(())
}

#[derive(PartialEq)]
enum Written {
    Placeholder,
    Whole,
    ByMember,
}

fn write_policy(args: &LocalArgs, force: bool, may_split: bool) -> Result<Written, Failure> {
    let repo = LocalRepo::discover(&args.repo)?;
    let project = Project::new(repo.root(), repo.files()?.iter().map(ToString::to_string).collect());
    let path = repo.root().join(POLICY_FILE);
    if fs::symlink_metadata(&path).is_ok() && !force {
        return Err(Failure::usage(format!("{POLICY_FILE} exists already; add --force to replace it")));
    }
    let mut draft = Draft::of(&project);
    let kind = if may_split && draft.split(&project) { Written::ByMember } else { Written::Whole };
    let written = fs::create_dir_all(repo.root().join(CONFIG_DIR))
        .and_then(|()| fs::write(&path, init::policy(&project, &draft)));
    written.or_error(format!("cannot write {}", path.display()))?;

    if draft.projects.is_empty() {
        warn("found no Python, JavaScript, Rust, Go or Java project with tests in this repository");
        show(format_args!(
            "Wrote {POLICY_FILE}. Its oracle fails until you put your own test command in it."
        ));
    } else {
        show(one_line(&format!("Wrote {POLICY_FILE} for {}.", draft.projects.join(" and "))));
    }
    for (heading, notes) in project.notes.sections() {
        show(format_args!("\n{}\n  - {}", style(format!("{heading}:")).bold(), notes.join("\n  - ")));
    }
    Ok(if draft.projects.is_empty() { Written::Placeholder } else { kind })
}

/// Judges the working copy against its own commit, and returns the verdict with the next step.
async fn trial(mut args: LocalArgs) -> Result<(Status, String), Failure> {
    args.base.get_or_insert_with(|| "HEAD".into());
    show("\nTrying it on the current commit. To skip this, add --no-check.\n");
    let run = Run::prepare(&Local::open(&args)?, &Question { as_approved: true, ..Question::default() })?;
    let progress = Progress::new(run.jobs());
    let (record, logs) = run.finish(&|event| progress.show(event)).await;
    drop(progress);
    show(verdict::results(&record, logs.as_deref()));

    let failed = record
        .results
        .iter()
        .find(|result| result.status == Status::Fail && result.rule.to_string().starts_with("oracle."));
    let next = match (record.verdict, failed) {
        (Status::Pass, _) => format!(
            "it passes. Commit {POLICY_FILE}, and land it on the default branch.\nTo pin the versions of any `tools` first, run: mergegate lock"
        ),
        (_, Some(failed)) => format!(
            "`{id}` fails. To see why, open its sandbox with: mergegate shell {id}\n\
             Then edit {POLICY_FILE}, and try again with: {TRY_IT}",
            id = one_line(&failed.id)
        ),
        (_, None) => format!(
            "the tests did not get to run. Mend what is named above, in {POLICY_FILE}, and try again with: {TRY_IT}"
        ),
    };
    Ok((record.verdict, next))
}
