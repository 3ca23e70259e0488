//! A GitHub client that can only remark. It cannot approve, ask for changes, or touch the required check.

use std::sync::Arc;

use mergegate_core::CommitId;
use mergegate_core::markdown::remarks::{Annotation, CheckText, Comment, Review};
use serde_json::{Value, json};

use super::client::{AppClient, Purpose, escaped};
use super::creations::Urgency;
use super::error::Result;
use super::json::Id;
use super::transport::Call;
use super::types::{GitHub, RepoRef};
use crate::check::ANNOTATIONS_A_REQUEST;

const ADVISORY_CHECK: &str = "mergegate advisory";

/// It stands back, with `RateLimited`, once less than a fifth of the quota is left for verdicts.
#[derive(Clone)]
pub struct AdvisoryClient(Arc<AppClient>);

/// A run of the advisory check. Only creating one gives this, so no other run can be made neutral.
#[derive(Debug, Clone, Copy)]
pub struct AdvisoryRun(u64);

impl AdvisoryClient {
    pub fn new(client: Arc<AppClient>) -> Self {
        Self(client)
    }

    pub fn app_id(&self) -> u64 {
        self.0.app_id
    }

    pub fn has_spare_quota(&self, repo: &RepoRef) -> bool {
        self.client(repo).is_ok() && self.0.transport.creations.has_room(repo.installation, Urgency::Remark)
    }

    /// The client, unless advice has to stand back.
    fn client(&self, repo: &RepoRef) -> Result<&AppClient> {
        self.0.transport.spare_quota(repo.installation).map(|()| &*self.0)
    }

    /// An error means that it cannot be told, as under classic protection without `administration: read`.
    pub async fn requires_resolved_threads(&self, repo: &RepoRef, branch: &str) -> Result<bool> {
        let path = format!("branches/{}", escaped(branch));
        let rules: Vec<Value> =
            self.client(repo)?.list(repo, Purpose::Read, &format!("rules/{path}")).await?;
        if rules.iter().any(|rule| rule["parameters"]["required_review_thread_resolution"] == true) {
            return Ok(true);
        }
        let summary: Value = self.client(repo)?.get(repo, Purpose::Read, &path).await?;
        if summary["protected"] == false || summary["protection"]["enabled"] == false {
            return Ok(false);
        }
        let path = format!("{path}/protection");
        let classic: Value = self.client(repo)?.get(repo, Purpose::ReadProtection, &path).await?;
        Ok(classic["required_conversation_resolution"]["enabled"] == true)
    }

    /// The bodies of this App's own reviews.
    pub async fn own_reviews(&self, repo: &RepoRef, pull: u64) -> Result<Vec<String>> {
        let app: Value = self.0.read(None, "/app").await?.json()?;
        let login = format!("{}[bot]", app["slug"].as_str().unwrap_or_default());
        let path = format!("pulls/{pull}/reviews");
        let reviews: Vec<Value> = self.client(repo)?.list(repo, Purpose::Read, &path).await?;
        let own = reviews.iter().filter(|review| review["user"]["login"] == login);
        Ok(own.filter_map(|review| review["body"].as_str().map(str::to_owned)).collect())
    }

    /// Always a `COMMENT`, with a token that lacks `checks`. It is sent once, and may have arrived despite an error.
    pub async fn post_review(&self, repo: &RepoRef, pull: u64, review: &Review) -> Result<()> {
        let comment = |Comment { path, line, end_line, body }: &Comment| {
            let mut comment = json!({ "path": path, "line": end_line, "side": "RIGHT", "body": body });
            if line < end_line {
                (comment["start_line"], comment["start_side"]) = (json!(line), json!("RIGHT"));
            }
            comment
        };
        let comments: Vec<Value> = review.comments.iter().map(comment).collect();
        let review = json!({ "event": "COMMENT", "commit_id": review.head, "body": review.body, "comments": comments });
        let call = Call::post(repo.path(&format!("pulls/{pull}/reviews")), review);
        self.client(repo)?.take_turn(repo, Urgency::Remark)?;
        self.0.send_for(repo, Purpose::Answer, call).await.map(drop)
    }

    /// The run is completed and neutral from its first moment. It does not stand back, as a branch may require it.
    pub async fn create_check(
        &self,
        repo: &RepoRef,
        head: CommitId,
        details_url: Option<&str>,
        text: &CheckText,
    ) -> Result<AdvisoryRun> {
        let output = json!({ "title": text.title, "summary": text.summary });
        let mut run = json!({ "name": ADVISORY_CHECK, "head_sha": head, "status": "completed", "conclusion": "neutral", "output": output });
        details_url.into_iter().for_each(|url| run["details_url"] = json!(url));
        let call = Call::post(repo.path("check-runs"), run);
        self.0.take_turn(repo, Urgency::Check)?;
        Ok(AdvisoryRun(self.0.send_for(repo, Purpose::Check, call).await?.json::<Id>()?.id))
    }

    /// The text goes first, and lands even if the annotations are refused. Those are added to any earlier ones.
    pub async fn update_check(&self, repo: &RepoRef, run: AdvisoryRun, text: &CheckText) -> Result<()> {
        let annotation = |Annotation { path, line, end_line, is_warning, title, message }: &Annotation| {
            let level = if *is_warning { "warning" } else { "notice" };
            json!({ "path": path, "start_line": line, "end_line": end_line, "annotation_level": level, "title": title, "message": message })
        };
        let output = json!({ "title": text.title, "summary": text.summary });
        let path = repo.path(&format!("check-runs/{}", run.0));
        let call = Call::patch(path.clone(), json!({ "output": output }));
        self.client(repo)?.send_for(repo, Purpose::Check, call).await?;
        for batch in text.annotations.chunks(ANNOTATIONS_A_REQUEST) {
            let mut body = json!({ "output": output });
            body["output"]["annotations"] = batch.iter().map(annotation).collect();
            let call = Call { repeatable: false, ..Call::patch(path.clone(), body) };
            self.client(repo)?.send_for(repo, Purpose::Check, call).await?;
        }
        Ok(())
    }
}
