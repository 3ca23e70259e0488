//! Wires the judges to the gate's notifications, and to the terminal.

mod forge;
mod grade;
mod review;
mod settings;
mod subject;

use std::path::PathBuf;
use std::sync::Arc;

use mergegate_advisory::{
    News, Opinion, Panel, Pull, Repository, Round, Service, Store, StoreError, is_advice,
};
use mergegate_gate::github::{AdvisoryClient, RepoRef};
use mergegate_gate::{BotPost, BotPostKind, Notification, PullStatus, RepoStatus};
use mergegate_oracles::Toolbox;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use self::forge::GitHubForge;
pub use self::grade::{JudgeCommand, judge};
pub use self::review::{ReviewArgs, review};
pub use self::settings::Settings;
use self::subject::GitChange;

const DATABASE: &str = "advisory.sqlite";
/// It holds what `review` and `judge grade` have spent today.
const LOCAL_DATABASE: &str = "local-advisory.sqlite";

pub struct Wiring {
    pub data_dir: PathBuf,
    pub github: AdvisoryClient,
    pub toolbox: Toolbox,
    pub notifications: Receiver<Notification>,
    /// With no trailing slash. A run's page is at `/runs/<id>`.
    pub public_url: Option<String>,
}

/// The running judges.
#[derive(Clone)]
pub struct Advice(Service);

impl Advice {
    /// Never fails: advice that cannot start is only missing.
    pub fn start(settings: Settings, wiring: Wiring) -> Self {
        let Wiring { data_dir, github, toolbox, mut notifications, public_url } = wiring;
        let (settings, mistake) = settings.or_no_models();
        if let Some(mistake) = mistake {
            tracing::warn!("no model will be asked for advice: {mistake}");
        }
        let service = Service::start(Panel::new(settings, Store::at(data_dir.join(DATABASE))));
        let advice = Self(service.clone());
        tokio::spawn(async move {
            loop {
                match notifications.recv().await {
                    Ok(Notification::Status(status)) => {
                        service.hear(news(&github, &toolbox, public_url.clone(), status))
                    }
                    Ok(Notification::BotPosted(post)) if post.app_id != Some(github.app_id()) => {
                        record(&post)
                    }
                    Ok(_) | Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        });
        advice
    }

    /// Newest first.
    pub async fn rounds(&self, repository_id: u64, head: &str) -> Result<Vec<Round>, StoreError> {
        self.0.rounds(repository_id, head).await
    }
}

fn repository(repo: &RepoRef) -> Repository {
    Repository { id: repo.id, name: repo.full_name.clone() }
}

fn news(
    github: &AdvisoryClient,
    toolbox: &Toolbox,
    public_url: Option<String>,
    status: Arc<RepoStatus>,
) -> News {
    let pull = |pull: &PullStatus| {
        let comment_id = |name: &String| name.strip_prefix("comment ")?.split('.').next()?.parse().ok();
        Pull {
            number: pull.number,
            head: pull.head.clone(),
            target: pull.target.clone(),
            draft: pull.draft,
            by_writer: pull.by_writer,
            subject: pull.judged.as_ref().and_then(|run| {
                let (source, request) = (status.source.clone(), run.about.request.clone()?);
                let (record, toolbox) = (Some(run.record.clone()), Ok(toolbox.clone()));
                Some(GitChange { source, request, record, toolbox }.into_subject())
            }),
            asked: pull.review_requests.iter().filter_map(comment_id).max().unwrap_or(0),
        }
    };
    News {
        repository: repository(&status.repo),
        pulls: status.pulls.iter().map(pull).collect(),
        forge: Arc::new(GitHubForge { github: github.clone(), public_url, status }),
    }
}

fn record(post: &BotPost) {
    let kind = match post.kind {
        // GitHub does not say which App a review is from.
        BotPostKind::Review if is_advice(&post.text) => return,
        BotPostKind::Review => "review",
        BotPostKind::Comment => "comment",
        BotPostKind::Check => "check",
    };
    let (head, label) = (post.head.as_deref(), post.state.as_deref());
    Opinion { bot: &post.bot, kind, pull: post.pull, head, label, text: &post.text }
        .record(&repository(&post.repo));
}
