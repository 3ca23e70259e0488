//! Establishes the facts of a change from git, and plans its jobs.

mod carried;
mod group;
mod history;
mod inner_tests;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::words::some_of;
use mergegate_policy::{
    Change, Claim, Context, EntryKind, Exam, HeldItem, MERGED_INTO, POLICY_FILE, Plan, Problem, Problems,
    TreeSpec, digest, plan,
};
use serde::{Deserialize, Serialize};

pub use self::group::{Queued, prepare_group};
pub use self::history::traceparent_of;
use self::history::{commit_claims, merge_bases};
use self::paths::Sides;
use crate::git::{ExamError, GitError, Listing, Source, commit_id, exam_digest, read_exam, read_policy};

/// What to judge. Commits are full ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub head: String,
    /// The tip of the branch that the head would merge into.
    pub target: String,
    /// The tip that policy and tasks come from.
    pub trusted: String,
    /// Claims besides those in the commit messages.
    pub claims: BTreeSet<Claim>,
    /// The claims of the author's older open pull requests, oldest first.
    pub earlier_claims: Vec<Claim>,
    /// `owner/name`, where known.
    pub repository: Option<String>,
    pub context: Context,
    /// No earlier pass may stand in for a run.
    pub fresh: bool,
    /// No `cache` folder starts warm.
    pub cold: bool,
}

impl Request {
    /// With no claim but those in the commit messages.
    pub fn new(head: &str, target: &str, trusted: &str, context: Context) -> Self {
        Self {
            head: head.to_owned(),
            target: target.to_owned(),
            trusted: trusted.to_owned(),
            claims: BTreeSet::new(),
            earlier_claims: Vec::new(),
            repository: None,
            context,
            fresh: false,
            cold: false,
        }
    }
}

/// A plan, with the repository that it was made from.
#[derive(Debug, Clone)]
pub struct Prepared {
    pub(crate) plan: Plan,
    pub(crate) source: Source,
    request: Request,
    basis: String,
    brings_enforce: bool,
    /// While they are held, its jobs need not read them again.
    _trees: Vec<Listing>,
}

impl Prepared {
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Whether the change edits the policy, and leaves it valid and enforced.
    pub fn brings_enforce(&self) -> bool {
        self.brings_enforce
    }

    /// A digest of all that the verdict rests on. A tip that moves without touching it needs no new run.
    pub fn basis(&self) -> &str {
        &self.basis
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    /// `remedy` is the change's own edit to `.mergegate/`, where accepting it would give a valid policy.
    #[error("there is no `{POLICY_FILE}` on the trusted branch")]
    NoPolicy { head_has_one: bool, remedy: Option<HeldItem> },
    #[error("the policy is not valid:\n{problems}")]
    InvalidPolicy { problems: Problems, remedy: Option<HeldItem> },
    #[error(transparent)]
    Git(#[from] GitError),
}

impl From<git2::Error> for PrepareError {
    fn from(error: git2::Error) -> Self {
        Self::Git(error.into())
    }
}

pub fn prepare(source: &Source, request: &Request) -> Result<Prepared, PrepareError> {
    prepare_with(source, request, None, plan).inspect_err(|error| {
        if let PrepareError::Git(error) = error {
            source.note_failure(error);
        }
    })
}

/// `draft` takes the place of the trusted policy.
pub(crate) fn prepare_with(
    source: &Source,
    request: &Request,
    draft: Option<&[u8]>,
    planner: fn(&Exam, &Change) -> Plan,
) -> Result<Prepared, PrepareError> {
    let repo = source.open()?;
    let (head, target, trusted) =
        (commit_id(&request.head)?, commit_id(&request.target)?, commit_id(&request.trusted)?);
    let with_draft = |mut files: Listing| {
        draft
            .iter()
            .try_for_each(|draft| files.put_content(POLICY_FILE.as_bytes(), draft.to_vec(), false))
            .map(|()| files)
    };
    let trusted_files = Listing::of(&repo, &request.trusted)?;
    let mut bases = merge_bases(&repo, head, target)?;
    // A head that has the tip already is its own merge, and one that has landed has nothing to merge.
    let has_diverged = bases != [target] && bases != [head];
    let merges = has_diverged
        && read_policy(&repo, &with_draft(trusted_files.clone())?)?.is_ok_and(|policy| policy.tests_merge);
    let merged = merges.then(|| format!("{head}{MERGED_INTO}{target}"));
    if merges {
        bases = vec![target];
    }
    let base = bases[0];
    let sides = Sides::read(&repo, merged.as_ref().unwrap_or(&request.head), &bases, trusted_files)?;
    let left_out = sides.head.left_out(&repo)?;

    let links = sides.links()?;
    let mut change = Change {
        merged,
        base_is_trusted: base == trusted || repo.graph_descendant_of(trusted, base)?,
        paths: sides.changed_paths(&left_out, &links),
        links,
        differs_from_trusted: sides.differs_from_trusted(),
        claims: &request.claims | &commit_claims(&repo, request)?,
        earlier_claims: request.earlier_claims.clone(),
        ..Change::new(&request.head, &base.to_string(), &request.trusted, request.context.clone())
    };
    inner_tests::find(&sides, &mut change)?;
    let edits_policy = change.paths.iter().any(|changed| changed.path == POLICY_FILE);
    let mut brings_enforce = false;
    if edits_policy {
        let own_policy = read_policy(&repo, &sides.head)?;
        brings_enforce = own_policy.as_ref().is_ok_and(|policy| !policy.shadow);
        change.policy_problems = own_policy.err().map(|error| match error {
            ExamError::Missing => Problem::of_file(POLICY_FILE, "the file is removed").into(),
            ExamError::Invalid(problems) => problems,
        });
    }

    let mut judged_files =
        with_draft(Listing::assemble(&repo, &TreeSpec::under_exam(change.tested(), &change))?)?;
    let mut exam = read_exam(&repo, &judged_files)?;
    // No approval makes a broken policy judge anything: the trusted one does, and fails the change.
    if exam.is_err() && change.policy_problems.is_some() && !change.context.decisions.as_approved {
        change.context.decisions.approvals.clear();
        judged_files = sides.trusted.clone();
        exam = read_exam(&repo, &judged_files)?;
    }
    let exam = exam.map_err(|error| {
        let remedy = change.exam_item().filter(|_| edits_policy && change.policy_problems.is_none());
        match error {
            ExamError::Missing => PrepareError::NoPolicy {
                head_has_one: sides.head.get(POLICY_FILE.as_bytes()).is_some(),
                remedy,
            },
            ExamError::Invalid(problems) => PrepareError::InvalidPolicy { problems, remedy },
        }
    })?;
    let protected = &exam.policy.protected;
    for changed in change.paths.iter_mut().filter(|changed| changed.names().any(|name| protected.reads(name)))
    {
        changed.contents = sides.contents(&changed.path)?;
    }
    if has_diverged && !merges {
        carried::find(&repo, &sides, target, protected, &mut change)?;
    }

    let mut plan = planner(&exam, &change);
    plan.notes.extend(left_out_notes(&left_out));
    let basis = digest(&(
        &plan.head,
        &plan.base,
        exam_digest(&judged_files),
        &plan.steps,
        &plan.decisions,
        &left_out,
    ));
    let _trees = [sides.head, sides.trusted].into_iter().chain(sides.bases).collect();
    Ok(Prepared { plan, source: source.clone(), request: request.clone(), basis, brings_enforce, _trees })
}

/// The exam that `commit` holds.
pub fn exam_at(source: &Source, commit: &str) -> Result<Exam, PrepareError> {
    let repo = source.open()?;
    read_exam(&repo, &Listing::of(&repo, commit)?)?.map_err(|error| match error {
        ExamError::Missing => PrepareError::NoPolicy { head_has_one: false, remedy: None },
        ExamError::Invalid(problems) => PrepareError::InvalidPolicy { problems, remedy: None },
    })
}

/// All that a request claims: its own claims, and those in its commit messages.
pub fn claims_of(source: &Source, request: &Request) -> Result<BTreeSet<Claim>, GitError> {
    Ok(&request.claims | &commit_claims(&source.open()?, request)?)
}

/// The merge base of two commits.
pub fn base_of(source: &Source, head: &str, target: &str) -> Result<String, GitError> {
    Ok(merge_bases(&source.open()?, commit_id(head)?, commit_id(target)?)?[0].to_string())
}

fn left_out_notes(left_out: &BTreeMap<String, EntryKind>) -> impl Iterator<Item = String> {
    let kinds = [
        (
            EntryKind::Submodule,
            "Submodules that could not be fetched are left out, and the oracles see empty folders",
        ),
        (EntryKind::LfsPointer, "Git LFS content is left out, and the oracles see pointer files"),
    ];
    kinds.into_iter().filter_map(|(kind, what)| {
        let paths: Vec<&String> =
            left_out.iter().filter(|(_, found)| **found == kind).map(|(path, _)| path).collect();
        (!paths.is_empty()).then(|| format!("{what}: {}.", some_of(&paths)))
    })
}
