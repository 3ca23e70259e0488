//! Runs that leave something out, or try a draft policy. They give a record and no verdict.

use mergegate_core::CommitId;
use mergegate_git::{GitError, Source};
use mergegate_policy::{Change, Context, Plan, RepoConfig, plan, plan_oracles, plan_trial};
use tokio_util::sync::CancellationToken;

use crate::executor::Executor;
use crate::prepare::{PrepareError, prepare_with};
use crate::record::Record;
use crate::request::Request;
use crate::schedule::evaluate;

/// Runs only the claimed tasks' commands.
pub async fn try_tasks(
    source: &Source,
    request: &Request,
    executor: &dyn Executor,
) -> Result<Record, PrepareError> {
    run(source, request, None, plan_trial, executor).await
}

/// Runs every oracle of a commit of the trusted `branch` on that commit. That fills their `cache` folders.
pub async fn try_tip(
    source: &Source,
    branch: &str,
    commit: CommitId,
    executor: &dyn Executor,
) -> Result<Record, PrepareError> {
    let context = Context { trusted_branch: branch.into(), ..Context::of_branch() };
    let request = Request::new(commit, commit, commit, context);
    run(source, &request, None, plan_oracles, executor).await
}

/// Judges a change as if `policy` were the trusted one.
pub async fn try_policy(
    source: &Source,
    request: &Request,
    policy: &[u8],
    executor: &dyn Executor,
) -> Result<Record, PrepareError> {
    run(source, request, Some(policy.to_vec()), plan, executor).await
}

async fn run(
    source: &Source,
    request: &Request,
    draft: Option<Vec<u8>>,
    planner: fn(&RepoConfig, &Change) -> Plan,
    executor: &dyn Executor,
) -> Result<Record, PrepareError> {
    let (source, request) = (source.clone(), request.clone());
    let prepared =
        tokio::task::spawn_blocking(move || prepare_with(&source, &request, draft.as_deref(), planner));
    let prepared = prepared.await.map_err(|error| GitError::Io(error.into()))??;
    Ok(evaluate(&prepared, executor, &CancellationToken::new(), &|_| {}).await.record().clone())
}
