//! What a merge would change on the target that the head's own diff does not show.
//!
//! Git carries an edit over to where the target has moved its file, and so perhaps into a protected path.

use std::collections::BTreeSet;

use mergegate_core::{CommitId, Revision};
use mergegate_git::{GitError, Listing, Repository};
use mergegate_policy::{Change, ChangedPath, RepoConfig};

use super::additions;
use super::paths::Sides;

/// Fills `change.carried`. `sides` are the change's own.
pub(super) fn find(
    sides: &Sides<'_>,
    target: CommitId,
    config: &RepoConfig,
    change: &mut Change,
) -> Result<(), GitError> {
    let repo = sides.repo;
    let (base, tip) = (&sides.bases[0], Listing::of(repo, target)?);
    let on = |side: &Listing, changed: &ChangedPath| side.get(changed.path.as_bytes());
    for changed in &mut change.paths {
        changed.gone_on_target = on(base, changed).is_some() && on(&tip, changed).is_none();
    }
    let is_read = |changed: &ChangedPath| changed.names().any(|name| config.policy.protected.reads(name));
    let may_have_moved = change.paths.iter().any(|changed| changed.gone_on_target && changed.after.is_some());
    if !may_have_moved
        && !change.paths.iter().any(|changed| on(base, changed) != on(&tip, changed) && is_read(changed))
    {
        return Ok(());
    }
    let own: BTreeSet<&str> = change.paths.iter().map(|changed| changed.path.as_str()).collect();
    let revision = Revision::merge(change.head, target);
    change.carried = match Sides::read(repo, revision, &[target], sides.trusted.clone()) {
        Ok(merge) => {
            let mut carried = merge.changed_paths(&Default::default(), &change.links);
            carried.retain(|changed| on(&merge.head, changed) != on(&sides.head, changed));
            carried.retain(|changed| !own.contains(changed.path.as_str()) || is_read(changed));
            for changed in carried.iter_mut().filter(|changed| is_read(changed)) {
                changed.contents = merge.contents(&changed.path)?;
            }
            additions::find(&merge, config, &mut carried)?;
            carried
        }
        // GitHub finds renames that libgit2 gives up on. Any file that the target has added could be the new place.
        Err(GitError::Conflict(paths)) if paths.iter().any(|path| !tip.has(path.as_bytes())) => {
            let added = Sides::read(repo, target.into(), &[change.base], sides.trusted.clone())?;
            let mut added = added.changed_paths(&Default::default(), &change.links);
            added.retain(|changed| changed.before.is_none() && !own.contains(changed.path.as_str()));
            // Unknown, and bound to this head, so that no approval outlives it.
            for changed in &mut added {
                changed.before = changed.after.replace(change.head.to_string());
            }
            added
        }
        Err(GitError::Conflict(_)) => Vec::new(),
        Err(error) => return Err(error),
    };
    Ok(())
}

/// The paths that merging `head` would change on `onto`. `None` for a conflict.
pub(super) fn landing_paths(
    repo: &Repository,
    head: CommitId,
    onto: CommitId,
) -> Result<Option<BTreeSet<Vec<u8>>>, GitError> {
    match Listing::of(repo, Revision::merge(head, onto)) {
        Ok(merged) => Ok(Some(merged.differences(&Listing::of(repo, onto)?).into_iter().collect())),
        Err(GitError::Conflict(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
