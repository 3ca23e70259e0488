//! The files of a revision, as a job gets them.

use git2::Repository;
use mergegate_core::Revision;

use crate::error::GitError;
use crate::ids::oid;
use crate::listing::Listing;
use crate::{merge, submodules};

impl Listing {
    /// With attributes applied, and with the files of those submodules that are here.
    pub fn of(repo: &Repository, revision: impl Into<Revision>) -> Result<Self, GitError> {
        let Revision { head, merged_into } = revision.into();
        let plain = match merged_into {
            Some(target) => merge::merged(repo, oid(head), oid(target))?,
            None => Self::of_commit(repo, oid(head))?,
        };
        let mut listing = plain.with_attributes(repo)?;
        submodules::graft(repo, &mut listing)?;
        Ok(listing)
    }
}
