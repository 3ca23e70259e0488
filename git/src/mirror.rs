//! The server's one cached copy of a repository.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use mergegate_core::{CommitId, Digest};

use crate::damage;
use crate::error::GitError;
use crate::fetch::{FetchError, Remote, fetch};
use crate::ids::oid;
use crate::program::TIMEOUT;
use crate::source::Source;
use crate::submodules::store_of;

const PRIVATE_MARK: &str = "is-private";

#[derive(Debug, Clone)]
pub struct Mirror(Source);

/// A commit, and the remote's ref that should lead to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wanted {
    pub commit: CommitId,
    pub reference: String,
}

impl Wanted {
    /// The local ref only tells later fetches what is already here.
    fn refspec(&self, source: &str) -> String {
        format!("+{source}:refs/known/{}", Digest::of(&self.reference))
    }
}

impl Mirror {
    pub fn new(data_dir: &Path, repository_id: u64) -> Self {
        let git_dir = data_dir.join("mirrors").join(format!("{repository_id}.git"));
        let bundles_dir = Some(data_dir.join("sealed").join(repository_id.to_string()));
        Self(Source { git_dir, identity: format!("mirror:{repository_id}"), bundles_dir })
    }

    /// Where this one keeps the submodule that `.gitmodules` gives this URL for.
    pub fn submodule(&self, url: &str) -> Self {
        Self(Source { git_dir: store_of(&self.0.git_dir, url), ..self.0.clone() })
    }

    /// For a submodule, before anything is fetched into it.
    pub fn mark_private(&self) -> io::Result<()> {
        self.create_folder().and_then(|()| fs::write(self.0.git_dir.join(PRIVATE_MARK), ""))
    }

    /// Whether a job on this mirror may be given a private submodule's files.
    pub fn has_private_submodules(&self) -> bool {
        self.private_submodules().next().is_some()
    }

    fn private_submodules(&self) -> impl Iterator<Item = PathBuf> {
        let stores = fs::read_dir(self.0.git_dir.join("modules")).into_iter().flatten().flatten();
        stores.map(|store| store.path()).filter(|store| store.join(PRIVATE_MARK).exists())
    }

    /// Once the repository itself is public, no change may be shown them any more.
    pub fn remove_private_submodules(&self) -> io::Result<()> {
        // The objects first, so that a crash cannot leave them without their mark.
        let remove =
            |store: PathBuf| damage::remove(&store.join("objects")).and_then(|()| damage::remove(&store));
        self.private_submodules().try_for_each(remove)
    }

    pub fn source(&self) -> &Source {
        &self.0
    }

    /// A mirror that may be damaged has nothing, until a fetch has verified it.
    pub fn has(&self, commit: CommitId) -> bool {
        damage::looks_sound(&self.0.git_dir) && self.can_read(commit)
    }

    fn can_read(&self, commit: CommitId) -> bool {
        self.0.open().is_ok_and(|repo| repo.find_commit(oid(commit)).is_ok())
    }

    fn create_folder(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0.git_dir)
    }

    fn create(&self) -> io::Result<()> {
        self.create_folder().and_then(|()| damage::restore_layout(&self.0.git_dir))
    }

    /// Asks for the commit by id, since a ref can lag behind. Whatever the remote sends, only the
    /// presence of that id counts as success.
    pub fn fetch(&self, remote: &Remote, wanted: &Wanted) -> Result<(), GitError> {
        let failed = self.mend_and_fetch(remote, wanted).unwrap_or_else(|error| {
            tracing::warn!(mirror = %self.0.git_dir.display(), %error, "could not write to a mirror");
            Some(error.into())
        });
        failed.map_or(Ok(()), |FetchError { why, is_refusal }| {
            Err(GitError::Fetch { commit: wanted.commit, why, is_refusal })
        })
    }

    /// Gives the reason, if the commit is not here afterwards.
    fn mend_and_fetch(&self, remote: &Remote, wanted: &Wanted) -> io::Result<Option<FetchError>> {
        let commit = wanted.commit;
        let mend =
            || damage::mend(&self.0.git_dir, self.can_read(commit).then_some(commit.as_str()).as_slice());
        self.create()?;
        if !damage::looks_sound(&self.0.git_dir) {
            mend()?;
        }
        let mut failed = self.ask(remote, wanted)?;
        if failed.may_be_local() && mend()? {
            failed = self.ask(remote, wanted)?;
        }
        let has_arrived = self.can_read(commit);
        let is_a_submodule = self.0.git_dir.parent().is_some_and(|folder| folder.ends_with("modules"));
        if is_a_submodule && (has_arrived || failed.is_refusal) {
            damage::expect(&self.0.git_dir, &commit, has_arrived)?;
        }
        Ok((!has_arrived).then_some(failed))
    }

    /// Gives the most telling failure on the way, which is a refusal if there was none.
    fn ask(&self, remote: &Remote, wanted: &Wanted) -> io::Result<FetchError> {
        let _in_use = damage::keep_in_place(&self.0.git_dir)?;
        let mut failed = FetchError { why: "the remote does not have it".into(), is_refusal: true };
        for source in [wanted.commit.as_str(), &wanted.reference] {
            if !self.can_read(wanted.commit) {
                let fetched = fetch(&self.0.git_dir, remote, &[wanted.refspec(source)], TIMEOUT);
                failed = fetched.err().filter(|now| failed.is_refusal || !now.is_refusal).unwrap_or(failed);
            }
        }
        Ok(failed)
    }

    /// One fetch for all, since each costs more for every ref and pack that is here already. One commit that
    /// cannot be had fails it, so the caller still has to ask for each that is missing.
    pub fn fetch_together(
        &self,
        remote: &Remote,
        all: &[Wanted],
        timeout: Duration,
    ) -> Result<(), FetchError> {
        self.create()?;
        let _in_use = damage::keep_in_place(&self.0.git_dir)?;
        if !damage::looks_sound(&self.0.git_dir) {
            return Err(io::Error::other("the mirror has to be verified first").into());
        }
        let refspecs: Vec<String> = all.iter().map(|wanted| wanted.refspec(&wanted.commit)).collect();
        if refspecs.is_empty() {
            return Ok(());
        }
        fetch(&self.0.git_dir, remote, &refspecs, timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_can_create_it_at_once() {
        let dir = tempfile::tempdir().unwrap();
        for mirror in (0..10).map(|id| Mirror::new(dir.path(), id)) {
            std::thread::scope(|threads| {
                (0..8).for_each(|_| {
                    drop(threads.spawn(|| mirror.create().map(|()| drop(mirror.0.open().unwrap())).unwrap()))
                })
            });
        }
    }
}
