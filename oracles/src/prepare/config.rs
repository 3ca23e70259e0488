//! Reads `.mergegate/` from a listing.

use mergegate_core::{CONFIG_DIR, Digest};
use mergegate_git::{Entry, GitError, Listing, Repository};
use mergegate_policy::{
    LOCK_FILE, Lock, MAX_FILE_BYTES, POLICY_FILE, Policy, Problem, Problems, RepoConfig, Task, VersionFiles,
    task_id_of,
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
    let mut config = RepoConfig { policy, tasks: Default::default(), lock: read_lock(repo, listing)? };
    for (path, entry) in listing.only(CONFIG_DIR).named() {
        if let Some(id) = task_id_of(&path) {
            let task = read_file(repo, listing, &path, entry)?
                .map_err(Into::into)
                .and_then(|bytes| Task::parse_under(Some(&config.policy), id, &bytes));
            config.tasks.insert(id.to_owned(), task);
        }
    }
    Ok(Ok(config))
}

pub(super) fn read_lock(
    repo: &Repository,
    listing: &Listing,
) -> Result<Option<Result<Lock, Problems>>, GitError> {
    let Some(entry) = listing.get(LOCK_FILE.as_bytes()) else { return Ok(None) };
    Ok(Some(
        read_file(repo, listing, LOCK_FILE, entry)?
            .map_err(Problems::from)
            .and_then(|bytes| Lock::parse(&bytes)),
    ))
}

pub(super) fn read_version_files(
    repo: &Repository,
    listing: &Listing,
    policy: &Policy,
) -> Result<VersionFiles, GitError> {
    let mut files = VersionFiles::new();
    for path in policy.surroundings.version_files() {
        if let Some(entry) = listing.get(path.as_bytes()) {
            files.extend(read_file(repo, listing, path, entry)?.ok().map(|bytes| (path.into(), bytes)));
        }
    }
    Ok(files)
}

pub(super) fn read_file(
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
