//! Gives `serve` its executor: this machine, or workers.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_gate::Gate;
use mergegate_gate::github::GitHub;
use mergegate_git::Remote;
use mergegate_oracles::{Load, LocalExecutor, Slots};
use mergegate_workers::{Dispatcher, LinkSettings, ReadAccess, Timeouts};

use crate::exit::Failure;
use crate::settings::{BadValue, Nats, connect, duration};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Workers")]
pub struct Settings {
    #[command(flatten)]
    pub nats: Nats,
    /// The silence after which a worker counts as dead, and its jobs go to another
    #[arg(long, env = "MERGEGATE_WORKER_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    worker_timeout: Duration,
    /// How long a job waits while NATS is down or no worker is alive, before it ends as an error
    #[arg(long, env = "MERGEGATE_WORKER_WAIT", value_name = "DURATION", default_value = "1m", value_parser = timeout)]
    worker_wait: Duration,
}

fn timeout(text: &str) -> Result<Duration, BadValue> {
    let sensible = Duration::from_secs(1)..=Duration::from_secs(24 * 60 * 60);
    let timeout = duration(text).ok().filter(|timeout| sensible.contains(timeout));
    timeout.ok_or_else(|| BadValue::expected("a duration from 1s to 24h"))
}

impl Settings {
    /// Does not wait for NATS.
    pub async fn dispatcher(
        &self,
        link: LinkSettings,
        local: Arc<LocalExecutor>,
        data_dir: &Path,
    ) -> Result<Arc<Dispatcher>, Failure> {
        let timeouts = Timeouts { timeout: self.worker_timeout, wait: self.worker_wait };
        Ok(Arc::new(Dispatcher::new(connect(link).await?, local, data_dir, timeouts)))
    }
}

/// How many jobs run and wait, here and on workers together.
pub fn load(slots: &Slots, dispatcher: Option<&Dispatcher>) -> Load {
    let here = slots.load();
    let Some(there) = dispatcher.map(Dispatcher::load) else { return here };
    Load { running: here.running + there.running, waiting: here.waiting + there.waiting }
}

/// Answers workers for as long as the gate runs. It ends only if it cannot.
pub async fn answer(dispatcher: Option<Arc<Dispatcher>>, gate: Gate, github: Arc<dyn GitHub>) -> Failure {
    let Some(dispatcher) = dispatcher else { return std::future::pending().await };
    let ended = dispatcher.answer(Arc::new(FetchTokens { gate, github })).await;
    ended.map_or_else(Failure::error, |()| Failure::error("the client for NATS has ended"))
}

struct FetchTokens {
    gate: Gate,
    github: Arc<dyn GitHub>,
}

#[async_trait]
impl ReadAccess for FetchTokens {
    async fn remote(&self, repository: u64) -> Result<Option<Remote>, Box<dyn Error + Send + Sync>> {
        let mut known = self.gate.repositories().await?.into_iter().map(|known| known.repo);
        let Some(repo) = known.find(|repo| repo.id == repository) else { return Ok(None) };
        let url = self.github.repository(&repo).await?.clone_url;
        Ok(Some(self.github.git_remote(&repo, &url).await?))
    }
}
