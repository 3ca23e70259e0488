//! Wires the judges to the gate's notifications.

use std::path::Path;
use std::sync::Arc;

use mergegate_advisory::{Opinion, Panel, Pull, Repository, Service, Snapshot, Store, is_advice};
use mergegate_gate::github::{AdvisoryClient, RepoRef};
use mergegate_gate::{BotPost, BotPostKind, Notification, PullStatus, RepoStatus};
use mergegate_oracles::Toolbox;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::forge::GitHubForge;
use crate::git_change::GitChange;
use crate::settings::JudgeSettings;

pub struct Adviser {
    pub github: AdvisoryClient,
    pub toolbox: Toolbox,
    /// With no trailing slash. A run's page is at `/runs/<id>`.
    pub public_url: Option<String>,
}

impl Adviser {
    /// Never fails: advice that cannot start is only missing.
    pub fn start(
        self,
        settings: &JudgeSettings,
        data_dir: &Path,
        mut events: Receiver<Notification>,
    ) -> Service {
        let (settings, mistake) = settings.or_no_models();
        if let Some(mistake) = mistake {
            tracing::warn!("no model will be asked for advice: {mistake}");
        }
        let service = Service::start(Panel::new(settings, Store::at(data_dir.join("advisory.sqlite"))));
        let listener = service.clone();
        tokio::spawn(async move {
            loop {
                match events.recv().await {
                    Ok(Notification::Status(status)) => listener.update(self.snapshot(status)),
                    Ok(Notification::BotPosted(post)) if post.app_id != Some(self.github.app_id()) => {
                        record(&post)
                    }
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        });
        service
    }

    fn snapshot(&self, status: Arc<RepoStatus>) -> Snapshot {
        let pull = |pull: &PullStatus| {
            let comment_id = |name: &String| name.strip_prefix("comment ")?.split('.').next()?.parse().ok();
            Pull {
                number: pull.number,
                head: pull.head,
                target: pull.target.clone(),
                draft: pull.draft,
                by_writer: pull.by_writer,
                subject: pull.judged.as_ref().and_then(|run| {
                    let (source, request) = (status.source.clone(), run.about.request.clone()?);
                    let (record, toolbox) = (Some(run.record.clone()), Ok(self.toolbox.clone()));
                    Some(GitChange { source, request, record, toolbox }.into_subject())
                }),
                asked: pull.review_requests.iter().filter_map(comment_id).max().unwrap_or(0),
            }
        };
        Snapshot {
            repository: repository(&status.repo),
            pulls: status.pulls.iter().map(pull).collect(),
            forge: Arc::new(GitHubForge {
                github: self.github.clone(),
                public_url: self.public_url.clone(),
                status,
            }),
        }
    }
}

fn repository(repo: &RepoRef) -> Repository {
    Repository { id: repo.id, name: repo.full_name.clone() }
}

fn record(post: &BotPost) {
    // GitHub does not say which App a review is from.
    if post.kind != BotPostKind::Review || !is_advice(&post.text) {
        let (kind, head, label) = (post.kind.as_ref(), post.head.as_deref(), post.state.as_deref());
        let opinion = Opinion { bot: &post.bot, kind, pull: post.pull, head, label, text: &post.text };
        opinion.record(&repository(&post.repo));
    }
}
