//! A worker's own copies of repositories.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use mergegate_git::{Mirror, Remote, Source, Wanted};
use mergegate_oracles::tidy;
use mergegate_policy::Job;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::error::NotRun;

/// Held to fetch into a mirror or to remove it. Each job that uses the mirror keeps a clone.
type Turn = Arc<tokio::sync::Mutex<()>>;

pub(super) struct Mirrors {
    data_dir: PathBuf,
    turns: Mutex<HashMap<u64, Turn>>,
}

/// The mirror stays for as long as this does.
pub(super) struct InUse {
    mirror: Mirror,
    turn: Turn,
}

impl Mirrors {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.to_owned(), turns: Mutex::default() }
    }

    pub(super) fn open(&self, repository: u64) -> InUse {
        let turn = Arc::clone(self.turns.lock().entry(repository).or_default());
        InUse { mirror: Mirror::new(&self.data_dir, repository), turn }
    }

    /// Returns the size that is left.
    pub(super) fn tidy(&self, limit: ByteSize) -> ByteSize {
        // A job that comes for an idle mirror meanwhile has to wait.
        let reserved = RefCell::new(Vec::new());
        tidy(&self.data_dir, limit, |repository| {
            let mut turns = self.turns.lock();
            let idle = Some(turns.entry(repository).or_default()).filter(|turn| Arc::strong_count(turn) == 1);
            let turn = idle.and_then(|turn| Arc::clone(turn).try_lock_owned().ok());
            turn.map(|turn| reserved.borrow_mut().push(turn)).is_some()
        })
    }
}

impl InUse {
    pub(super) fn source(&self) -> Source {
        self.mirror.source().clone()
    }

    /// `remote` is awaited only if a commit is missing.
    pub(super) async fn fetch(
        &self,
        job: &Job,
        remote: impl Future<Output = Result<Remote, NotRun>>,
    ) -> Result<(), NotRun> {
        let turn = Arc::clone(&self.turn).lock_owned().await;
        let (mirror, commits) = (self.mirror.clone(), job.commits());
        let missing: Vec<_> =
            spawn_blocking(move || commits.into_iter().filter(|commit| !mirror.has(*commit)).collect())
                .await?;
        if missing.is_empty() {
            return Ok(());
        }
        let (mirror, remote) = (self.mirror.clone(), remote.await?);
        let fetch = move || {
            // A fetch outlives a job that is cancelled.
            let _turn = turn;
            let mut missing = missing.into_iter().filter(|commit| !mirror.has(*commit));
            missing.try_for_each(|commit| mirror.fetch(&remote, &Wanted { commit, reference: "HEAD".into() }))
        };
        spawn_blocking(fetch).await?.map_err(NotRun::Fetch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidying_spares_a_mirror_until_its_job_has_ended() {
        let data_dir = tempfile::tempdir().unwrap();
        let mirrors = Mirrors::new(data_dir.path());
        let [busy, idle] = [1, 2].map(|repository| mirrors.open(repository).source().git_dir);
        for git_dir in [&busy, &idle] {
            std::fs::create_dir_all(git_dir).unwrap();
            std::fs::write(git_dir.join("pack"), [1; 50_000]).unwrap();
        }
        let job = mirrors.open(1);
        mirrors.tidy(ByteSize::kb(1));
        assert_eq!((busy.exists(), idle.exists()), (true, false));
        drop(job);
        mirrors.tidy(ByteSize::kb(1));
        assert!(!busy.exists());
    }
}
