//! Advice's way to GitHub, through the client that can only remark.

use std::sync::Arc;

use async_trait::async_trait;
use mergegate_advisory::{Check, CheckText, Forge, ForgeError, Review};
use mergegate_core::CommitId;
use mergegate_gate::RepoStatus;
use mergegate_gate::github::{AdvisoryClient, AdvisoryRun, GitHubError, RepoRef};

pub(super) struct GitHubForge {
    pub(super) github: AdvisoryClient,
    pub(super) public_url: Option<String>,
    pub(super) status: Arc<RepoStatus>,
}

struct GitHubCheck {
    github: AdvisoryClient,
    repo: RepoRef,
    run: AdvisoryRun,
}

#[async_trait]
impl Forge for GitHubForge {
    fn has_spare_quota(&self) -> bool {
        self.github.has_spare_quota(&self.status.repo)
    }

    async fn own_reviews(&self, pull: u64) -> Result<Vec<String>, ForgeError> {
        self.github.own_reviews(&self.status.repo, pull).await.map_err(forge_error)
    }

    async fn threads_may_block(&self, branch: &str) -> bool {
        self.github.requires_resolved_threads(&self.status.repo, branch).await.unwrap_or(true)
    }

    async fn post_review(&self, pull: u64, review: &Review) -> Result<(), ForgeError> {
        self.github.post_review(&self.status.repo, pull, review).await.map_err(forge_error)
    }

    async fn create_check(&self, head: CommitId, text: &CheckText) -> Result<Box<dyn Check>, ForgeError> {
        let RepoStatus { repo, pulls, .. } = &*self.status;
        let run = pulls.iter().find(|pull| pull.head == head).and_then(|pull| pull.judged.as_ref());
        let page = self.public_url.as_ref().zip(run).map(|(url, run)| format!("{url}/runs/{}", run.id));
        let run = self.github.create_check(repo, head, page.as_deref(), text).await.map_err(forge_error)?;
        Ok(Box::new(GitHubCheck { github: self.github.clone(), repo: repo.clone(), run }))
    }
}

#[async_trait]
impl Check for GitHubCheck {
    async fn update(&self, text: &CheckText) -> Result<(), ForgeError> {
        self.github.update_check(&self.repo, self.run, text).await.map_err(forge_error)
    }
}

fn forge_error(error: GitHubError) -> ForgeError {
    match error {
        GitHubError::Refused { status: 422, .. } => ForgeError::Unprocessable(error.to_string()),
        _ => ForgeError::Other(error.to_string()),
    }
}
