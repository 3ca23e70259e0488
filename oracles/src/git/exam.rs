//! Reads `.mergegate/` from a listing.

use git2::Repository;
use mergegate_policy::{
    EXAM_DIR, Exam, MAX_FILE_BYTES, POLICY_FILE, Policy, Problem, Problems, Task, digest, task_id_of,
};

use super::{Entry, GitError, Listing, Mode};

/// Absent and invalid are facts about the repository. Unreadable is a [`GitError`].
pub(crate) enum ExamError {
    Missing,
    Invalid(Problems),
}

pub(crate) fn read_policy(
    repo: &Repository,
    listing: &Listing,
) -> Result<Result<Policy, ExamError>, GitError> {
    let Some(entry) = listing.get(POLICY_FILE.as_bytes()) else { return Ok(Err(ExamError::Missing)) };
    let bytes = read_file(repo, listing, POLICY_FILE, entry)?.map_err(Problems::from);
    Ok(bytes.and_then(|bytes| Policy::parse(&bytes)).map_err(ExamError::Invalid))
}

pub(crate) fn read_exam(repo: &Repository, listing: &Listing) -> Result<Result<Exam, ExamError>, GitError> {
    let policy = match read_policy(repo, listing)? {
        Ok(policy) => policy,
        Err(error) => return Ok(Err(error)),
    };
    let mut exam = Exam { policy, tasks: Default::default() };
    for (path, entry) in listing.only(EXAM_DIR).named() {
        if let Some(id) = task_id_of(&path) {
            let task = read_file(repo, listing, &path, entry)?
                .map_err(Into::into)
                .and_then(|bytes| Task::parse(id, &bytes));
            exam.tasks.insert(id.to_owned(), task);
        }
    }
    Ok(Ok(exam))
}

fn read_file(
    repo: &Repository,
    listing: &Listing,
    path: &str,
    entry: Entry,
) -> Result<Result<Vec<u8>, Problem>, GitError> {
    if matches!(entry.mode, Mode::Link | Mode::Submodule) {
        return Ok(Err(Problem::of_file(path, "expected a regular file, found a link")));
    } else if listing.blob(repo, path.as_bytes(), entry)?.size > MAX_FILE_BYTES {
        return Ok(Err(Problem::of_file(path, "the file is larger than the limit of 1 MiB")));
    }
    Ok(Ok(listing.file(repo, path.as_bytes())?.unwrap_or_default()))
}

/// Covers all of `.mergegate/` but its task files, so that a new task disturbs no open pull request.
pub(crate) fn exam_digest(listing: &Listing) -> String {
    let exam = listing.only(EXAM_DIR);
    let files = exam.named().filter(|(path, _)| task_id_of(path).is_none());
    digest(&files.map(|(path, entry)| (path, entry.fingerprint())).collect::<Vec<_>>())
}
