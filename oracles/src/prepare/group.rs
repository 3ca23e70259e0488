//! Plans a merge group: commits that GitHub has made by merging pull requests, one onto the other.

use mergegate_core::{CommitId, Revision};
use mergegate_git::{GitError, Listing, Source, merge_bases};
use mergegate_policy::{Context, Decisions, plan, plan_group};

use super::carried::landing_paths;
use super::{PrepareError, Prepared, prepare_with};
use crate::request::{Request, base_of, claims_of};

/// A pull request in the queue.
pub struct Queued<'a> {
    /// The commit of its entry.
    pub entry: CommitId,
    /// What its own head is judged by.
    pub request: &'a Request,
}

/// `members` are in the queue's order, and the last one's entry is the group's head.
///
/// The plan takes for granted what people have accepted on the members' heads. So run it only once each
/// of them has passed there.
pub fn prepare_group(source: &Source, members: &[Queued<'_>]) -> Result<Prepared, PrepareError> {
    let last = members.last().ok_or(GitError::Unrelated)?;
    let mut request = Request {
        head: last.entry,
        ahead: members.iter().nth_back(1).map(|member| member.entry),
        context: Context {
            author: last.request.context.author.clone(),
            from_fork: members.iter().any(|member| member.request.context.from_fork),
            has_bundles: last.request.context.has_bundles,
            trusted_branch: last.request.context.trusted_branch.clone(),
            ..Context::of_fork()
        },
        earlier_claims: Vec::new(),
        ..last.request.clone()
    };
    for member in members {
        request.claims.extend(claims_of(source, member.request)?);
    }
    // With anything else in it, it is judged like any change that nobody has approved.
    if !holds_only(source, members, request.target)? {
        return prepare_with(source, &request, None, plan);
    }
    let waivers = members.iter().flat_map(|member| member.request.context.decisions.waivers.clone());
    request.context.decisions =
        Decisions { as_approved: true, approvals: Vec::new(), waivers: waivers.collect() };
    prepare_with(source, &request, None, plan_group)
}

/// Whether each entry's files are exactly its member's head merged into the entry before it, and that merge
/// changes no path but those that the member was judged for. An entry ahead may have moved one of its files.
fn holds_only(source: &Source, members: &[Queued<'_>], target: CommitId) -> Result<bool, GitError> {
    let repo = source.open()?;
    let mut before = base_of(source, members[0].entry, target)?;
    for member in members {
        let expected = match Listing::of(&repo, Revision::merge(member.request.head, before)) {
            Err(GitError::Conflict(_)) => return Ok(false),
            expected => expected?,
        };
        if !expected.differences(&Listing::of(&repo, member.entry)?).is_empty() {
            return Ok(false);
        }
        let Request { head, target, .. } = *member.request;
        let base = merge_bases(&repo, head, target)?[0];
        let mut landing = expected.differences(&Listing::of(&repo, before)?);
        for onto in [base, target] {
            if !landing.is_empty() {
                let judged = landing_paths(&repo, head, onto)?.unwrap_or_default();
                landing.retain(|path| !judged.contains(path));
            }
        }
        if !landing.is_empty() {
            return Ok(false);
        }
        before = member.entry;
    }
    Ok(true)
}
