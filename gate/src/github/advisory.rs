//! A GitHub client that can only remark. It cannot approve, ask for changes, or touch the required check.

use std::sync::Arc;

use mergegate_core::CommitId;
use percent_encoding::utf8_percent_encode;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::{AppClient, ESCAPED};
use super::error::GitHubError;
use super::json::Id;
use super::tokens::{Purpose, Scope};
use super::transport::{Call, Reply};
use super::types::RepoRef;

const ADVISORY_CHECK: &str = "mergegate advisory";
const ANNOTATIONS_A_REQUEST: usize = 50;

/// It stands back, with `RateLimited`, once less than a fifth of the quota is left for verdicts.
#[derive(Clone)]
pub struct AdvisoryClient(Arc<AppClient>);

/// A run of the advisory check. Only creating one gives this, so no other run can be made neutral.
#[derive(Debug, Clone, Copy)]
pub struct AdvisoryRun(u64);

#[derive(Debug, Clone, Serialize)]
pub struct AdvisoryOutput {
    pub title: String,
    pub summary: String,
}

#[derive(Debug, Clone)]
pub struct Annotation {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    /// If not, it is a notice.
    pub is_warning: bool,
    pub title: String,
    pub message: String,
}

/// On the head's side of the diff.
#[derive(Debug, Clone)]
pub struct InlineComment {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub body: String,
}

impl AdvisoryClient {
    pub fn new(client: Arc<AppClient>) -> Self {
        Self(client)
    }

    pub fn app_id(&self) -> u64 {
        self.0.app_id
    }

    pub fn has_spare_quota(&self, repo: &RepoRef) -> bool {
        self.0.transport.spare_quota(repo.installation).is_ok()
    }

    async fn send(&self, repo: &RepoRef, purpose: Purpose, call: Call) -> Result<Arc<Reply>, GitHubError> {
        self.0.transport.spare_quota(repo.installation)?;
        self.0.send_for(repo, purpose, call).await
    }

    async fn list(&self, repo: &RepoRef, path: &str) -> Result<Vec<Value>, GitHubError> {
        self.0.transport.spare_quota(repo.installation)?;
        self.0
            .list(Some(Scope::of(repo, Purpose::Read)), &format!("/repos/{}/{path}", repo.full_name), None)
            .await
    }

    /// An error means that it cannot be told, as under classic protection without `administration: read`.
    pub async fn requires_resolved_threads(&self, repo: &RepoRef, branch: &str) -> Result<bool, GitHubError> {
        let branch = utf8_percent_encode(branch, ESCAPED);
        let rules = self.list(repo, &format!("rules/branches/{branch}")).await?;
        if rules.iter().any(|rule| rule["parameters"]["required_review_thread_resolution"] == true) {
            return Ok(true);
        }
        let path = format!("/repos/{}/branches/{branch}", repo.full_name);
        let summary: Value = self.send(repo, Purpose::Read, Call::get(path.clone())).await?.json()?;
        if summary["protected"] == false || summary["protection"]["enabled"] == false {
            return Ok(false);
        }
        let classic: Value = self
            .send(repo, Purpose::ReadProtection, Call::get(format!("{path}/protection")))
            .await?
            .json()?;
        Ok(classic["required_conversation_resolution"]["enabled"] == true)
    }

    /// The bodies of this App's own reviews.
    pub async fn own_reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<String>, GitHubError> {
        let app: Value = self.0.send(None, Call::get("/app".into())).await?.json()?;
        let login = format!("{}[bot]", app["slug"].as_str().unwrap_or_default());
        let reviews = self.list(repo, &format!("pulls/{pull}/reviews")).await?;
        let own = reviews.iter().filter(|review| review["user"]["login"] == login);
        Ok(own.filter_map(|review| review["body"].as_str().map(str::to_owned)).collect())
    }

    /// Always a `COMMENT`, with a token that lacks `checks`. It is sent once, and may have arrived despite an error.
    pub async fn post_review(
        &self,
        repo: &RepoRef,
        pull: u64,
        commit: CommitId,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<(), GitHubError> {
        let comment = |InlineComment { path, start_line, end_line, body }: &InlineComment| {
            let mut comment = json!({ "path": path, "line": end_line, "side": "RIGHT", "body": body });
            if start_line < end_line {
                (comment["start_line"], comment["start_side"]) = (json!(start_line), json!("RIGHT"));
            }
            comment
        };
        let comments: Vec<Value> = comments.iter().map(comment).collect();
        let review = json!({ "event": "COMMENT", "commit_id": commit, "body": body, "comments": comments });
        let call = Call::post(format!("/repos/{}/pulls/{pull}/reviews", repo.full_name), review);
        self.send(repo, Purpose::Answer, call).await.map(drop)
    }

    /// The run is completed and neutral from its first moment. It does not stand back, as a branch may require it.
    pub async fn create_check(
        &self,
        repo: &RepoRef,
        head: CommitId,
        details_url: Option<&str>,
        output: &AdvisoryOutput,
    ) -> Result<AdvisoryRun, GitHubError> {
        let mut run = json!({ "name": ADVISORY_CHECK, "head_sha": head, "status": "completed", "conclusion": "neutral", "output": output });
        details_url.into_iter().for_each(|url| run["details_url"] = json!(url));
        let call = Call::post(format!("/repos/{}/check-runs", repo.full_name), run);
        Ok(AdvisoryRun(self.0.send_for(repo, Purpose::Check, call).await?.json::<Id>()?.id))
    }

    /// The text goes first, and lands even if the annotations are refused. Those are added to any earlier ones.
    pub async fn update_check(
        &self,
        repo: &RepoRef,
        run: AdvisoryRun,
        output: &AdvisoryOutput,
        annotations: &[Annotation],
    ) -> Result<(), GitHubError> {
        let patch = |output: Value| {
            Call::patch(
                format!("/repos/{}/check-runs/{}", repo.full_name, run.0),
                json!({ "output": output }),
            )
        };
        self.send(repo, Purpose::Check, patch(json!(output))).await?;
        let annotation =
            |Annotation { path, start_line, end_line, is_warning, title, message }: &Annotation| {
                let level = if *is_warning { "warning" } else { "notice" };
                json!({ "path": path, "start_line": start_line, "end_line": end_line, "annotation_level": level, "title": title, "message": message })
            };
        for batch in annotations.chunks(ANNOTATIONS_A_REQUEST) {
            let mut output = json!(output);
            output["annotations"] = batch.iter().map(annotation).collect();
            self.send(repo, Purpose::Check, patch(output).repeatable(false)).await?;
        }
        Ok(())
    }
}
