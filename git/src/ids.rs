//! Between libgit2's ids and the gate's.

use git2::Oid;
use mergegate_core::CommitId;

pub(crate) fn oid(commit: CommitId) -> Oid {
    Oid::from_str(&commit).expect("a commit id is 40 hex digits")
}

pub(crate) fn commit_id(id: Oid) -> CommitId {
    id.to_string().parse().expect("libgit2 is built for SHA-1 alone")
}
