//! `mergegate check`: the server's own evaluation, on a local repository.

mod progress;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mergegate_oracles::git::{GitError, LocalRepo, Source};
use mergegate_oracles::{PrepareError, Request, Sandbox, Verdict, evaluate, prepare, save_run};
use mergegate_policy::words::some_of;
use mergegate_policy::{Claim, POLICY_FILE};
use tokio_util::sync::CancellationToken;

use self::progress::Progress;
use crate::exit::{self, Failure};
use crate::settings::{RunSettings, secrets_in_environment};
use crate::terminal::{show, warn};

const RUN_FOLDERS_KEPT: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// The branch that the change would merge into [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The commit to judge
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    head: String,
    /// Where policy and tasks come from [default: the base]
    #[arg(long, value_name = "REF")]
    trusted: Option<String>,
    /// Claim a task, besides those that commit messages claim
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
    /// Judge uncommitted changes too
    #[arg(long, conflicts_with = "head")]
    worktree: bool,
    /// Judge the change as if a person had approved it: by its own edits to .mergegate/
    #[arg(long)]
    as_approved: bool,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// Run commands straight on this machine, with its files and its network
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    settings: RunSettings,
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<ExitCode, Failure> {
    let repo = LocalRepo::discover(&args.repo)?;
    let data_dir = args.settings.data_dir()?;
    let mut head = repo.resolve(&args.head)?;
    let snapshot = args.worktree.then(|| repo.snapshot(&data_dir)).transpose()?;
    let source = snapshot.as_ref().map_or_else(|| repo.source(), |snapshot| snapshot.source.clone());
    match &snapshot {
        Some(snapshot) => head.clone_from(&snapshot.commit),
        None => warn_of_uncommitted_changes(&repo, &head),
    }

    let check = Check { args: &args, repo: &repo, source, data_dir: &data_dir, config_file };
    let verdict = tokio::select! {
        verdict = check.judge(&head) => verdict?,
        () = exit::interrupted() => return Ok(exit::INTERRUPTED.into()),
    };
    let saved = save_run(&data_dir.join("local-runs"), &verdict, RUN_FOLDERS_KEPT);
    let folder = saved.inspect_err(|error| warn(format_args!("could not save the logs: {error}"))).ok();
    if args.json {
        show(serde_json::to_string(verdict.record()).map_err(Failure::error)?);
    } else {
        show(report::render(verdict.record(), folder.as_deref()));
    }
    Ok(exit::code_of(verdict.status()))
}

fn warn_of_uncommitted_changes(repo: &LocalRepo, head: &str) {
    if repo.resolve("HEAD").is_ok_and(|checked_out| checked_out == head) {
        match repo.uncommitted_paths() {
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => warn(format_args!(
                "uncommitted changes are not judged: {}; add --worktree to judge them too",
                some_of(&paths)
            )),
            Err(error) => warn(format_args!("could not look for uncommitted changes: {error}")),
        }
    }
}

struct Check<'a> {
    args: &'a Args,
    repo: &'a LocalRepo,
    source: Source,
    data_dir: &'a Path,
    config_file: Option<PathBuf>,
}

impl Check<'_> {
    async fn judge(&self, head: &str) -> Result<Verdict, Failure> {
        let base = match self.args.base.clone().map_or_else(|| self.repo.default_branch(), Ok) {
            Err(error @ GitError::Shallow) => return Ok(Verdict::error(head, "git", &error.to_string())),
            base => base?,
        };
        let trusted = self.args.trusted.as_ref().unwrap_or(&base);
        let request = Request {
            head: head.to_owned(),
            target: self.repo.resolve(&base)?,
            trusted: self.repo.resolve(trusted)?,
            claims: self.args.tasks.iter().cloned().map(Claim::Id).collect(),
            repository: self.repo.origin_name(),
            from_fork: false,
            approved: self.args.as_approved,
        };
        let prepared = match prepare(&self.source, &request) {
            Ok(prepared) => prepared,
            Err(PrepareError::Git(error)) => return Ok(Verdict::error(head, "git", &error.to_string())),
            Err(PrepareError::NoPolicy { head_has_one }) => return Err(self.no_policy(trusted, head_has_one)),
            Err(PrepareError::InvalidPolicy(problems)) => {
                return Err(Failure::usage(match self.args.as_approved {
                    true => format!("the policy is not valid:\n{problems}"),
                    false => format!(
                        "the policy on {trusted} is not valid:\n{problems}\nTo try a change that fixes it, add --as-approved."
                    ),
                }));
            }
        };
        let sandbox = match self.sandbox() {
            Ok(sandbox) => sandbox,
            Err(why) => return Ok(Verdict::error(head, "sandbox", &why)),
        };
        let executor = self.args.settings.executor(sandbox, self.data_dir);
        let progress = Progress::new(prepared.plan().jobs.len());
        Ok(evaluate(&prepared, &executor, &CancellationToken::new(), &|event| progress.show(event)).await)
    }

    fn sandbox(&self) -> Result<Sandbox, String> {
        let (limits, secrets) = (self.args.settings.limits(), secrets_in_environment());
        if self.args.no_sandbox {
            warn("running without the sandbox: commands can reach this machine's files and network");
            return Ok(Sandbox::none(limits, secrets));
        }
        let key_file = std::env::var_os("MERGEGATE_PRIVATE_KEY_FILE").map(PathBuf::from);
        let hidden: Vec<PathBuf> =
            [Some(self.repo.root()), key_file, self.config_file.clone()].into_iter().flatten().collect();
        Sandbox::start(self.data_dir, &hidden, limits, secrets)
            .map_err(|error| format!("{error}. `--no-sandbox` runs without it"))
    }

    fn no_policy(&self, trusted: &str, head_has_one: bool) -> Failure {
        let not_yet =
            format!("the policy is not on {trusted} yet, and a change is judged by the policy of its base");
        let worktree = if self.args.worktree { " --worktree" } else { "" };
        Failure::usage(if head_has_one {
            format!(
                "{not_yet}.\nTo judge this change by its own, run: mergegate check{worktree} --as-approved"
            )
        } else if !self.args.worktree && self.repo.root().join(POLICY_FILE).exists() {
            format!(
                "{not_yet}.\nTo try the one in your working tree, run: mergegate check --worktree --as-approved"
            )
        } else {
            format!("there is no {POLICY_FILE} on {trusted}.\nTo write one, run: mergegate init")
        })
    }
}
