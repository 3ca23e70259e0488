//! Establishes the facts of a change from git, and plans its jobs.

mod additions;
mod carried;
mod changes_tests;
mod config;
pub(crate) mod group;
mod inner_tests;
mod lone_tests;
mod paths;
mod reading;
mod sights;

use std::collections::BTreeMap;

use mergegate_core::words::some_of;
use mergegate_core::{CommitId, Digest, EntryKind, RepoPath, Revision};
use mergegate_git::{GitError, Listing, Source, for_each_message, is_ancestor, merge_bases};
use mergegate_policy::{
    Change, HeldItem, Job, LOCK_FILE, POLICY_FILE, Plan, Problem, Problems, RepoConfig, TreeSpec, Versions,
    has_agent_trailer, plan, plan_every_job,
};

use self::config::{ConfigError, config_digest, read_config, read_lock, read_policy, read_version_files};
use self::paths::Sides;
use crate::assemble::assemble;
use crate::request::{Request, claims_of};

/// A plan, with the repository that it was made from.
#[derive(Debug, Clone)]
pub struct Prepared {
    pub(crate) plan: Plan,
    pub(crate) source: Source,
    request: Request,
    basis: Digest,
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

    /// Its verdict is the same, and also has `proofs`.
    pub fn with_proof(mut self) -> Self {
        self.plan.shows_proof = true;
        self
    }

    /// A digest of all that the verdict rests on. A tip that moves without touching it needs no new run.
    pub fn basis(&self) -> Digest {
        self.basis
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    /// `remedy` is the change's own edit to `.mergegate/`, where accepting it would give a valid policy.
    #[error("there is no `{POLICY_FILE}` on the trusted branch")]
    NoPolicy { head_has_one: bool, remedy: Option<Box<HeldItem>> },
    #[error("the policy is not valid:\n{problems}")]
    InvalidPolicy { problems: Problems, remedy: Option<Box<HeldItem>> },
    #[error(transparent)]
    Git(#[from] GitError),
}

pub fn prepare(source: &Source, request: &Request) -> Result<Prepared, PrepareError> {
    prepare_with(source, request, None, plan).inspect_err(|error| {
        if let PrepareError::Git(error) = error {
            source.note_failure(error);
        }
    })
}

/// The jobs of every oracle, whatever has changed, and of the claimed tasks. They can give no verdict.
pub fn prepare_every_job(source: &Source, request: &Request) -> Result<Vec<Job>, PrepareError> {
    let plan = prepare_with(source, request, None, plan_every_job)?.plan;
    Ok(plan.jobs.into_iter().map(|planned| planned.job).collect())
}

/// `draft` takes the place of the trusted policy.
pub(crate) fn prepare_with(
    source: &Source,
    request: &Request,
    draft: Option<&[u8]>,
    planner: impl FnOnce(&RepoConfig, &Change) -> Plan,
) -> Result<Prepared, PrepareError> {
    let repo = source.open()?;
    let Request { head, target, trusted, .. } = *request;
    let with_draft = |mut files: Listing| {
        draft
            .iter()
            .try_for_each(|draft| files.put_content(POLICY_FILE.as_bytes(), draft.to_vec(), false))
            .map(|()| files)
    };
    let trusted_files = Listing::of(&repo, trusted)?;
    let mut bases = merge_bases(&repo, head, target)?;
    // A head that has the tip already is its own merge, and one that has landed has nothing to merge.
    let has_diverged = bases != [target] && bases != [head];
    let merges = has_diverged
        && read_policy(&repo, &with_draft(trusted_files.clone())?)?.is_ok_and(|policy| policy.tests_merge);
    let tested = Revision { head, merged_into: merges.then_some(target) };
    if merges {
        bases = vec![target];
    }
    let base = bases[0];
    let sides = Sides::read(&repo, tested, &bases, trusted_files)?;
    let left_out = sides.head.left_out(&repo)?;

    let links = sides.links()?;
    let mut change = Change {
        is_merged: merges,
        tip: request.ahead.unwrap_or(target),
        base_is_trusted: is_ancestor(&repo, base, trusted)?,
        paths: sides.changed_paths(&left_out, &links),
        links,
        differs_from_trusted: sides.differs_from_trusted(),
        claims: claims_of(source, request)?,
        earlier_claims: request.earlier_claims.clone(),
        ..Change::new(head, base, trusted, request.context.clone())
    };
    inner_tests::find(&sides, &mut change)?;
    let edits_policy = change.paths.iter().any(|changed| changed.path == POLICY_FILE);
    let mut brings_enforce = false;
    if edits_policy {
        let own_policy = read_policy(&repo, &sides.head)?;
        brings_enforce = own_policy.as_ref().is_ok_and(|policy| !policy.shadow);
        change.policy_problems = own_policy.err().map(|error| match error {
            ConfigError::Missing => Problem::of_file(POLICY_FILE, "the file is removed").into(),
            ConfigError::Invalid(problems) => problems,
        });
    }

    let mut judged_files = with_draft(assemble(&repo, &TreeSpec::under_config(change.tested(), &change))?)?;
    let mut config = read_config(&repo, &judged_files)?;
    // No approval makes a broken policy judge anything: the trusted one does, and fails the change.
    if config.is_err() && change.policy_problems.is_some() && !change.context.decisions.as_approved {
        change.context.decisions.approvals.clear();
        judged_files = sides.trusted.clone();
        config = read_config(&repo, &judged_files)?;
    }
    let config = config.map_err(|error| {
        let remedy =
            change.config_item().filter(|_| edits_policy && change.policy_problems.is_none()).map(Box::new);
        match error {
            ConfigError::Missing => PrepareError::NoPolicy {
                head_has_one: sides.head.get(POLICY_FILE.as_bytes()).is_some(),
                remedy,
            },
            ConfigError::Invalid(problems) => PrepareError::InvalidPolicy { problems, remedy },
        }
    })?;
    let edits_lock = change.paths.iter().any(|changed| changed.path == LOCK_FILE);
    let own_lock = edits_lock.then(|| read_lock(&repo, &sides.head)).transpose()?.flatten();
    change.policy_problems = change.policy_problems.or(own_lock.clone().and_then(Result::err));
    let [on_head, on_base, on_trusted] = [&sides.head, &sides.bases[0], &sides.trusted]
        .map(|side| read_version_files(&repo, side, &config.policy));
    change.versions = Versions {
        head: on_head?,
        base: on_base?,
        trusted: on_trusted?,
        own_lock: own_lock.and_then(Result::ok),
    };
    let protected = &config.policy.protected;
    for changed in change.paths.iter_mut().filter(|changed| changed.names().any(|name| protected.reads(name)))
    {
        changed.contents = sides.contents(&changed.path)?;
    }
    additions::find(&sides, &config, &mut change.paths)?;
    if has_diverged && !merges {
        carried::find(&sides, target, &config, &mut change)?;
    }
    changes_tests::find(&sides, &config, &mut change)?;
    sights::find(&sides, &config.policy, &mut change);
    change.tests_stand_alone = lone_tests::stand_alone(&sides, &config.policy, &change)?;
    change.reading = reading::of(&sides, &config.policy, &change)?;
    if config.policy.rules.iter().any(|rule| rule.authors.is_some()) {
        for_each_message(&repo, head, [target, trusted], |text| {
            change.has_agent_trailer |= has_agent_trailer(text)
        })?;
    }

    let mut plan = planner(&config, &change);
    plan.notes.extend(left_out_notes(&left_out));
    let basis = Digest::of(&(
        &plan.head,
        &plan.base,
        config_digest(&judged_files),
        &plan.steps,
        &plan.decisions,
        &left_out,
    ));
    let _trees = [sides.head, sides.trusted].into_iter().chain(sides.bases).collect();
    Ok(Prepared { plan, source: source.clone(), request: request.clone(), basis, brings_enforce, _trees })
}

/// The policy and tasks that `commit` holds.
pub fn config_at(source: &Source, commit: CommitId) -> Result<RepoConfig, PrepareError> {
    let repo = source.open()?;
    read_config(&repo, &Listing::of(&repo, commit)?)?.map_err(|error| match error {
        ConfigError::Missing => PrepareError::NoPolicy { head_has_one: false, remedy: None },
        ConfigError::Invalid(problems) => PrepareError::InvalidPolicy { problems, remedy: None },
    })
}

fn left_out_notes(left_out: &BTreeMap<RepoPath, EntryKind>) -> impl Iterator<Item = String> {
    let kinds = [
        (
            EntryKind::Submodule,
            "Submodules that could not be fetched are left out, and the oracles see empty folders",
        ),
        (EntryKind::LfsPointer, "Git LFS content is left out, and the oracles see pointer files"),
    ];
    kinds.into_iter().filter_map(|(kind, what)| {
        let paths: Vec<&RepoPath> =
            left_out.iter().filter(|(_, found)| **found == kind).map(|(path, _)| path).collect();
        (!paths.is_empty()).then(|| format!("{what}: {}.", some_of(&paths)))
    })
}
