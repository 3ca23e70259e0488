//! A worker: takes a ticket for each free slot, for as long as the gate welcomes it.

mod mirrors;
mod running;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use mergegate_oracles::LocalExecutor;
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::mirrors::Mirrors;
use self::running::Running;
use crate::calls::{CallError, Caller};
use crate::link::Link;
use crate::protocol::{Call, Reply};
use crate::queue::Puller;
use crate::{lock, off_thread};

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(250);
const TIDY_EVERY: Duration = Duration::from_secs(5 * 60);
/// How often a worker calls within the gate's timeout.
const CALLS_A_TIMEOUT: u32 = 6;
/// How long a worker that is stopping waits for each of its last words.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct WorkerSettings {
    pub executor: LocalExecutor,
    pub slots: usize,
    /// The executor's. No other process may use it.
    pub data_dir: PathBuf,
    pub max_data: ByteSize,
}

pub struct Worker {
    caller: Caller,
    settings: WorkerSettings,
    mirrors: Mirrors,
    /// The gate's timeout, while the gate answers.
    welcome: watch::Sender<Option<Duration>>,
    /// While it has a free slot: since when it has been handed nothing.
    idle_since: Mutex<Option<Instant>>,
    stopping: CancellationToken,
}

impl Worker {
    /// Works until `stop` ends or the gate refuses this version. Then it hands its jobs back.
    pub async fn run(
        link: Link,
        settings: WorkerSettings,
        stop: impl Future<Output = ()>,
    ) -> Result<(), CallError> {
        let worker = Arc::new(Self {
            caller: Caller::new(link),
            mirrors: Mirrors::new(&settings.data_dir),
            settings,
            welcome: watch::Sender::new(None),
            idle_since: Mutex::default(),
            stopping: CancellationToken::new(),
        });
        let jobs = TaskTracker::new();
        let ended = tokio::select! {
            refused = worker.keep_greeting() => Err(refused),
            () = worker.keep_taking(&jobs) => Ok(()),
            () = worker.keep_tidy() => Ok(()),
            () = stop => Ok(()),
        };
        worker.stopping.cancel();
        jobs.close();
        jobs.wait().await;
        // If NATS is away, the tickets come back by themselves.
        let _ = tokio::time::timeout(FAREWELL_TIMEOUT, worker.caller.link.client.flush()).await;
        ended
    }

    /// Tells the gate that this worker is alive.
    async fn keep_greeting(&self) -> CallError {
        let mut trouble = None;
        loop {
            let idle_for = lock(&self.idle_since).map(|since| since.elapsed()).unwrap_or_default();
            let reconnected = self.caller.link.changed();
            let pause = match self.caller.call(&Call::Hello { idle_for }).await {
                Ok(Reply::Welcome { timeout }) => {
                    if self.welcome.send_replace(Some(timeout)).is_none() {
                        tracing::info!(slots = self.settings.slots, "ready for jobs");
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
        lock(&self.idle_since).iter_mut().for_each(|since| *since = Instant::now());
    }

    async fn keep_taking(self: &Arc<Self>, jobs: &TaskTracker) {
        let (slots, mut welcome) = (Arc::new(Semaphore::new(self.settings.slots)), self.welcome.subscribe());
        let (mut puller, mut is_failing) = (Puller::new(self.caller.link.clone()), false);
        while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
            // With the wrong key or version, it would only keep tickets from other workers.
            let Ok(Some(timeout)) = welcome.wait_for(Option::is_some).await.map(|timeout| *timeout) else {
                return;
            };
            lock(&self.idle_since).get_or_insert_with(Instant::now);
            let pulled = puller.pull().await;
            let was_failing = std::mem::replace(&mut is_failing, pulled.is_err());
            match pulled {
                Ok(Some(delivery)) => {
                    *lock(&self.idle_since) = None;
                    let running = Running::new(Arc::clone(self), delivery, timeout);
                    jobs.spawn(async move {
                        running.see_through().await;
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

    async fn keep_tidy(self: &Arc<Self>) {
        loop {
            let (worker, limit) = (Arc::clone(self), self.settings.max_data);
            if let Some(used) =
                off_thread(move || worker.mirrors.tidy(limit)).await.ok().filter(|used| *used > limit)
            {
                tracing::warn!(%used, %limit, "the data folder is over its limit, and all of it is in use");
            }
            sleep(TIDY_EVERY).await;
        }
    }
}
