//! What the server and the handles of one emulator share.

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::state::State;

/// GitHub gives up on a webhook after this long.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct World {
    pub url: String,
    pub api_url: String,
    pub maintainer_secret: String,
    pub storage: TempDir,
    pub client: reqwest::Client,
    pub runtime: Handle,
    state: Mutex<State>,
}

impl World {
    pub fn new(url: String, api_root: &str, runtime: Handle) -> Self {
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            // A pooled connection to a gate that has since restarted would lose a webhook.
            .pool_max_idle_per_host(0)
            .timeout(CLIENT_TIMEOUT)
            .build()
            .expect("build an HTTP client");
        Self {
            api_url: format!("{url}{api_root}"),
            url,
            maintainer_secret: format!("ghp_{}", Uuid::new_v4().simple()),
            storage: TempDir::with_prefix("github-emulator-").expect("create a temporary directory"),
            client,
            runtime,
            state: Mutex::default(),
        }
    }

    pub fn is_enterprise(&self) -> bool {
        self.api_url != self.url
    }

    /// Ignores poisoning, so that the first panic is the one a failing test shows.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Like `block_on`, but callable from inside another runtime. `None` once the emulator has stopped.
    pub fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let (sender, receiver) = mpsc::channel();
        self.runtime.spawn(async move { sender.send(work.await).is_ok() });
        receiver.recv().ok()
    }
}
