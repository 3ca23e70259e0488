//! From a subject to a verdict: fetch its commits, plan each pull request, and run the plans.

use std::collections::BTreeMap;

use mergegate_oracles::git::{Mirror, Source, Wanted};
use mergegate_oracles::{Executor, Observer, PrepareError, Prepared, Request, Verdict, evaluate, prepare};
use mergegate_policy::{POLICY_FILE, digest};
use tokio_util::sync::CancellationToken;

use super::Parts;
use super::subject::{Branch, Subject};
use crate::github::RepoRef;

/// Fetches each commit at most once in a pass, whether or not that works.
pub(super) struct Fetcher<'a> {
    parts: &'a Parts,
    repo: RepoRef,
    clone_url: &'a str,
    mirror: Mirror,
    tried: BTreeMap<String, Result<(), String>>,
}

impl<'a> Fetcher<'a> {
    pub(super) fn new(parts: &'a Parts, repo: &RepoRef, clone_url: &'a str) -> Self {
        Self {
            parts,
            repo: repo.clone(),
            clone_url,
            mirror: Mirror::new(&parts.data_dir, repo.id),
            tried: BTreeMap::new(),
        }
    }

    /// The tips of the trusted branch and of the target.
    pub(super) async fn fetch_tips(&mut self, subject: &Subject) -> Result<(String, String), String> {
        Ok((self.fetch_tip(&subject.trusted).await?, self.fetch_tip(&subject.target).await?))
    }

    async fn fetch_tip(&mut self, branch: &Branch) -> Result<String, String> {
        let tip = branch.tip.clone().ok_or_else(|| format!("GitHub knows no branch `{}`", branch.name))?;
        self.fetch(Wanted { commit: tip.clone(), reference: format!("refs/heads/{}", branch.name) }).await?;
        Ok(tip)
    }

    async fn fetch(&mut self, wanted: Wanted) -> Result<(), String> {
        let commit = wanted.commit.clone();
        if let Some(result) = self.tried.get(&commit) {
            return result.clone();
        }
        let result = self.fetch_if_missing(wanted).await;
        self.tried.insert(commit, result.clone());
        result
    }

    async fn fetch_if_missing(&self, wanted: Wanted) -> Result<(), String> {
        let (mirror, commit) = (self.mirror.clone(), wanted.commit.clone());
        if off_thread(move || mirror.has(&commit)).await? {
            return Ok(());
        }
        let remote = self
            .parts
            .github
            .git_remote(&self.repo, self.clone_url)
            .await
            .map_err(|error| error.to_string())?;
        let mirror = self.mirror.clone();
        off_thread(move || mirror.fetch(&remote, &wanted)).await?.map_err(|error| error.to_string())
    }

    pub(super) async fn work_for(&mut self, subject: &Subject) -> Work {
        let parts = self.plan_members(subject).await.unwrap_or_else(|why| {
            let verdict = Verdict::error(&subject.key.head, "fetch", &why);
            vec![Part::Settled(Decided { verdict, request: None })]
        });
        // Pull requests that come to the same plan share one run.
        Work { parts: parts.into_iter().map(|part| (part.basis(), part)).collect() }
    }

    async fn plan_members(&mut self, subject: &Subject) -> Result<Vec<Part>, String> {
        let (trusted, target) = self.fetch_tips(subject).await?;
        let mut parts = Vec::new();
        for member in &subject.members {
            let head = subject.key.head.clone();
            self.fetch(Wanted {
                commit: head.clone(),
                reference: format!("refs/pull/{}/head", member.number),
            })
            .await?;
            let request = Request {
                head,
                target: target.clone(),
                trusted: trusted.clone(),
                claims: member.claims.clone(),
                repository: Some(self.repo.full_name.clone()),
                from_fork: member.from_fork,
                approved: false,
            };
            let (source, branch) = (self.mirror.source().clone(), subject.trusted.name.clone());
            parts.push(off_thread(move || Part::plan(&source, request, &branch)).await?);
        }
        Ok(parts)
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| format!("the gate failed inside: {error}"))
}

/// A verdict, and the request that it answers.
pub(super) struct Decided {
    pub(super) verdict: Verdict,
    pub(super) request: Option<Request>,
}

/// What is left to do for one pull request.
enum Part {
    Planned(Prepared, Request),
    Settled(Decided),
}

impl Part {
    fn plan(source: &Source, request: Request, trusted_branch: &str) -> Self {
        let hold =
            |reason: String, details: &[String]| Verdict::hold(&request.head, "policy", &reason, details);
        let verdict = match prepare(source, &request) {
            Ok(prepared) => return Self::Planned(prepared, request),
            Err(PrepareError::NoPolicy { .. }) => hold(
                format!(
                    "`{trusted_branch}` has no `{POLICY_FILE}`; write one with `mergegate init`, and have an admin merge it"
                ),
                &[],
            ),
            Err(PrepareError::InvalidPolicy(problems)) => hold(
                format!("the policy on `{trusted_branch}` is not valid; an admin has to merge a fix"),
                &[problems.to_string()],
            ),
            Err(PrepareError::Git(error)) => Verdict::error(&request.head, "git", &error.to_string()),
        };
        Self::Settled(Decided { verdict, request: Some(request) })
    }

    fn basis(&self) -> String {
        match self {
            Self::Planned(prepared, _) => prepared.basis().to_owned(),
            Self::Settled(decided) => digest(decided.verdict.record()),
        }
    }
}

/// The parts of one check, by their basis.
pub(super) struct Work {
    parts: BTreeMap<String, Part>,
}

impl Work {
    /// While this stays the same, a verdict stands.
    pub(super) fn basis(&self) -> String {
        digest(&self.parts.keys().collect::<Vec<_>>())
    }

    /// The worst of the pull requests' verdicts. Dropping the future stops its jobs.
    pub(super) async fn run(self, executor: &dyn Executor, observer: Observer<'_>) -> Option<Decided> {
        let mut all = Vec::new();
        for part in self.parts.into_values() {
            all.push(match part {
                Part::Settled(decided) => decided,
                Part::Planned(prepared, request) => {
                    let verdict = evaluate(&prepared, executor, &CancellationToken::new(), observer).await;
                    Decided { verdict, request: Some(request) }
                }
            });
        }
        all.into_iter().max_by_key(|decided| decided.verdict.status())
    }
}
