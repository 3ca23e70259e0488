//! A local repository with the operator's settings.

use std::path::PathBuf;

use mergegate_core::{CommitId, RepoPath};
use mergegate_git::{GitError, LocalRepo, Snapshot, Source, read_file};
use mergegate_oracles::{LocalExecutor, Request, SavedRun, saved_runs};
use mergegate_policy::{Claim, Context, POLICY_FILE};
use mergegate_sandbox::Sandbox;
use mergegate_sandbox::folders::Scratch;

use crate::exit::Failure;
use crate::settings::{RunSettings, secrets_in_environment};
use crate::terminal::warn;

#[derive(Clone, clap::Args)]
pub struct LocalArgs {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The branch that a change would merge into [default: the default branch]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Run commands straight on this machine, with its files and its network
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    settings: RunSettings,
}

impl LocalArgs {
    /// Opens the repository for `work`, on a thread that may block.
    pub async fn with_local<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Local) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let args = self.clone();
        tokio::task::spawn_blocking(move || work(&Local::open(&args)?)).await.map_err(Failure::error)?
    }
}

/// The commit to judge, and where to read it.
pub struct Head {
    pub source: Source,
    pub commit: CommitId,
    /// The paths in which it differs from `HEAD`, if it is the working copy.
    pub uncommitted: Vec<RepoPath>,
    /// The working copy's commit can be read for as long as this is kept.
    _store: Option<Scratch>,
}

pub struct Local {
    pub repo: LocalRepo,
    pub data_dir: PathBuf,
    args: LocalArgs,
}

impl Local {
    pub fn open(args: &LocalArgs) -> Result<Self, Failure> {
        let repo = LocalRepo::discover(&args.repo)?;
        Ok(Self { repo, data_dir: args.settings.data_dir()?, args: args.clone() })
    }

    pub fn base(&self) -> Result<String, GitError> {
        self.args.base.clone().map_or_else(|| self.repo.default_branch(), Ok)
    }

    /// The commit of that name, or else the working copy.
    pub fn head(&self, name: Option<&str>) -> Result<Head, GitError> {
        let commit = self.repo.resolve(name.unwrap_or("HEAD"))?;
        if name.is_some() {
            return Ok(Head { source: self.repo.source(), commit, uncommitted: Vec::new(), _store: None });
        }
        let store = Scratch::new(&self.data_dir)?;
        let Snapshot { commit, source, uncommitted } = self.repo.snapshot(store.path(), &self.data_dir)?;
        Ok(Head { source, commit, uncommitted, _store: Some(store) })
    }

    /// To judge `head` as a change to the ref `base`, by the policy on the ref `trusted`.
    pub fn request(
        &self,
        head: CommitId,
        base: &str,
        trusted: &str,
        tasks: &[String],
    ) -> Result<Request, GitError> {
        Ok(Request {
            claims: tasks.iter().cloned().map(Claim::Id).collect(),
            repository: self.repo.origin_name(),
            ..Request::new(head, self.repo.resolve(base)?, self.repo.resolve(trusted)?, Context::of_branch())
        })
    }

    /// To run `head` by its own policy, which may be the very thing that is being worked on.
    pub fn request_as_approved(&self, head: CommitId, tasks: &[String]) -> Result<Request, GitError> {
        let base = self.base()?;
        let mut request = self.request(head, &base, &base, tasks)?;
        (request.context.decisions.as_approved, request.context.trusted_branch) = (true, base);
        Ok(request)
    }

    /// `owner/name` where `origin` gives one, or else the folder's name.
    pub fn name(&self) -> String {
        let folder = || Some(self.repo.root().file_name()?.to_string_lossy().into_owned());
        self.repo.origin_name().or_else(folder).unwrap_or_default()
    }

    /// This repository's, newest first.
    pub fn runs(&self) -> Vec<SavedRun> {
        let (mut runs, identity) = (saved_runs(&self.runs_dir()), self.repo.source().identity);
        runs.retain(|run| run.about.identity == identity);
        runs
    }

    /// The policy file on the base, valid or not.
    pub fn policy(&self) -> Result<Option<Vec<u8>>, Failure> {
        let tip = self.repo.resolve(&self.base()?)?;
        Ok(read_file(&self.repo.source(), tip, POLICY_FILE)?.and_then(Result::ok))
    }

    pub fn runs_dir(&self) -> PathBuf {
        self.data_dir.join("local-runs")
    }

    /// The error says how to get a working sandbox.
    pub fn executor(&self) -> Result<LocalExecutor, Failure> {
        let (limits, secrets) = (self.args.settings.limits(), secrets_in_environment());
        let sandbox = if self.args.no_sandbox {
            warn("running without the sandbox: commands can reach this machine's files and network");
            Sandbox::none(limits, secrets)
        } else {
            let key_file = std::env::var_os("MERGEGATE_PRIVATE_KEY_FILE").map(PathBuf::from);
            let files = key_file.into_iter().chain(crate::settings::file::path());
            let hidden: Vec<PathBuf> = [self.repo.root()].into_iter().chain(files).collect();
            Sandbox::resume(&self.data_dir, &hidden, limits, secrets)
                .map_err(|error| Failure::error(format!("{error}. `--no-sandbox` runs without it")))?
        };
        Ok(self.args.settings.executor(sandbox, &self.data_dir))
    }
}
