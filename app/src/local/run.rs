//! One local evaluation, from a question to a saved record.

use std::path::PathBuf;

use mergegate_core::{CommitId, RepoPath, RuleId};
use mergegate_git::{GitError, Source};
use mergegate_oracles::{
    About, Event, LocalExecutor, Observer, PrepareError, Prepared, Preview, Record, Request, Verdict, Watch,
    Watched, config_at, forget_old_runs, prepare, save_run, traceparent_of,
};
use mergegate_policy::{Account, Context, Decisions, POLICY_FILE, Waiver};

use super::repo::{Head, Local};
use crate::exit::Failure;
use crate::terminal::warn;

const RUN_FOLDERS_KEPT: usize = 200;

#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Question {
    /// The commit to judge [default: the working copy, with its uncommitted changes]
    #[arg(long, value_name = "REF")]
    pub head: Option<String>,
    /// Where policy and tasks come from [default: the base]
    #[arg(long, value_name = "REF")]
    pub trusted: Option<String>,
    /// Claim a task, besides those that commit messages claim
    #[arg(long = "task", value_name = "ID")]
    pub tasks: Vec<String>,
    /// The GitHub login of the change's author, for rules that depend on it. A bot's ends with [bot]
    #[arg(long, value_name = "LOGIN")]
    pub author: Option<String>,
    /// The author is a bot, whatever its login
    #[arg(long, requires = "author")]
    pub bot: bool,
    /// Judge the change as if a person had waived this oracle
    #[arg(long, value_name = "ID")]
    pub as_waived: Vec<String>,
    /// Judge the working copy, as it does without --head
    #[arg(long, conflicts_with = "head")]
    pub worktree: bool,
    /// Judge the change as if a person had approved it: by its own tests and its own edits to .mergegate/
    #[arg(long)]
    pub as_approved: bool,
    /// Run everything, also what has passed on the same inputs before
    #[arg(long)]
    pub fresh: bool,
    /// As --fresh, and take no kept tree, layer, tools or `cache` folder: they are installed again
    #[arg(long)]
    pub cold: bool,
    /// Also plant faults in the changed code, and show whether the tests notice them
    #[arg(long)]
    pub proof: bool,
    /// Run only this oracle or task, and what it needs. The result is partial
    #[arg(long, value_name = "ID", conflicts_with_all = ["proof", "tasks"])]
    pub only: Vec<String>,
    /// Run the changed test files first, and stop at the first failure. The result is then partial
    #[arg(long)]
    pub fail_fast: bool,
}

pub struct Run {
    /// `Err` where the verdict is an error before anything can run.
    work: Result<(Preview, LocalExecutor), Box<Verdict>>,
    watch: Watch,
    runs_dir: PathBuf,
    head: Head,
}

impl Run {
    pub fn prepare(local: &Local, question: &Question) -> Result<Self, Failure> {
        let head = local.head(question.head.as_deref())?;
        let no_sandbox = |why: Failure| Box::new(Verdict::error(head.commit, RuleId::SANDBOX, why));
        let watch = watch(local, head.commit, question);
        traceparent_of(&head.source, head.commit).iter().for_each(|traceparent| watch.link_to(traceparent));
        let work = watch.step("plan").in_scope(|| plan(local, question, &head.source, head.commit))?;
        let work = work.map_err(|error| Box::new(Verdict::of_git_error(head.commit, &error)));
        let work = work.and_then(|preview| Ok((preview, local.executor().map_err(no_sandbox)?)));
        Ok(Self { work, watch, runs_dir: local.runs_dir(), head })
    }

    /// The paths in which what is judged differs from `HEAD`.
    pub fn uncommitted(&self) -> &[RepoPath] {
        &self.head.uncommitted
    }

    /// For its spans.
    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    pub fn jobs(&self) -> usize {
        self.work.as_ref().map_or(0, |(preview, _)| preview.jobs())
    }

    /// The record, and the folder of its logs. Dropping the future stops every job.
    pub async fn finish(self, observer: Observer<'_>) -> (Record, Option<PathBuf>) {
        let observer = |event: Event<'_>| {
            self.watch.observe(event);
            observer(event);
        };
        let (run, request) = match self.work {
            Ok((preview, executor)) => {
                (preview.run(&executor, &observer).await, Some(preview.request().clone()))
            }
            Err(verdict) => ((&*verdict).into(), None),
        };
        self.watch.conclude(&run.record);
        let Watched { id, about, .. } = self.watch.run();
        let saved = save_run(&self.runs_dir, id, &run, &About { request, ..about.clone() });
        forget_old_runs(&self.runs_dir, RUN_FOLDERS_KEPT);
        let logs = saved.inspect_err(|error| warn(format_args!("could not save the logs: {error}"))).ok();
        (run.record, logs)
    }
}

fn watch(local: &Local, head: CommitId, question: &Question) -> Watch {
    let about = About {
        repository: local.name(),
        identity: local.repo.source().identity,
        check: "mergegate check".into(),
        title: local.repo.subject(head).unwrap_or_else(|| "Uncommitted changes".into()),
        author: question.author.clone(),
        target: local.base().unwrap_or_default(),
        ..About::default()
    };
    let id = format!("{}-{:08x}", head.short(), uuid::Uuid::new_v4().as_fields().0);
    Watch::new(Watched { id, head, url: None, about })
}

/// The outer error is the user's to put right. The inner one is a fact that git cannot establish.
fn plan(
    local: &Local,
    question: &Question,
    source: &Source,
    head: CommitId,
) -> Result<Result<Preview, GitError>, Failure> {
    let base = match local.base() {
        Err(error @ GitError::Shallow) => return Ok(Err(error)),
        base => base?,
    };
    let trusted = question.trusted.as_ref().unwrap_or(&base);
    let mut request = Request {
        fresh: question.fresh || question.cold,
        cold: question.cold,
        ..local.request(head, &base, trusted, &question.tasks)?
    };
    // Nobody's rights on GitHub are known here, so only those in `approvers` count as approvers.
    let author = question.author.as_deref().map(Account::named);
    let author = author.map(|author| Account { is_bot: author.is_bot || question.bot, ..author });
    let is_approver = |author| {
        config_at(source, request.trusted).is_ok_and(|config| config.policy.may_approve(author, false))
    };
    let waiver =
        |id: &String| Waiver { who: "--as-waived".into(), oracle: id.clone(), why: "a preview".into() };
    let waivers = question.as_waived.iter().map(waiver).collect();
    let decisions = Decisions { as_approved: question.as_approved, waivers, ..Decisions::default() };
    request.context = Context {
        author_is_approver: author.as_ref().is_some_and(is_approver),
        author,
        decisions,
        trusted_branch: trusted.clone(),
        ..Context::of_branch()
    };

    let whole = |prepared: Prepared| Ok(if question.proof { prepared.with_proof() } else { prepared }.into());
    let preview = match &question.only[..] {
        [] => prepare(source, &request).map(whole),
        ids => Preview::of(source, &request, ids),
    };
    match preview {
        Ok(Ok(preview)) => Ok(Ok(if question.fail_fast { preview.failing_fast() } else { preview })),
        Ok(Err(unknown)) => Err(Failure::usage(unknown)),
        Err(PrepareError::Git(error)) => Ok(Err(error)),
        Err(PrepareError::NoPolicy { head_has_one, .. }) => {
            Err(no_policy(local, question, trusted, head_has_one))
        }
        Err(error) if question.as_approved => Err(Failure::usage(error)),
        Err(PrepareError::InvalidPolicy { problems, .. }) => Err(Failure::usage(format!(
            "the policy on {trusted} is not valid:\n{problems}\nTo try a change that fixes it, add --as-approved."
        ))),
    }
}

fn no_policy(local: &Local, question: &Question, trusted: &str, head_has_one: bool) -> Failure {
    let not_yet =
        format!("the policy is not on {trusted} yet, and a change is judged by the policy of its base");
    Failure::usage(if head_has_one {
        format!("{not_yet}.\nTo judge this change by its own, run: mergegate check --as-approved")
    } else if question.head.is_some() && local.repo.root().join(POLICY_FILE).exists() {
        format!("{not_yet}.\nTo try the one in your working copy, run: mergegate check --as-approved")
    } else {
        format!("there is no {POLICY_FILE} on {trusted}.\nTo write one, run: mergegate init")
    })
}
