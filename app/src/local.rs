//! A local repository with the operator's settings: what `check`, `task` and `mcp` work on.

use std::path::PathBuf;

use mergegate_oracles::git::{LocalRepo, read_file};
use mergegate_oracles::{LocalExecutor, Sandbox, SavedRun, saved_runs};
use mergegate_policy::POLICY_FILE;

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

pub struct Local {
    pub repo: LocalRepo,
    pub data_dir: PathBuf,
    args: LocalArgs,
}

impl Local {
    pub fn open(args: &LocalArgs) -> Result<Self, Failure> {
        Ok(Self {
            repo: LocalRepo::discover(&args.repo)?,
            data_dir: args.settings.data_dir()?,
            args: args.clone(),
        })
    }

    pub fn base(&self) -> Result<String, mergegate_oracles::git::GitError> {
        self.args.base.clone().map_or_else(|| self.repo.default_branch(), Ok)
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
        Ok(read_file(&self.repo.source(), &tip, POLICY_FILE)?.and_then(Result::ok))
    }

    pub fn runs_dir(&self) -> PathBuf {
        self.data_dir.join("local-runs")
    }

    /// The error says how to get a working sandbox.
    pub fn executor(&self) -> Result<LocalExecutor, String> {
        let (limits, secrets) = (self.args.settings.limits(), secrets_in_environment());
        let sandbox = if self.args.no_sandbox {
            warn("running without the sandbox: commands can reach this machine's files and network");
            Sandbox::none(limits, secrets)
        } else {
            let key_file = std::env::var_os("MERGEGATE_PRIVATE_KEY_FILE").map(PathBuf::from);
            let hidden: Vec<PathBuf> = [Some(self.repo.root()), key_file, crate::config_file::named_file()]
                .into_iter()
                .flatten()
                .collect();
            Sandbox::resume(&self.data_dir, &hidden, limits, secrets)
                .map_err(|error| format!("{error}. `--no-sandbox` runs without it"))?
        };
        Ok(self.args.settings.executor(sandbox, &self.data_dir))
    }
}
