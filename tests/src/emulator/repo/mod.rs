//! A test's handle on one repository: it does what people and other Apps do on GitHub.

mod branches;
mod checks;
mod merge_queue;
mod people;
mod protection;
mod pulls;
mod settings;

use std::path::PathBuf;
use std::sync::Arc;

pub use pulls::NewPull;

use super::git::BareRepo;
use super::model::next_id;
use super::state::{DEFAULT_BRANCH, RepoState};
use super::webhooks;
use super::world::World;

/// A repository. Each change returns once its webhooks have been answered, lost or held.
#[derive(Clone)]
pub struct Repo {
    world: Arc<World>,
    index: usize,
}

impl Repo {
    pub(super) fn create(world: Arc<World>, full_name: &str) -> Self {
        let (owner, name) = full_name.split_once('/').expect("a repository is named owner/name");
        let id = next_id();
        let git = BareRepo::init(world.storage.path().join(format!("{id}.git")));
        let mut state = world.state();
        assert!(
            state.find_repo(owner, name).is_none_or(|repo| !repo.name.eq_ignore_ascii_case(name)),
            "{full_name} already exists"
        );
        let index = state.repos.len();
        state.repos.push(RepoState {
            id,
            fork_id: next_id(),
            owner: owner.to_owned(),
            name: name.to_owned(),
            server_url: world.url.clone(),
            api_url: world.api_url.clone(),
            default_branch: DEFAULT_BRANCH.to_owned(),
            git,
            ..RepoState::default()
        });
        drop(state);
        Self { world, index }
    }

    pub fn id(&self) -> u64 {
        self.read(|repo| repo.id)
    }

    pub fn full_name(&self) -> String {
        self.read(RepoState::full_name)
    }

    pub fn clone_url(&self) -> String {
        format!("{}/{}.git", self.world.url, self.full_name())
    }

    /// The bare repository, for reading. The API does not see refs that are changed there.
    pub fn git_dir(&self) -> PathBuf {
        self.read(|repo| repo.git.dir.clone())
    }

    fn read<T>(&self, read: impl FnOnce(&RepoState) -> T) -> T {
        read(&self.world.state().repos[self.index])
    }

    fn change<T>(&self, change: impl FnOnce(&mut RepoState) -> T) -> T {
        let mut state = self.world.state();
        let repo = &mut state.repos[self.index];
        let result = change(repo);
        let outbox = repo.settle();
        drop(state);
        webhooks::dispatch(&self.world, outbox);
        result
    }
}
