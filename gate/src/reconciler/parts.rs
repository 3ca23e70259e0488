//! What the reconciler is made of.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mergegate_git::Mirror;
use mergegate_oracles::Executor;

use crate::clock::Clock;
use crate::github::{GitHub, RepoRef};
use crate::store::Store;

/// All that the reconciler touches is handed to it.
pub struct Parts {
    pub github: Arc<dyn GitHub>,
    pub executor: Arc<dyn Executor>,
    pub clock: Arc<dyn Clock>,
    pub store: Store,
    pub data_dir: PathBuf,
    pub sweep_interval: Duration,
    /// How long a merge has to last to count as having survived.
    pub matures_after: Duration,
    /// Where people reach the pages, for each check's Details link. It has no trailing slash.
    pub public_url: Option<String>,
}

impl Parts {
    pub(crate) fn run_url(&self, run: &str) -> Option<String> {
        self.public_url.as_ref().map(|url| format!("{url}/runs/{run}"))
    }

    pub(crate) fn runs_dir(&self) -> PathBuf {
        self.data_dir.join("runs")
    }

    pub(crate) fn mirror(&self, repo: &RepoRef) -> Mirror {
        Mirror::new(&self.data_dir, repo.id)
    }
}
