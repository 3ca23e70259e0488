//! Gives `serve` its executor: this machine, or workers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_gate::Gate;
use mergegate_gate::github::GitHub;
use mergegate_oracles::git::Remote;
use mergegate_oracles::{Executor, Load, Secrets, Slots};
use mergegate_workers::{Dispatcher, LinkSettings, Patience, ReadAccess};

use crate::exit::Failure;
use crate::settings::{BadValue, Nats, connect, duration};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Workers")]
pub struct Settings {
    #[command(flatten)]
    nats: Nats,
    /// The silence after which a worker counts as dead, and its jobs go to another
    #[arg(long, env = "MERGEGATE_WORKER_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = patience)]
    worker_timeout: Duration,
    /// How long a job waits while NATS is down or no worker is alive, before it ends as an error
    #[arg(long, env = "MERGEGATE_WORKER_WAIT", value_name = "DURATION", default_value = "1m", value_parser = patience)]
    worker_wait: Duration,
}

fn patience(text: &str) -> Result<Duration, BadValue> {
    let sensible = Duration::from_secs(1)..=Duration::from_secs(24 * 60 * 60);
    let patience = duration(text).ok().filter(|patience| sensible.contains(patience));
    patience.ok_or_else(|| BadValue::expected("a duration from 1s to 24h"))
}

/// Settings that have been checked.
pub struct Plan(Option<(LinkSettings, Patience)>);

pub struct Workers {
    local: Arc<dyn Executor>,
    dispatcher: Option<Arc<Dispatcher>>,
}

impl Settings {
    pub fn check(&self, secrets: &mut Secrets) -> Result<Plan, Failure> {
        let patience = Patience { timeout: self.worker_timeout, wait: self.worker_wait };
        Ok(Plan(self.nats.link_settings("gate", secrets)?.map(|link| (link, patience))))
    }
}

impl Plan {
    /// Does not wait for NATS.
    pub async fn start(self, local: Arc<dyn Executor>, data_dir: &Path) -> Result<Workers, Failure> {
        let Some((link, patience)) = self.0 else { return Ok(Workers { local, dispatcher: None }) };
        let dispatcher = Dispatcher::new(connect(link).await?, Arc::clone(&local), data_dir, patience);
        Ok(Workers { local, dispatcher: Some(Arc::new(dispatcher)) })
    }
}

impl Workers {
    pub fn executor(&self) -> Arc<dyn Executor> {
        match &self.dispatcher {
            Some(dispatcher) => dispatcher.clone(),
            None => Arc::clone(&self.local),
        }
    }

    /// Tells how many jobs run and wait, on `slots` and on workers together.
    pub fn load(&self, slots: Slots) -> impl Fn() -> Load + Clone + use<> {
        let dispatcher = self.dispatcher.clone();
        move || {
            let add = |all: Load, more: Load| Load {
                running: all.running + more.running,
                waiting: all.waiting + more.waiting,
            };
            dispatcher.iter().map(|dispatcher| dispatcher.load()).fold(slots.load(), add)
        }
    }

    /// Answers workers for as long as the gate runs. It ends only if it cannot.
    pub async fn answer(&self, gate: Gate, github: Arc<dyn GitHub>) -> Failure {
        let Some(dispatcher) = self.dispatcher.clone() else { return std::future::pending().await };
        let ended = dispatcher.answer(Arc::new(FetchTokens { gate, github })).await;
        Failure::error(
            ended.map_or_else(|error| error.to_string(), |()| "the client for NATS has ended".into()),
        )
    }
}

struct FetchTokens {
    gate: Gate,
    github: Arc<dyn GitHub>,
}

#[async_trait]
impl ReadAccess for FetchTokens {
    async fn remote(&self, repository: u64) -> Result<Remote, String> {
        let known = self.gate.repositories().await.map_err(|error| error.to_string())?;
        let repo = known.into_iter().map(|known| known.repo).find(|repo| repo.id == repository);
        let repo = repo.ok_or("the gate no longer knows the repository")?;
        let remote =
            async { self.github.git_remote(&repo, &self.github.repository(&repo).await?.clone_url).await };
        remote.await.map_err(|error| error.to_string())
    }
}
