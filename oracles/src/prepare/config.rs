//! Reads `.mergegate/` from a listing.

use mergegate_core::{CONFIG_DIR, Digest};
use mergegate_git::{Entry, GitError, Listing, Repository};
use mergegate_policy::{
    MAX_FILE_BYTES, POLICY_FILE, Policy, Problem, Problems, RepoConfig, Task, task_id_of,
};

/// Absent and invalid are facts about the repository. Unreadable is a [`GitError`].
pub(super) enum ConfigError {
    Missing,
    Invalid(Problems),
}

pub(super) fn read_policy(
    repo: &Repository,
    listing: &Listing,
) -> Result<Result<Policy, ConfigError>, GitError> {
    let Some(entry) = listing.get(POLICY_FILE.as_bytes()) else { return Ok(Err(ConfigError::Missing)) };
    let bytes = read_file(repo, listing, POLICY_FILE, entry)?.map_err(Problems::from);
    Ok(bytes.and_then(|bytes| Policy::parse(&bytes)).map_err(ConfigError::Invalid))
}

pub(super) fn read_config(
    repo: &Repository,
    listing: &Listing,
) -> Result<Result<RepoConfig, ConfigError>, GitError> {
    let policy = match read_policy(repo, listing)? {
        Ok(policy) => policy,
        Err(error) => return Ok(Err(error)),
    };
    let mut config = RepoConfig { policy, tasks: Default::default() };
    for (path, entry) in listing.only(CONFIG_DIR).named() {
        if let Some(id) = task_id_of(&path) {
            let task = read_file(repo, listing, &path, entry)?
                .map_err(Into::into)
                .and_then(|bytes| Task::parse(id, &bytes));
            config.tasks.insert(id.to_owned(), task);
        }
    }
    Ok(Ok(config))
}

fn read_file(
    repo: &Repository,
    listing: &Listing,
    path: &str,
    entry: Entry,
) -> Result<Result<Vec<u8>, Problem>, GitError> {
    if !entry.is_file() {
        return Ok(Err(Problem::of_file(path, "expected a regular file, found a link")));
    } else if listing.size_of(repo, entry).is_ok_and(|size| size > MAX_FILE_BYTES) {
        return Ok(Err(Problem::of_file(path, "the file is larger than the limit of 1 MiB")));
    }
    Ok(Ok(listing.file(repo, path.as_bytes())?.unwrap_or_default()))
}

/// Covers all of `.mergegate/` but its task files, so that a new task disturbs no open pull request.
pub(super) fn config_digest(listing: &Listing) -> Digest {
    let config = listing.only(CONFIG_DIR);
    let files = config.named().filter(|(path, _)| task_id_of(path).is_none());
    Digest::of(&files.map(|(path, entry)| (path, entry.fingerprint())).collect::<Vec<_>>())
}
