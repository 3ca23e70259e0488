//! A worker: takes a ticket for each free slot, for as long as the gate welcomes it.

mod delivery;
mod mirrors;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use mergegate_oracles::LocalExecutor;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::delivery::{CALLS_A_TIMEOUT, Delivery, SHUTDOWN_TIMEOUT, Shared, TRY_AGAIN_AFTER};
use self::mirrors::Mirrors;
use crate::calls::{CallError, Caller};
use crate::link::Link;
use crate::protocol::{Call, Reply};
use crate::queue::Puller;

const TIDY_EVERY: Duration = Duration::from_secs(5 * 60);

pub struct WorkerSettings {
    pub executor: LocalExecutor,
    pub slots: usize,
    /// The executor's. No other process may use it.
    pub data_dir: PathBuf,
    pub max_data: ByteSize,
}

pub struct Worker {
    shared: Arc<Shared>,
    /// The gate's timeout, while the gate answers.
    welcome: watch::Sender<Option<Duration>>,
    /// While it has a free slot: since when it has been handed nothing.
    idle_since: Mutex<Option<Instant>>,
}

impl Worker {
    /// Works until `stop` ends or the gate refuses this version. Then it hands its jobs back.
    pub async fn run(
        link: Link,
        settings: WorkerSettings,
        stop: impl Future<Output = ()>,
    ) -> Result<(), CallError> {
        let WorkerSettings { executor, slots, data_dir, max_data } = settings;
        let (caller, mirrors) = (Caller::new(link), Mirrors::new(&data_dir));
        let shared = Arc::new(Shared { caller, executor, mirrors, stopping: CancellationToken::new() });
        let worker = Self { shared, welcome: watch::Sender::new(None), idle_since: Mutex::default() };
        let jobs = TaskTracker::new();
        let ended = tokio::select! {
            refused = worker.send_heartbeats(slots) => Err(refused),
            () = worker.keep_taking(slots, &jobs) => Ok(()),
            () = worker.keep_tidy(max_data) => Ok(()),
            () = stop => Ok(()),
        };
        worker.shared.stopping.cancel();
        jobs.close();
        jobs.wait().await;
        // If NATS is away, the tickets come back by themselves.
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, worker.shared.caller.link.client.flush()).await;
        ended
    }

    /// Tells the gate that this worker is alive.
    async fn send_heartbeats(&self, slots: usize) -> CallError {
        let mut trouble = None;
        loop {
            let idle_for = self.idle_since.lock().map(|since| since.elapsed()).unwrap_or_default();
            let reconnected = self.shared.caller.link.changed();
            let pause = match self.shared.caller.call(&Call::Hello { idle_for }).await {
                Ok(Reply::Welcome { timeout }) => {
                    if self.welcome.send_replace(Some(timeout)).is_none() {
                        tracing::info!(slots, "ready for jobs");
                    }
                    trouble = None;
                    timeout / CALLS_A_TIMEOUT
                }
                Err(refused @ CallError::OtherVersion { .. }) => return refused,
                unwelcome => {
                    let why = unwelcome.err();
                    if let Some(why) = why.as_ref().filter(|_| why != trouble) {
                        tracing::warn!("waiting: {why}");
                    }
                    trouble = why;
                    self.welcome.send_replace(None);
                    self.restart_idle_time();
                    TRY_AGAIN_AFTER
                }
            };
            tokio::select! {
                () = sleep(pause) => {}
                () = reconnected => self.restart_idle_time(),
            }
        }
    }

    /// Time without the gate or without NATS says nothing about the queue.
    fn restart_idle_time(&self) {
        self.idle_since.lock().iter_mut().for_each(|since| *since = Instant::now());
    }

    async fn keep_taking(&self, slots: usize, jobs: &TaskTracker) {
        let (slots, mut welcome) = (Arc::new(Semaphore::new(slots)), self.welcome.subscribe());
        let (mut puller, mut is_failing) = (Puller::new(self.shared.caller.link.clone()), false);
        while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
            // With the wrong key or version, it would only keep tickets from other workers.
            let Ok(Some(timeout)) = welcome.wait_for(Option::is_some).await.map(|timeout| *timeout) else {
                return;
            };
            self.idle_since.lock().get_or_insert_with(Instant::now);
            let pulled = puller.pull().await;
            let was_failing = std::mem::replace(&mut is_failing, pulled.is_err());
            match pulled {
                Ok(Some(message)) => {
                    *self.idle_since.lock() = None;
                    let delivery = Delivery::new(Arc::clone(&self.shared), message, timeout);
                    jobs.spawn(async move {
                        delivery.handle().await;
                        drop(slot);
                    });
                }
                Ok(None) => {}
                Err(error) => {
                    if !was_failing {
                        tracing::warn!(%error, "cannot read the queue");
                    }
                    sleep(TRY_AGAIN_AFTER).await;
                }
            }
        }
    }

    async fn keep_tidy(&self, limit: ByteSize) {
        loop {
            let shared = Arc::clone(&self.shared);
            let used = spawn_blocking(move || shared.mirrors.tidy(limit)).await.unwrap_or_default();
            if used > limit {
                tracing::warn!(%used, %limit, "the data folder is over its limit, and all of it is in use");
            }
            sleep(TIDY_EVERY).await;
        }
    }
}
