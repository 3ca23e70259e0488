//! What pages and the admin API may ask of a running gate. It checks nobody's right to read: the caller does.

use std::sync::Arc;

use jiff::Timestamp;
use mergegate_git::{Mirror, Source, declared_urls, read_file};
use mergegate_oracles::{About, Replayed, SavedRun, Watch, log_names, read_artifacts, read_log};
use mergegate_policy::{Account, POLICY_FILE};
use tokio::task::spawn_blocking;

use crate::board::{TaskStatus, read_board};
use crate::brief::{Brief, BriefFacts};
use crate::decision::{Decision, DecisionKind, Via};
use crate::github::{GitHubError, RepoRef, Role};
use crate::hearing::may_approve;
use crate::ledger::Entry;
use crate::notification::PullStatus;
use crate::reconciler::{Cue, Parts, Reconciler, Trusted};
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
    /// Worth another try. The text is for the operator.
    #[error("{0}")]
    Unavailable(String),
}

impl From<StoreError> for GateError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<GitHubError> for GateError {
    fn from(error: GitHubError) -> Self {
        Self::Unavailable(error.to_string())
    }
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
        self.0.trusted_config(repo, target).await.map_err(|error| GateError::Unavailable(error.to_string()))
    }

    pub async fn tasks(&self, repo: &RepoRef) -> Result<Vec<TaskStatus>> {
        let no_policy = GateError::Refused("the default branch has no valid policy".into());
        self.board(repo, &self.trusted(repo, None).await?.ok_or(no_policy)?).await
    }

    async fn board(&self, repo: &RepoRef, trusted: &Trusted) -> Result<Vec<TaskStatus>> {
        let parts = self.parts();
        Ok(read_board(&parts.store.aside(), repo.id, &trusted.config, parts.clock.now()).await?)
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
        let status = self.0.outlets().status(repo.id);
        let pulls = status.iter().flat_map(|status| &status.pulls).filter(|pull| !pull.draft);
        let verdict =
            |pull: &PullStatus| pull.judged.clone().filter(|run| run.about.pull == Some(pull.number));
        let open: Vec<SavedRun> = pulls.filter_map(verdict).map(Arc::unwrap_or_clone).collect();
        let stop = self.parts().store.stop_over(repo.id).await?;
        Ok(Brief::of(&BriefFacts {
            repository: &repo.full_name,
            period,
            entries: &entries,
            open: &open,
            tasks: &tasks,
            stop: stop.as_ref().map(|stop| (stop.who.as_str(), stop.why.as_str())),
            policy: policy.as_deref(),
        }))
    }

    /// The newest `last` runs, as a draft policy would have judged them.
    pub async fn replay(&self, repo: &RepoRef, draft: Vec<u8>, last: u32) -> Result<Vec<Replayed>> {
        let newest = RunFilter { repositories: Some(vec![repo.id]), limit: last, ..RunFilter::default() };
        let (runs, source) = (self.runs(newest).await?, self.source(repo));
        let replayed = spawn_blocking(move || Replayed::forecast_all(&source, &runs, &draft)).await;
        replayed.map_err(|error| GateError::Unavailable(error.to_string()))
    }

    /// Whether this signed-in person could accept what the run holds. The error says why not.
    /// The author may: unlike their token, their browser is not in an agent's hands.
    pub async fn may_approve(&self, repo: &RepoRef, run: &SavedRun, login: &str) -> Result<()> {
        let refused = |why: &str| Err(GateError::Refused(why.into()));
        let status = self.0.outlets().status(repo.id);
        let mut pulls = status.iter().flat_map(|status| &status.pulls);
        if run.about.repository_id != Some(repo.id) || run.record.held.iter().all(|item| item.accepted) {
            return refused("nothing is held in this run");
        } else if !pulls.any(|pull| pull.judged.as_ref().is_some_and(|judged| judged.id == run.id)) {
            return refused("this run is no longer the verdict on an open pull request");
        }
        let trusted = self.trusted(repo, Some(&run.about.target)).await?;
        let policy = trusted.as_ref().map(|trusted| &trusted.config.policy);
        match may_approve(policy, &Account::named(login), self.role(repo, login).await?) {
            true => Ok(()),
            false => refused(&format!("`{login}` is not an approver")),
        }
    }

    /// Accepts exactly the items that the run shows as held.
    pub async fn approve(&self, repo: &RepoRef, run: &SavedRun, login: &str, why: &str) -> Result<()> {
        self.may_approve(repo, run, login).await?;
        let approval = Decision {
            source: format!("button {} {}", run.id, login.to_ascii_lowercase()),
            pull: run.about.pull,
            head: Some(run.record.head),
            items: run.record.held.iter().map(|item| item.key.clone()).collect(),
            ..Decision::new(DecisionKind::Approval, Via::Button, login, why.trim())
        };
        self.record(Some(repo.clone()), vec![approval]).await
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
