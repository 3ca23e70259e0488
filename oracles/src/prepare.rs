//! Establishes the facts of a change from git, and plans its jobs.

use std::collections::{BTreeMap, BTreeSet};

use git2::{ErrorCode, Oid, Repository};
use mergegate_policy::words::some_of;
use mergegate_policy::{
    Change, ChangedPath, Claim, EntryKind, POLICY_FILE, Plan, Problem, Problems, TreeSpec, digest,
    find_claims, plan,
};

use crate::git::{ExamError, GitError, Listing, Mode, Source, commit_id, exam_digest, read_exam};

/// What to judge. Commits are full ids.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub head: String,
    /// The tip of the branch that the head would merge into.
    pub target: String,
    /// The tip that policy and tasks come from.
    pub trusted: String,
    /// Claims besides those in the commit messages.
    pub claims: BTreeSet<Claim>,
    /// `owner/name`, where known.
    pub repository: Option<String>,
    pub from_fork: bool,
    pub approved: bool,
}

/// A plan, with the repository that it was made from.
#[derive(Debug, Clone)]
pub struct Prepared {
    pub(crate) plan: Plan,
    pub(crate) source: Source,
    basis: String,
}

impl Prepared {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// A digest of all that the verdict rests on. A tip that moves without touching it needs no new run.
    pub fn basis(&self) -> &str {
        &self.basis
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("there is no `{POLICY_FILE}` on the trusted branch")]
    NoPolicy { head_has_one: bool },
    #[error("the policy is not valid:\n{0}")]
    InvalidPolicy(Problems),
    #[error(transparent)]
    Git(#[from] GitError),
}

impl From<git2::Error> for PrepareError {
    fn from(error: git2::Error) -> Self {
        Self::Git(error.into())
    }
}

pub fn prepare(source: &Source, request: &Request) -> Result<Prepared, PrepareError> {
    let repo = source.open()?;
    let (head, target, trusted) =
        (commit_id(&request.head)?, commit_id(&request.target)?, commit_id(&request.trusted)?);
    let bases = merge_bases(&repo, head, target)?;
    let base = bases[0];
    let head_files = Listing::of_commit(&repo, head)?;
    let trusted_files = Listing::of_commit(&repo, trusted)?;
    let left_out = head_files.left_out(&repo)?;

    let mut change = Change {
        head: request.head.clone(),
        base: base.to_string(),
        trusted: request.trusted.clone(),
        base_is_trusted: base == trusted || repo.graph_descendant_of(trusted, base)?,
        paths: changed_paths(&repo, &head_files, &bases, &left_out)?,
        differs_from_trusted: head_files.differences(&trusted_files).map(lossy).collect(),
        claims: &request.claims | &commit_claims(&repo, request, head, &[target, trusted])?,
        policy_problems: None,
        from_fork: request.from_fork,
        approved: request.approved,
    };
    if change.paths.iter().any(|changed| changed.path == POLICY_FILE) {
        change.policy_problems = read_exam(&repo, &head_files)?.err().map(|error| match error {
            ExamError::Missing => Problem::of_file(POLICY_FILE, "the file is removed").into(),
            ExamError::Invalid(problems) => problems,
        });
    }

    let judged_files = Listing::assemble(&repo, &TreeSpec::under_exam(&request.head, &change))?;
    let exam = read_exam(&repo, &judged_files)?.map_err(|error| match error {
        ExamError::Missing => {
            PrepareError::NoPolicy { head_has_one: head_files.get(POLICY_FILE.as_bytes()).is_some() }
        }
        ExamError::Invalid(problems) => PrepareError::InvalidPolicy(problems),
    })?;
    let mut plan = plan(&exam, &change);
    plan.notes.extend(left_out_notes(&left_out));
    let basis = digest(&(&plan.head, &plan.base, exam_digest(&judged_files), &plan.steps, request.approved));
    Ok(Prepared { plan, source: source.clone(), basis })
}

/// Never empty. Histories that cross have several.
fn merge_bases(repo: &Repository, head: Oid, target: Oid) -> Result<Vec<Oid>, GitError> {
    let bases = match repo.merge_bases(head, target) {
        Ok(bases) => bases.to_vec(),
        Err(error) if error.code() == ErrorCode::NotFound => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    if repo.is_shallow() && (bases.is_empty() || history_is_cut(repo, [head, target], &bases)?) {
        return Err(GitError::Shallow);
    }
    if bases.is_empty() { Err(GitError::Unrelated) } else { Ok(bases) }
}

/// Whether a shallow clone ends between the tips and their bases, where it could hide a nearer base.
fn history_is_cut(repo: &Repository, tips: [Oid; 2], bases: &[Oid]) -> Result<bool, GitError> {
    for commit in commits_between(repo, &tips, bases)? {
        if repo.find_commit(commit?)?.parent_count() == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

fn commits_between<'a>(
    repo: &'a Repository,
    tips: &[Oid],
    known: &[Oid],
) -> Result<git2::Revwalk<'a>, git2::Error> {
    let mut walk = repo.revwalk()?;
    tips.iter().try_for_each(|tip| walk.push(*tip))?;
    known.iter().try_for_each(|commit| walk.hide(*commit))?;
    Ok(walk)
}

/// Compares with every merge base, since the merge could take a path's difference from any of them.
fn changed_paths(
    repo: &Repository,
    head: &Listing,
    bases: &[Oid],
    left_out: &BTreeMap<String, EntryKind>,
) -> Result<Vec<ChangedPath>, GitError> {
    let mut paths = BTreeSet::new();
    for base in bases {
        paths.extend(head.differences(&Listing::of_commit(repo, *base)?).map(<[u8]>::to_vec));
    }
    let describe = |bytes: Vec<u8>| {
        let path = lossy(&bytes);
        let kind = head.get(&bytes).map(|entry| match entry.mode {
            Mode::Link => EntryKind::Link,
            _ => left_out.get(&path).copied().unwrap_or(EntryKind::File),
        });
        ChangedPath { path, kind }
    };
    Ok(paths.into_iter().map(describe).collect())
}

fn commit_claims(
    repo: &Repository,
    request: &Request,
    head: Oid,
    landed: &[Oid],
) -> Result<BTreeSet<Claim>, git2::Error> {
    let mut claims = BTreeSet::new();
    for commit in commits_between(repo, &[head], landed)? {
        let message = lossy(repo.find_commit(commit?)?.message_bytes());
        claims.extend(find_claims(&message, request.repository.as_deref()));
    }
    Ok(claims)
}

fn left_out_notes(left_out: &BTreeMap<String, EntryKind>) -> impl Iterator<Item = String> {
    let kinds = [
        (EntryKind::Submodule, "Submodules are left out, and the oracles see empty folders"),
        (EntryKind::LfsPointer, "Git LFS content is left out, and the oracles see pointer files"),
    ];
    kinds.into_iter().filter_map(|(kind, what)| {
        let paths: Vec<&String> =
            left_out.iter().filter(|(_, found)| **found == kind).map(|(path, _)| path).collect();
        (!paths.is_empty()).then(|| format!("{what}: {}.", some_of(&paths)))
    })
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
