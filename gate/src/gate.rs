//! What pages and the admin API may ask of a running gate. It checks nobody's right to read: the caller does.

mod approval;

use std::sync::Arc;

use jiff::Timestamp;
use mergegate_core::{CommitId, RuleId};
use mergegate_git::{Mirror, Source, declared_urls, read_file, reverted_commits};
use mergegate_oracles::{About, Replayed, SavedRun, Watch, log_names, read_artifacts, read_log};
use mergegate_policy::POLICY_FILE;
use tokio::task::spawn_blocking;

pub use self::approval::Standing;
use crate::board::{TaskStatus, read_board};
use crate::brief::{Brief, BriefFacts};
use crate::decision::Decision;
use crate::github::{GitHubError, RepoRef, Role};
use crate::ledger::Entry;
use crate::reconciler::{Cue, FactError, Parts, Reconciler, Trusted};
use crate::store::{KnownRepository, RunFilter, StoreError};

const MOST_ENTRIES_IN_A_BRIEF: u32 = 200_000;

type Result<T, E = GateError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Gate(pub(crate) Reconciler);

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    /// The text is for whoever asked.
    #[error("{0}")]
    Refused(String),
    /// Worth another try. Anyone may read `cause`, and `why` is for the operator.
    #[error("{why}")]
    Unavailable { cause: &'static str, why: String },
}

impl From<StoreError> for GateError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable { cause: "the gate's database cannot be used", why: error.to_string() }
    }
}

impl From<&GitHubError> for GateError {
    fn from(error: &GitHubError) -> Self {
        let cause = match error {
            GitHubError::Unavailable(_) => "GitHub did not answer",
            GitHubError::RateLimited(_) | GitHubError::Paced(_) => "the App has met GitHub's rate limit",
            _ => "GitHub has refused the App",
        };
        Self::Unavailable { cause, why: error.to_string() }
    }
}

impl From<GitHubError> for GateError {
    fn from(error: GitHubError) -> Self {
        Self::from(&error)
    }
}

impl GateError {
    fn of_git(error: impl ToString) -> Self {
        Self::Unavailable { cause: "the repository could not be fetched or read", why: error.to_string() }
    }
}

/// A run that has no verdict, and is not under way.
pub struct Unfinished {
    pub repository_id: u64,
    pub head: CommitId,
    pub pull: Option<u64>,
    /// Or else a restart has broken it off, and it will go on.
    pub is_superseded: bool,
}

impl Gate {
    pub fn new(reconciler: &Reconciler) -> Self {
        Self(reconciler.clone())
    }

    pub(crate) fn parts(&self) -> &Parts {
        self.0.parts()
    }

    fn source(&self, repo: &RepoRef) -> Source {
        self.parts().mirror(repo).source().clone()
    }

    /// By name. Of two with one name, the one that has it now comes first.
    pub async fn repositories(&self) -> Result<Vec<KnownRepository>> {
        Ok(self.parts().store.aside().repositories().await?)
    }

    /// Those with a verdict, newest first.
    pub async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>> {
        Ok(self.parts().store.aside().runs(filter).await?)
    }

    /// Those that are queued or under way, newest first. Holding one keeps its span open.
    pub fn running(&self) -> Vec<Arc<Watch>> {
        self.0.outlets().running()
    }

    pub async fn log_names(&self, run: &str) -> Vec<String> {
        let (runs_dir, run) = (self.parts().runs_dir(), run.to_owned());
        spawn_blocking(move || log_names(&runs_dir, &run)).await.unwrap_or_default()
    }

    /// With its colour codes. `None` once it has been cleaned up.
    pub async fn log(&self, run: &str, name: &str) -> Option<String> {
        let (runs_dir, run, name) = (self.parts().runs_dir(), run.to_owned(), name.to_owned());
        spawn_blocking(move || read_log(&runs_dir, &run, &name)).await.ok()?
    }

    pub async fn artifacts(&self, run: &str, name: &str) -> Option<Vec<u8>> {
        let (runs_dir, run, name) = (self.parts().runs_dir(), run.to_owned(), name.to_owned());
        tokio::task::spawn_blocking(move || read_artifacts(&runs_dir, &run, &name)).await.ok()?
    }

    /// Where the run has no record of it, any submodule counts, and so does a commit that cannot be read.
    pub async fn may_have_read_private_submodules(&self, about: &About) -> bool {
        let (None, Some(id), Some(request)) = (about.private_submodules, about.repository_id, &about.request)
        else {
            return about.private_submodules == Some(true);
        };
        let source = Mirror::new(&self.parts().data_dir, id).source().clone();
        let commits = [request.head, request.trusted];
        let has_none = move || {
            commits.iter().all(|commit| declared_urls(&source, *commit).is_ok_and(|urls| urls.is_empty()))
        };
        !spawn_blocking(has_none).await.unwrap_or(false)
    }

    /// Asks GitHub each time.
    pub async fn role(&self, repo: &RepoRef, login: &str) -> Result<Role> {
        Ok(self.parts().github.role(repo, login).await?)
    }

    pub(crate) async fn trusted(&self, repo: &RepoRef, target: Option<&str>) -> Result<Option<Trusted>> {
        self.0.trusted_config(repo, target).await.map_err(|error| match error {
            FactError::GitHub(error) => GateError::from(&*error),
            error => GateError::of_git(error),
        })
    }

    pub async fn unfinished(&self, run: &str) -> Result<Option<Unfinished>> {
        let found = self.parts().store.aside().check_of_run(run.to_owned()).await?;
        Ok(found.map(|(repository_id, row)| Unfinished {
            repository_id,
            head: row.key.head,
            pull: row.pull,
            is_superseded: row.is_finished(),
        }))
    }

    pub async fn tasks(&self, repo: &RepoRef) -> Result<Vec<TaskStatus>> {
        let no_policy = GateError::Refused("the default branch has no valid policy".into());
        self.board(repo, &self.trusted(repo, None).await?.ok_or(no_policy)?).await
    }

    async fn board(&self, repo: &RepoRef, trusted: &Trusted) -> Result<Vec<TaskStatus>> {
        let (parts, source, tip) = (self.parts(), self.source(repo), trusted.tip);
        let reverted = spawn_blocking(move || reverted_commits(&source, tip)).await;
        let reverted = reverted.map_err(GateError::of_git)?.map_err(GateError::of_git)?;
        Ok(read_board(&parts.store.aside(), repo.id, &trusted.config, &reverted, parts.clock.now()).await?)
    }

    /// Up to `limit` entries after the one numbered `after`, oldest first.
    pub async fn ledger(
        &self,
        repo: Option<&RepoRef>,
        since: Timestamp,
        after: u64,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        Ok(self.parts().store.aside().ledger(repo.map(|repo| repo.id), since, after, limit).await?)
    }

    pub async fn brief(&self, repo: &RepoRef, days: u16) -> Result<Brief> {
        let (period, since) = Brief::period(self.parts().clock.now(), days);
        let entries = self.ledger(Some(repo), since, 0, MOST_ENTRIES_IN_A_BRIEF).await?;
        let (mut tasks, mut policy) = (Vec::new(), None);
        if let Some(trusted) = self.trusted(repo, None).await? {
            tasks = self.board(repo, &trusted).await?;
            let source = self.source(repo);
            let read =
                move || String::from_utf8(read_file(&source, trusted.tip, POLICY_FILE).ok()??.ok()?).ok();
            policy = spawn_blocking(read).await.ok().flatten();
        }
        let open = self.open_verdicts(repo).await?;
        let failed_attempts = self.parts().store.aside().failed_attempts(repo.id).await?;
        let stop = self.parts().store.stop_over(repo.id).await?;
        Ok(Brief::of(&BriefFacts {
            repository: &repo.full_name,
            period,
            entries: &entries,
            open: &open,
            tasks: &tasks,
            failed_attempts: &failed_attempts,
            stop: stop.as_ref().map(|stop| (stop.who.as_str(), stop.why.as_str())),
            policy: policy.as_deref(),
        }))
    }

    /// For each pull request that is ready, the latest verdict on its head that is not a stop's.
    async fn open_verdicts(&self, repo: &RepoRef) -> Result<Vec<SavedRun>> {
        let mut open = Vec::new();
        for pull in self.parts().github.open_pulls(repo).await?.into_iter().filter(|pull| !pull.draft) {
            let (repositories, head) = (Some(vec![repo.id]), Some(pull.head));
            let runs = self.runs(RunFilter { repositories, head, limit: 10, ..RunFilter::default() }).await?;
            let is_its_own = |SavedRun { record, about, .. }: &SavedRun| {
                about.target == pull.target && record.results.iter().all(|result| result.rule != RuleId::STOP)
            };
            if let Some(run) = runs.into_iter().find(is_its_own) {
                open.push(SavedRun { about: About { pull: Some(pull.number), ..run.about }, ..run });
            }
        }
        Ok(open)
    }

    /// The newest `last` runs, as a draft policy would have judged them.
    pub async fn replay(&self, repo: &RepoRef, draft: Vec<u8>, last: u32) -> Result<Vec<Replayed>> {
        let newest = RunFilter { repositories: Some(vec![repo.id]), limit: last, ..RunFilter::default() };
        let (runs, source) = (self.runs(newest).await?, self.source(repo));
        let replayed = spawn_blocking(move || Replayed::forecast_all(&source, &runs, &draft)).await;
        replayed.map_err(GateError::of_git)
    }

    /// Stores decisions about one repository or all, and asks for the reads that give them effect.
    pub(crate) async fn record(&self, repo: Option<RepoRef>, decisions: Vec<Decision>) -> Result<()> {
        let parts = self.parts();
        parts.store.add_decisions(repo.as_ref().map(|repo| repo.id), decisions, parts.clock.now()).await?;
        match repo {
            Some(repo) => self.0.look_at(repo, Cue::Changed),
            None => self.0.look_at_all(),
        }
        Ok(())
    }
}
