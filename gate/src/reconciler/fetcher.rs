//! Brings the commits that GitHub's API names into the mirror.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mergegate_git::{Mirror, Remote, Source, Wanted};
use mergegate_oracles::{PrepareError, config_at};
use mergegate_policy::RepoConfig;

use super::Parts;
use super::subject::{Branch, Claimant};
use crate::github::RepoRef;

/// `None` where the branch has no valid policy.
pub(super) type TrustedExam = Option<Arc<RepoConfig>>;

const EXAMS_KEPT: usize = 16;

/// The exams of the trusted tips that were read last, oldest first.
#[derive(Clone, Default)]
pub(super) struct ExamCache(Arc<Mutex<VecDeque<(String, TrustedExam)>>>);

impl ExamCache {
    fn get(&self, tip: &str) -> Option<TrustedExam> {
        let cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cache.iter().find(|(cached, _)| cached == tip).map(|(_, config)| config.clone())
    }
}

/// Fetches each commit at most once, whether or not that works. Its errors are the reasons of verdicts.
pub(super) struct Fetcher<'a> {
    pub(super) parts: &'a Parts,
    pub(super) repo: RepoRef,
    pub(super) clone_url: &'a str,
    pub(super) mirror: Mirror,
    exams: ExamCache,
    tried: BTreeMap<String, Result<(), String>>,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(parts: &'a Parts, repo: &RepoRef, clone_url: &'a str, exams: ExamCache) -> Self {
        Self {
            parts,
            repo: repo.clone(),
            clone_url,
            mirror: Mirror::new(&parts.data_dir, repo.id),
            exams,
            tried: BTreeMap::new(),
        }
    }

    pub(super) fn source(&self) -> Source {
        self.mirror.source().clone()
    }

    pub(super) async fn tip(&mut self, branch: &Branch) -> Result<String, String> {
        let tip = branch.tip.clone().ok_or_else(|| format!("GitHub knows no branch `{}`", branch.name))?;
        self.fetch(&tip, format!("refs/heads/{}", branch.name)).await?;
        Ok(tip)
    }

    pub(super) async fn head(&mut self, pull: &Claimant) -> Result<String, String> {
        self.fetch(&pull.head, pull.reference.clone()).await?;
        Ok(pull.head.clone())
    }

    /// A failure is no head's verdict: each is then fetched alone.
    pub(super) async fn heads_together(&self, pulls: &[&Claimant], timeout: Duration) -> Result<(), String> {
        let all: Vec<Wanted> = pulls
            .iter()
            .map(|pull| Wanted { commit: pull.head.clone(), reference: pull.reference.clone() })
            .collect();
        let (remote, mirror) = (self.remote().await?, self.mirror.clone());
        off_thread(move || mirror.fetch_together(&remote, &all, timeout)).await?
    }

    /// Whether asking for the commit needs no fetch.
    pub(super) async fn knows(&self, commit: &str) -> bool {
        let (mirror, wanted) = (self.mirror.clone(), commit.to_owned());
        self.tried.contains_key(commit) || off_thread(move || mirror.has(&wanted)).await == Ok(true)
    }

    /// Whether planning it needs no fetch of its head or of a submodule.
    pub(super) async fn has_all_of(&self, pull: &Claimant) -> bool {
        self.knows(&pull.head).await
            && self.missing_submodules(&pull.head, pull.target.tip.as_deref()).await.is_empty()
    }

    pub(super) fn remember(&mut self, commit: &str, result: Result<(), String>) {
        self.tried.insert(commit.to_owned(), result);
    }

    /// The branch whose policy judges changes to `target`.
    pub(super) async fn trusted_for<'b>(
        &mut self,
        default: &'b Branch,
        target: &'b Branch,
    ) -> Result<&'b Branch, String> {
        let is_listed =
            self.config(default).await?.is_some_and(|config| config.policy.branches.matches(&target.name));
        Ok(if is_listed { target } else { default })
    }

    pub(super) async fn config(&mut self, trusted: &Branch) -> Result<TrustedExam, String> {
        // Before any fetch, so that an idle repository needs no mirror.
        if let Some(config) = trusted.tip.as_ref().and_then(|tip| self.exams.get(tip)) {
            return Ok(config);
        }
        let tip = self.tip(trusted).await?;
        let (source, cache) = (self.source(), self.exams.clone());
        off_thread(move || {
            let config = match config_at(&source, &tip) {
                Err(PrepareError::Git(error)) => return Err(error.to_string()),
                config => config.ok().map(Arc::new),
            };
            let mut cache = cache.0.lock().unwrap_or_else(PoisonError::into_inner);
            if cache.len() == EXAMS_KEPT {
                cache.pop_front();
            }
            cache.push_back((tip, config.clone()));
            Ok(config)
        })
        .await?
    }

    async fn fetch(&mut self, commit: &str, reference: String) -> Result<(), String> {
        if let Some(result) = self.tried.get(commit) {
            return result.clone();
        }
        let result = self.fetch_if_missing(Wanted { commit: commit.to_owned(), reference }).await;
        self.remember(commit, result.clone());
        result
    }

    async fn remote(&self) -> Result<Remote, String> {
        self.parts.github.git_remote(&self.repo, self.clone_url).await.map_err(|error| error.to_string())
    }

    async fn fetch_if_missing(&self, wanted: Wanted) -> Result<(), String> {
        if self.knows(&wanted.commit).await {
            return Ok(());
        }
        let (remote, mirror) = (self.remote().await?, self.mirror.clone());
        off_thread(move || mirror.fetch(&remote, &wanted)).await?.map_err(|error| error.to_string())
    }
}

pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| format!("the gate failed inside: {error}"))
}
