//! The facts that decide whether a task's `changes_tests` counts.

use mergegate_core::RepoPath;
use mergegate_git::{GitError, Listing, last_change};
use mergegate_policy::{Change, RepoConfig, Task, task_id_of};

use super::config::read_file;
use super::paths::Sides;

pub(super) fn find(sides: &Sides<'_>, config: &RepoConfig, change: &mut Change) -> Result<(), GitError> {
    let repo = sides.repo;
    for changed in &change.paths {
        if let (Some(id), Some(entry)) = (task_id_of(&changed.path), sides.head.get(changed.path.as_bytes()))
        {
            let task =
                read_file(repo, &sides.head, &changed.path, entry)?.ok().map(|it| Task::parse(id, &it));
            change.brings_changes_tests |= matches!(task, Some(Ok(task)) if !task.changes_tests.is_empty());
        }
    }
    let claimed = config.all_claimed_ids(&change.claims).into_iter();
    let tasks = claimed.filter_map(|id| config.tasks.get(id)?.as_ref().ok());
    for task in Vec::from_iter(tasks.filter(|task| !task.changes_tests.is_empty())) {
        let changed: Vec<Vec<u8>> = match last_change(repo, change.trusted, &Task::file(&task.id))? {
            Some(commit) => sides.trusted.differences(&Listing::of(repo, commit)?),
            // Any file may have changed since.
            None => sides.trusted.iter().chain(sides.bases[0].iter()).map(|(path, _)| path).collect(),
        };
        let changed = changed.iter().map(|path| RepoPath::from_git(path)).collect();
        change.changed_since_task.insert(task.id.clone(), changed);
    }
    Ok(())
}
