//! Puts a job's tree together, from its revision and its overlays.

use mergegate_git::{GitError, Listing, Repository};
use mergegate_policy::{Overlay, Selection, TreeSpec};

use crate::inner_tests;

pub(crate) fn assemble(repo: &Repository, spec: &TreeSpec) -> Result<Listing, GitError> {
    let mut files = Listing::of(repo, spec.revision)?;
    for splice in &spec.planted {
        let planted = files.file(repo, splice.path.as_bytes())?.and_then(|content| splice.apply(&content));
        let lost = || GitError::BadTree(format!("a fault does not fit `{}`", splice.path));
        files.edit(splice.path.as_bytes(), planted.ok_or_else(lost)?)?;
    }
    for Overlay { revision, paths } in &spec.overlays {
        let other = Listing::of(repo, *revision)?;
        match paths {
            Selection::InnerTestsIn(paths) => {
                for path in paths {
                    let Some(code) = files.file(repo, path.as_bytes())? else { continue };
                    let tests = other.file(repo, path.as_bytes())?.unwrap_or_default();
                    if let Some(spliced) = inner_tests::splice(path, &code, &tests) {
                        files.edit(path.as_bytes(), spliced)?;
                    }
                }
            }
            Selection::EditsSince { base, paths } => {
                let base = Listing::of(repo, *base)?;
                paths.iter().try_for_each(|path| files.merge_edit(repo, path.as_bytes(), &base, &other))?;
            }
            selection => files.take_from(&other, |path| selection.contains(path)),
        }
    }
    Ok(as_seen(files, spec))
}

pub(crate) fn as_seen(files: Listing, spec: &TreeSpec) -> Listing {
    spec.view.as_ref().map_or_else(|| files.clone(), |view| files.filtered(|path| view.sees(path)))
}
